"""Counts, lists and ages as people write them, and text that is safe in a terminal and a shell."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterable, Sequence

from ..sizing.run import JobId
from ..system.units import format_duration


def count_of(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Sequence[str], most: int = 3) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def duration(seconds: float) -> str:
    return format_duration(round(max(seconds, 0)))


def clock_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def job_id(job: JobId) -> str:
    return f"{job[0]}.{job[1]}"


def id_ranges(jobs: Iterable[JobId]) -> list[tuple[int, int, int]]:
    """Each is a cluster, and the first and the last of an unbroken run of its jobs."""
    ranges: list[tuple[int, int, int]] = []
    for cluster, process in sorted(jobs):
        if ranges and ranges[-1][0] == cluster and ranges[-1][2] + 1 >= process:
            ranges[-1] = cluster, ranges[-1][1], process
        else:
            ranges.append((cluster, process, process))
    return ranges


def visible(text: str) -> str:
    """Control characters as escapes, so that a job's or a slot's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shell_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # In plain quotes, the control characters themselves would have to be shown.
    data = word.encode("utf-8", "surrogateescape")
    return (
        "$'"
        + "".join(chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in data)
        + "'"
    )
