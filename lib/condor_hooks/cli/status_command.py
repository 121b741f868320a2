"""`condor-hooks status`."""

from __future__ import annotations

import argparse
import json
import time
from typing import TYPE_CHECKING, Any

from ..admin.status import nodes_in, summarise
from ..classads import clean_text
from ..htcondor.site import printed_slots
from ..system.units import format_duration
from .arguments import add_command, seconds
from .tables import print_table

if TYPE_CHECKING:
    from .arguments import Commands

_MOST_SHOWN = 50


def add_to(commands: Commands) -> None:
    command = add_command(
        commands,
        "status",
        _status,
        "show the pool's closed nodes, stale probes, versions and software",
        examples="condor-hooks status\ncondor-hooks status -pool cm --constraint 'TotalGPUs > 0' --format json",
    )
    command.add_argument("-constraint", "--constraint", metavar="EXPRESSION", help="only machines with such a slot")
    command.add_argument("-pool", "--pool", metavar="COLLECTOR", help="ask this collector")
    command.add_argument("--format", choices=("table", "json"), default="table", help="the output's form")
    command.add_argument(
        "--stale-after",
        type=seconds,
        default=1800.0,
        metavar="SECONDS",
        help="the age of a stale report (default: 1800)",
    )


def _status(options: argparse.Namespace) -> None:
    pool = ("-pool", options.pool) if options.pool else ()
    slots = printed_slots(pool, options.constraint or "DynamicSlot =!= true")
    summary = summarise(nodes_in(slots), time.time(), options.stale_after)
    if options.format == "json":
        print(json.dumps(summary, indent=2))
    else:
        _print(summary)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{clean_text(name)} ({count:,})" for name, count in counts.items()) or "-"


def _print(summary: dict[str, Any]) -> None:
    def ago(when: int | None) -> str:
        return f"{format_duration(max(int(time.time()) - when, 0))} ago" if when else "-"

    stale_nodes = {row["machine"] for row in summary["stale"]}
    print(
        f"{summary['nodes']:,} nodes: {len(summary['closed']):,} closed, {len(stale_nodes):,} with stale probes, "
        f"{len(summary['without_suite']):,} without the suite.\n"
        f"Versions: {_counts(summary['versions'])}. Routes: {_counts(summary['routes'])}."
    )
    sections: dict[tuple[str, ...], list[tuple[str, ...]]] = {
        ("closed", "since", "reason"): [
            (row["machine"], ago(row.get("since")), row["reason"]) for row in summary["closed"]
        ],
        ("stale", "probe", "last_run"): [
            (row["machine"], row["probe"], ago(row["last_run"])) for row in summary["stale"]
        ],
        ("without_the_suite",): [(machine,) for machine in summary["without_suite"]],
        ("package", "nodes_by_version"): [(name, _counts(counts)) for name, counts in summary["packages"].items()],
    }
    for names, rows in sections.items():
        if rows:
            print(flush=True)
            print_table(names, (dict(zip(names, row)) for row in rows[:_MOST_SHOWN]))
        if len(rows) > _MOST_SHOWN:
            print(f"... and {len(rows) - _MOST_SHOWN:,} more, which --format json has")
