"""The report as tables."""

from __future__ import annotations

from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...record.drawing import bars
from ..build import Report
from ..details import histogram_of
from ..fields import MEMORY
from ..groups import Group
from .columns import cell, summary, tables, visible

MOST_SHOWN = 200
_WIDTH_IN_A_FILE = 132


def write_tables(report: Report, output: TextIO) -> None:
    console = Console(
        file=output, width=None if output.isatty() else _WIDTH_IN_A_FILE, highlight=False, markup=False, emoji=False
    )
    groups = report.groups[:MOST_SHOWN]
    for line in summary(report, MOST_SHOWN):
        console.print(line)
    for title, columns in tables(groups).items():
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=console.width < 100)
        table.add_column("Group", overflow="fold", min_width=12)
        for field in columns:
            heading, cells = field.heading, [cell(field, group) for group in groups]
            width = max(map(len, (*cells, *heading.split())))
            table.add_column(heading.replace(" ", "\n", 1), justify="right", min_width=width)
        if title == MEMORY:
            table.add_column("Peaks, 0 to\nthe request", no_wrap=True)
        for group in groups:
            histogram = [_histogram(group, console.encoding.startswith("utf"))] * (title == MEMORY)
            table.add_row(Text(visible(group.name)), *(cell(field, group) for field in columns), *histogram)
        console.print(Text(f"\n{title}", "bold"))
        console.print(table)
    console.print(Text("\nAdvice", "bold"))
    for group in groups:
        console.print(Text.assemble((visible(group.name), "bold"), ": ", visible(" ".join(group["advice"]))))
        for line in group["paste"]:
            console.print(f"    {visible(line)}", soft_wrap=True)


def _histogram(group: Group, is_unicode: bool) -> str:
    counts = histogram_of(group)["histogram"]
    text = bars(counts, max(counts, default=0), is_unicode)
    overflows = group["request_mb"] and (group["peak_max_kb"] or 0) > group["request_mb"] * 1024
    return f"{text}>" if overflows else text
