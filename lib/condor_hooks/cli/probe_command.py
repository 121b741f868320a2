"""`condor-hooks probe`."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING

from ..admin.probe import run_probes
from ..classads import format_ad, format_value
from ..probes.catalog import PROBES
from .arguments import add_command

if TYPE_CHECKING:
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    probe = add_command(
        commands, "probe", _probe, "run the probes as the startd would", examples="condor-hooks probe software --json"
    )
    probe.add_argument(
        "names", nargs="*", metavar="NAME", help="has_numpy, software or health (default: those enabled, or all)"
    )
    probe.add_argument("--format", choices=("table", "ad", "json"), default="table", help="how to show the attributes")
    probe.add_argument("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    probe.add_argument("--raw", dest="format", action="store_const", const="ad", help="the same as --format ad")
    probe.set_defaults(completions=tuple(PROBES))


def _probe(options: argparse.Namespace) -> None:
    values = run_probes(options.names)
    if options.format == "json":
        print(json.dumps(values, indent=2))
    elif options.format == "ad":
        sys.stdout.buffer.write(format_ad(values))
    else:
        width = max(map(len, values), default=0)
        # An attribute stands with the others about the same thing, and has_<name> comes first.
        for key in sorted(values, key=lambda key: (key.startswith("CondorHooks"), key.lower().removeprefix("has_"))):
            value = values[key]
            print(f"{key:<{width}}  {value if isinstance(value, str) else format_value(value).decode()}")
