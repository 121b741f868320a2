"""What the commands' arguments share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ..system.dependencies import require
from ..system.layout import Layout, require_tools

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def examples_of(text: str) -> str | None:
    return "examples:\n" + "\n".join(f"  {line}" for line in text.splitlines()) if text else None


def add_command(
    commands: Commands,
    name: str,
    handler: Callable[[argparse.Namespace], int | None] | None,
    summary: str,
    more: str = "",
    examples: str = "",
) -> argparse.ArgumentParser:
    description = f"{summary[0].upper()}{summary[1:]}.\n{more}".strip()
    formatter = argparse.RawDescriptionHelpFormatter
    command = commands.add_parser(
        name, help=summary, description=description, epilog=examples_of(examples), formatter_class=formatter
    )
    command.set_defaults(handler=handler)
    return command


def load_libraries(*more: str) -> None:
    """Those of the commands that read jobs."""
    require_tools("this command")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or numpy starts a thread for each core, all unused
    require("numpy", *more)


def add_json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON")


def add_prefix(command: argparse.ArgumentParser, with_destdir: bool = False) -> None:
    command.add_argument(
        "--prefix",
        type=Path,
        metavar="DIR",
        help="where the suite is installed (default: /usr, or where this command is)",
    )
    if with_destdir:
        command.add_argument(
            "--destdir", type=Path, metavar="DIR", help="stage the files under this folder, for a package"
        )


def layout_of(options: argparse.Namespace) -> Layout:
    return Layout(options.prefix.absolute()) if options.prefix else Layout.in_use()


def add_config_dir(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--config-dir", type=Path, metavar="DIR", help="HTCondor's config folder (default: the last LOCAL_CONFIG_DIR)"
    )


def add_snippet_names(command: argparse.ArgumentParser, names: tuple[str, ...]) -> None:
    command.add_argument("names", nargs="+", metavar="SNIPPET", help=", ".join(names))
    command.set_defaults(completions=names)


def add_input(command: argparse.ArgumentParser) -> None:
    """Which jobs to read, and from where."""
    command.set_defaults(by=None)
    command.add_argument(
        "sources",
        nargs="*",
        metavar="FILE|FOLDER|JOB",
        help="a history or event log, - for standard input, a job such as 123.4, a cluster, a batch name or a user",
    )
    command.add_argument("--owner", action="append", metavar="USER", help="only this user's jobs")
    command.add_argument(
        "--cluster", action="append", type=positive, metavar="N", help="only this cluster, or this DAG's nodes"
    )
    command.add_argument("--batch", action="append", metavar="NAME", help="only jobs with this batch name")
    command.add_argument("--bps-run", action="append", metavar="RUN", help="only jobs with this bps_run")
    command.add_argument(
        "--since", metavar="TIME", help="only jobs that ended since then: 7d, 12h, 2026-01-31 or 2026-01-31T08:00"
    )
    command.add_argument("--until", metavar="TIME", help="only jobs that ended before then")
    command.add_argument(
        "--constraint", metavar="EXPRESSION", help="only jobs for which this ClassAd expression is true"
    )
    add_schedd(command)


def add_schedd(command: argparse.ArgumentParser) -> None:
    command.add_argument("-name", "--name", metavar="SCHEDD", help="ask this schedd")
    command.add_argument("-pool", "--pool", metavar="COLLECTOR", help="find it, and the machines, in this pool")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)
