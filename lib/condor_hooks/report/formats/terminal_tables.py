"""The groups' figures, as tables for a terminal."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from ...diagnosis.groups.details import histogram_of
from ...diagnosis.groups.fields import MEMORY, Field
from ...diagnosis.groups.group import Group
from ...record.drawing import bars
from ...text import table_lines
from .columns import cell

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
    first, second = zip(("", "Group"), *(["", *_heading(field)][-2:] for field in columns))
    rows = [[*first], [*second], *([group.name, *(cell(field, group) for field in columns)] for group in groups)]
    if has_histogram:
        drawings = (_histogram(group, console.encoding.startswith("utf")) for group in groups)
        for row, text in zip(rows, ("Peaks, 0 to", "the request", *drawings)):
            row.append(text)
    lines = table_lines(rows, range(1, len(columns) + 1), console.width)
    return [Text(line, "bold" if number < 2 else "") for number, line in enumerate(lines)]


def _histogram(group: Group, is_unicode: bool) -> str:
    counts = histogram_of(group)["histogram"]
    text = bars(counts, max(counts, default=0), is_unicode)
    overflows = group["request_mb"] and (group["peak_max_kb"] or 0) > group["request_mb"] * 1024
    return f"{text}>" if overflows else text
