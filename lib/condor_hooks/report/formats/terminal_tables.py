"""The groups' figures, as tables for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...record.drawing import bars
from ..details import histogram_of
from ..fields import MEMORY, Field
from ..groups import Group
from .columns import cell, visible

_NARROWEST_NAME, _HISTOGRAM_WIDTH = 12, 14


def table_of(console: Console, title: str, columns: Sequence[Field], groups: Sequence[Group]) -> list[Text]:
    """A table that is too wide goes on beneath itself, as a cut figure would be a wrong one."""
    widths = [max(map(len, (*(cell(field, group) for group in groups), *_heading(field)))) + 2 for field in columns]
    room, parts = console.width - _NARROWEST_NAME, [list[Field]()]
    for field, width in zip(columns, widths):
        if width > room and parts[-1]:
            room = console.width - _NARROWEST_NAME
            parts.append([])
        parts[-1].append(field)
        room -= width
    has_histogram = title == MEMORY and room > _HISTOGRAM_WIDTH
    return [line for part in parts for line in _lines(console, part, groups, has_histogram and part is parts[-1])]


def _heading(field: Field) -> list[str]:
    return field.heading.split(" ", 1)


def _lines(console: Console, columns: Sequence[Field], groups: Sequence[Group], has_histogram: bool) -> list[Text]:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("Group", overflow="fold")
    for field in columns:
        table.add_column("\n".join(_heading(field)), justify="right", no_wrap=True)
    if has_histogram:
        table.add_column("Peaks, 0 to\nthe request", no_wrap=True)
    for group in groups:
        cells = [cell(field, group) for field in columns]
        if has_histogram:
            cells.append(_histogram(group, console.encoding.startswith("utf")))
        table.add_row(Text(visible(group.name)), *cells)
    lines = [Text.assemble(*((part.text, part.style or "") for part in line)) for line in console.render_lines(table)]
    for line in lines:
        line.rstrip()
    return lines


def _histogram(group: Group, is_unicode: bool) -> str:
    counts = histogram_of(group)["histogram"]
    text = bars(counts, max(counts, default=0), is_unicode)
    overflows = group["request_mb"] and (group["peak_max_kb"] or 0) > group["request_mb"] * 1024
    return f"{text}>" if overflows else text
