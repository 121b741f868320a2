"""`condor-hooks metrics`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..admin.metrics import metrics_text, write_metrics
from ..htcondor.site import Site
from .arguments import add_command

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    command = add_command(
        commands,
        "metrics",
        _metrics,
        "print this machine's figures for Prometheus",
        "The snippet `metrics` writes them every minute.",
    )
    command.add_argument("--output", "-o", type=Path, metavar="FILE", help="replace this file, atomically")


def _metrics(options: argparse.Namespace) -> None:
    if options.output:
        write_metrics(Site(), options.output)
    else:
        sys.stdout.buffer.write(metrics_text(Site()))
