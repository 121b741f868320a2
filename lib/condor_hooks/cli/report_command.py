"""`condor-hooks report`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..system.dependencies import require
from .arguments import (
    add_command,
    positive,
)

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    report = add_command(
        commands,
        "report",
        _report,
        "show what finished jobs needed, and suggest request_memory",
        "It reads this access point's history, unless it is given files or standard input.",
        "condor-hooks report --bps-run u_alice_20260101T000000Z --format bps > memory.yaml\n"
        "condor-hooks report history.gz --by Owner --format html > report.html\n"
        "condor_history -name ap2 -long | condor-hooks report\ncondor-hooks report 123.4",
    )
    report.add_argument(
        "sources",
        nargs="*",
        metavar="FILE|FOLDER|JOB",
        help="history to read, - for standard input, or a job id such as 123.4 to explain",
    )
    report.add_argument(
        "--by",
        action="append",
        metavar="ATTRIBUTES",
        help="group by these (default: bps_job_label, else the batch name, else the executable)",
    )
    report.add_argument("--owner", action="append", metavar="USER", help="only this user's jobs")
    report.add_argument(
        "--cluster", action="append", type=positive, metavar="N", help="only this cluster, or this DAG's nodes"
    )
    report.add_argument("--batch", action="append", metavar="NAME", help="only jobs with this batch name")
    report.add_argument("--bps-run", action="append", metavar="RUN", help="only jobs with this bps_run")
    report.add_argument(
        "--since", metavar="TIME", help="only jobs that ended since then: 7d, 12h, 2026-01-31 or 2026-01-31T08:00"
    )
    report.add_argument("--until", metavar="TIME", help="only jobs that ended before then")
    report.add_argument(
        "--constraint", metavar="EXPRESSION", help="only jobs for which this ClassAd expression is true"
    )
    report.add_argument(
        "--format", choices=("table", "csv", "json", "bps", "html"), default="table", help="the output's form"
    )
    report.add_argument("--output", "-o", type=Path, metavar="FILE", help="write to this file")
    report.add_argument("--timings", action="store_true", help="print the time of each stage on standard error")


def _report(options: argparse.Namespace) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or numpy starts a thread for each core, all unused
    require("numpy", "rich")
    from ..report.command import report

    return report(options)
