"""`condor-hooks top`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from .arguments import add_command, load_libraries
from .why_command import add_subject

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    top = add_command(
        commands,
        "top",
        _top,
        "follow a workflow's progress, and the running jobs that need a look",
        "By default it follows your own jobs. It ends with a workflow that you name, or on q. It changes nothing.",
        "condor-hooks top\ncondor-hooks top work.dag\ncondor-hooks top 123 --once",
    )
    add_subject(top)
    top.add_argument("--once", action="store_true", help="print it once and end, as it does into a pipe")


def _top(options: argparse.Namespace) -> int:
    load_libraries("rich")
    from ..top.command import top

    return top(options)
