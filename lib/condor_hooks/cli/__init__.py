"""`condor-hooks`. Each command is a module here, with its arguments beside its handler.

Only the module of the command that is run is loaded, so that none pays for another's libraries.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..system.errors import UserError
from .arguments import examples_of

_OF_USERS = ("check", "why", "top", "report", "autosize", "meter", "run", "group")
_OF_ADMINS = (
    "install",
    "uninstall",
    "enable",
    "disable",
    "list",
    "probe",
    "doctor",
    "status",
    "metrics",
    "reopen",
    "ps",
)
_COMMANDS = (*_OF_USERS, *_OF_ADMINS)
_EXAMPLES = """\
condor-hooks check work.dag
condor-hooks why work.dag
condor-hooks report work.dag
condor-hooks run -- python3 analysis.py
condor-hooks enable has_numpy job-usage job-pid && condor_reconfig
condor-hooks doctor"""


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="condor-hooks",
        description="Startd probes, job hooks and reports for HTCondor.",
        epilog=examples_of(_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"condor-hooks {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in [only] if only in _COMMANDS else _COMMANDS:
        importlib.import_module(f"{__name__}.{name}_command").add_to(commands)
    return parser


def _parsed(words: list[str]) -> argparse.Namespace:
    if words[:2] == ["autosize", "watch"] and "--" in words:  # argparse would take the command for jobs
        options = build_parser("autosize").parse_args(words[: words.index("--")])
        options.program = words[words.index("--") + 1 :]
        return options
    if words[:1] == ["check"]:  # as for condor_submit, macros may stand on both sides of an option
        options, others = build_parser("check").parse_known_args(words)
        if any(word.startswith("-") for word in others):
            build_parser("check").parse_args(words)
        options.words += others
        return options
    # What follows `--` is a program's own, and argparse would drop a second `--` from it.
    cut = (
        words.index("--")
        if "--" in words and (words[:1] in (["run"], ["meter"]) or words[:2] == ["group", "join"])
        else None
    )
    options = build_parser(next(iter(words), None)).parse_args(words if cut is None else words[: cut + 2])
    if cut is not None and options.program[:1] in (["--"], words[cut + 1 : cut + 2]):
        options.program = words[cut + 1 :]
    elif cut is not None:
        options.program += words[cut + 2 :]
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    options = _parsed(words)
    try:
        status: int | None = options.handler(options)
        sys.stdout.flush()
    except UserError as error:
        print(f"condor-hooks: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
