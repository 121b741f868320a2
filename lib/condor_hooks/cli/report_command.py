"""`condor-hooks report`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .arguments import add_command, add_input, load_libraries, positive

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    report = add_command(
        commands,
        "report",
        _report,
        "show what jobs needed, and suggest request_memory",
        "Without files or input, it reads this access point's history, and its queue for jobs that you name.",
        "condor-hooks report --bps-run u_alice_20260101T000000Z --format bps > memory.yaml\n"
        "condor-hooks report history.gz --by Owner --format html > report.html\n"
        "condor-hooks report -name ap2 alice\ncondor-hooks report work.dag.nodes.log\ncondor-hooks report 123.4",
    )
    add_input(report)
    report.add_argument(
        "--by",
        action="append",
        metavar="ATTRIBUTES",
        help="group by these (default: the kind of job, as its workflow manager names it)",
    )
    report.add_argument(
        "--format",
        choices=("table", "csv", "json", "bps", "snakemake", "html"),
        default="table",
        help="the output's form",
    )
    report.add_argument("--output", "-o", type=Path, metavar="FILE", help="write to this file")
    report.add_argument(
        "--max-groups", type=positive, default=5000, metavar="N", help="fold smaller groups into one (default: 5000)"
    )
    report.add_argument("--timings", action="store_true", help="print the time of each stage on standard error")


def _report(options: argparse.Namespace) -> int:
    load_libraries("rich")
    from ..report.command import report

    return report(options)
