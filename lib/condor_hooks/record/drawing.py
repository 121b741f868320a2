"""Figures as rows of bars, for a terminal."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence

from ..system.units import format_duration, format_size
from .timeline import Timeline

_WIDTH = 48


def bars(values: Sequence[float], top: float, is_unicode: bool) -> str:
    levels = "·▁▂▃▄▅▆▇█" if is_unicode else " .:-=+*#@"
    return "".join(levels[math.ceil(min(value / (top or 1), 1) * (len(levels) - 1))] for value in values)


def sparklines(
    timeline: Timeline, request_kb: float, cores: int, is_unicode: bool, show_size: Callable[[float], str] = format_size
) -> tuple[str, str]:
    """Memory and CPU. A full bar is the request, or the peak if that is more."""
    timeline = copy.copy(timeline)  # the caller's keeps its detail
    while len(timeline.memory_kb) > _WIDTH:
        timeline.coarsen()
    top_kb, top_cores = max(request_kb, *timeline.memory_kb), max(cores, round(max(timeline.cores())))
    what = "the request" if top_kb == request_kb else "the peak"
    return (
        f"{bars(timeline.memory_kb, top_kb, is_unicode)}  memory, 0 to {what} of {show_size(top_kb)}",
        f"{bars(timeline.cores(), top_cores, is_unicode)}  CPU, 0 to {top_cores} core{'s' if top_cores > 1 else ''}, "
        f"over {format_duration(timeline.seconds)}",
    )
