"""`condor-hooks run`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..meter.wrapper.run import run
from .arguments import add_command, add_json

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(
        commands,
        "run",
        _run,
        "run a command and show what it used",
        "The record goes to standard error, and the exit status is the command's.\nInside a job, the "
        "figures also go to the job's ad.",
        "condor-hooks run -- python3 analysis.py\ncondor-hooks run --json --output usage.json -- make -j8",
    )
    add_json(command)
    command.add_argument("--output", "-o", metavar="FILE", help="write the record to this file")
    command.add_argument(
        "--scratch", metavar="DIR", help="measure the disk in use under this folder (default: a job's own)"
    )
    command.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command and its arguments"
    )


def _run(options: argparse.Namespace) -> None:
    run(options.program, options.json, options.output, options.scratch)
