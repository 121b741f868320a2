"""`condor-hooks meter`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..system.layout import require_tools
from .arguments import add_command

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    meter = add_command(
        commands,
        "meter",
        _meter,
        "have your jobs bring the meter along, to a pool that has none",
        "Put it before a command that submits. Alone, it prints the lines that a submit file includes.\n"
        "Either way it leaves one small file, .condor-hooks-meter, in the folder that you submit from.",
        "condor-hooks meter -- condor_submit job.sub\ncondor-hooks meter -- condor_submit_dag work.dag\n"
        "include command : condor-hooks meter      # in a submit file, just above queue",
    )
    meter.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command and its arguments")


def _meter(options: argparse.Namespace) -> None:
    require_tools("this command")
    from ..carrying import print_lines, run_metered

    if command := options.program[options.program[:1] == ["--"] :]:
        run_metered(command)
    else:
        print_lines()
