"""Counts, lists, sizes, times, ids and tables, each written one way, and text that is safe in a terminal or shell."""

from __future__ import annotations

import os
import shlex
import time
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from .system.units import format_duration

_JOINERS = "\u200c\u200d\u2060"  # Persian, the scripts of India and emoji need them
_NARROWEST = 10  # a column that is folded


def count_of(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], count: int | None = None) -> str:
    """`a, b and c`, or `a, b and 7 more` where `count` says that there are nine."""
    more = (count or 0) - len(names)
    *first, last = [*names, f"{more:,} more"] if more > 0 else names or [""]
    return f"{', '.join(first)} and {last}" if first else last


def some_of(names: Sequence[str], most: int = 3) -> str:
    return listed(names[:most], len(names)) if len(names) > most + 1 else listed(names)


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def as_sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}{'' if clause.endswith('?') else '.'}"


def short_path(path: str | os.PathLike[str]) -> str:
    """From the caller's folder, if it is below that."""
    relative = os.path.relpath(path)
    return os.path.normpath(path) if relative.startswith("..") else relative


def format_mb(kb: float) -> str:
    """Every size is in the unit of a request, so that the two compare at a glance. HTCondor's MB is 1,024 KiB."""
    mb = kb / 1024
    if 0 < mb < 0.1:
        return "under 0.1 MB"
    return f"{mb:.1f} MB" if 0 < mb < 10 else f"{mb:.0f} MB"


def duration(seconds: float) -> str:
    return format_duration(round(max(seconds, 0)))


def hours(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.1f}"


def clock_time(moment: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(form, time.localtime(moment))


def job_id(job: Sequence[float | None]) -> str:
    """From anything that begins with a cluster and a process."""
    return f"{job[0]:.0f}.{job[1]:.0f}"


def id_ranges(jobs: Iterable[tuple[int, int]]) -> list[tuple[int, int, int]]:
    """Each is a cluster, and the first and the last of an unbroken run of its jobs."""
    ranges: list[tuple[int, int, int]] = []
    for cluster, process in sorted(jobs):
        if ranges and ranges[-1][0] == cluster and ranges[-1][2] + 1 >= process:
            ranges[-1] = cluster, ranges[-1][1], process
        else:
            ranges.append((cluster, process, process))
    return ranges


def escaped(text: str) -> str:
    """With an escape for whatever is not printable."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def visible(text: str) -> str:
    """Control characters as escapes, so that a user's text cannot steer a terminal or turn a line round."""
    if text.isprintable():
        return text
    return "".join(char if char in _JOINERS or unicodedata.category(char) == "Zs" else escaped(char) for char in text)


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # In plain quotes, the control characters themselves would have to be shown.
    data = word.encode("utf-8", "surrogateescape")
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in data)
    return f"$'{''.join(plain)}'"


def table_lines(
    rows: Sequence[Sequence[str]], on_the_right: Collection[int] = (), width: int | None = None, gap: int = 2
) -> list[str]:
    """The columns in `on_the_right` are aligned so. In a `width`, the first column is folded, and no figure is cut.

    It needs no library, as a worker prints tables too.
    """
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(_width_of, column)) for column in zip(*cells)]
    if width:
        widths[0] = min(widths[0], max(width - sum(widths[1:]) - gap * len(widths[1:]), _NARROWEST))
    lines = []
    for name, *others in cells:
        first, *rest = _folded(name, widths[0])
        padded = []
        for column, (cell, room) in enumerate(zip((first, *others), widths)):
            padding = " " * (room - _width_of(cell))
            padded.append(padding + cell if column in on_the_right else cell + padding)
        lines += [(" " * gap).join(padded).rstrip(), *rest]
    return lines


def _width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)


def _folded(text: str, width: int) -> list[str]:
    if _width_of(text) <= width:
        return [text]
    lines = [""]
    for char in text:
        if _width_of(lines[-1] + char) > width:
            lines.append("")
        lines[-1] += char
    return lines
