"""`condor-hooks why`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from .arguments import add_command, add_json, add_schedd, load_libraries

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    why = add_command(
        commands,
        "why",
        _why,
        "say why jobs or workflows are idle, held or failed, and what fixes it",
        "By default it looks at your own jobs. Without --fix it changes nothing.",
        "condor-hooks why\ncondor-hooks why 123.4\ncondor-hooks why work.dag --fix\n"
        "condor-hooks why work.dag --wait && echo done\ncondor-hooks why -name ap2 alice --json",
    )
    add_subject(why)
    why.add_argument("--all", action="store_true", help="show every cause and every job id")
    why.add_argument("--fix", action="store_true", help="show the remedies that need no person, ask, and apply them")
    why.add_argument("--yes", action="store_true", help="with --fix, do not ask")
    why.add_argument(
        "--wait",
        action="store_true",
        help="wait for the end, or until only a person can help. Status 3 if not all is well",
    )


def add_subject(command: argparse.ArgumentParser) -> None:
    """Which jobs `why` and `top` are about."""
    command.add_argument(
        "words",
        nargs="*",
        metavar="JOB|DAG|BATCH|USER|FILE",
        help="a job such as 123.4, a cluster or a DAG's, a batch name, a user, a DAG file, a job's log or a history",
    )
    command.add_argument(
        "--since", metavar="TIME", help="leave out jobs that ended before then: 7d or 2026-01-31 (for a user: 1d)"
    )
    add_schedd(command)
    add_json(command)


def _why(options: argparse.Namespace) -> int:
    load_libraries()
    from ..why.command import why

    return why(options)
