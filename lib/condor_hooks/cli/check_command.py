"""`condor-hooks check`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from .arguments import add_command, add_json, add_schedd, load_libraries

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    check = add_command(
        commands,
        "check",
        _check,
        "find what would go wrong with a submit file or a DAG, before you submit it",
        "It submits nothing and writes nothing. The status is 1 if a job would not run.",
        "condor-hooks check job.sub\ncondor-hooks check job.sub sample=liver -append 'request_memory = 2 GB'\n"
        "condor-hooks check work.dag && condor_submit_dag work.dag",
    )
    check.add_argument("words", nargs="+", metavar="FILE|NAME=VALUE", help="the file, and macros as for condor_submit")
    check.add_argument("-append", "--append", "-a", action="append", metavar="LINE", help="as for condor_submit")
    check.add_argument("--all", action="store_true", help="show every finding")
    add_schedd(check)
    add_json(check)


def _check(options: argparse.Namespace) -> int:
    load_libraries()
    from ..check.command import check

    return check(options)
