"""`condor-hooks ps`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ..system.dependencies import require
from .arguments import add_command, add_json, positive

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(
        commands, "ps", _ps, "list this worker's jobs with their memory", examples="condor-hooks ps --pid 4242"
    )
    command.add_argument(
        "--pid", type=positive, metavar="N", help="show only the job that this process belongs to; exit 1 if none"
    )
    add_json(command)


def _ps(options: argparse.Namespace) -> int:
    require("psutil")
    from ..admin import ps

    return ps.show(options.pid, options.json)
