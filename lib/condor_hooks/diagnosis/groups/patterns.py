"""What a group's peaks follow: the time at which the jobs ran, or the size of their input."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...resources.usage import Quality
from ...sizing.input_size import Curve, curve_through
from ...text import format_mb
from .group import Group
from .jobs import Column

_FEWEST_FOR_DRIFT = 12
_DRIFT = 1.2  # the factor between the earliest third's median peak and the latest third's that is worth a word
_MOST_FITTED = 200  # jobs, as a curve is fitted in plain Python


class Drift(NamedTuple):
    earlier_mb: float
    later_mb: float

    @property
    def is_rising(self) -> bool:
        return self.later_mb > self.earlier_mb

    def __str__(self) -> str:
        earlier, later = (format_mb(mb * 1024) for mb in self)
        return f"from a median of {earlier} in the first third of the jobs to {later} in the last"


def is_whole(group: Group) -> Column:
    """Which jobs succeeded, with a figure for all of their run."""
    return (group.column("quality") <= Quality.SAMPLED) & (group.column("peak_kb") > 0)


def drift_of(group: Group) -> Drift | None:
    """By the time of their start, as a large job often ends late only because it runs for longer."""
    starts = group.column("started_at")
    known = is_whole(group) & (starts > 0)
    if known.sum() < _FEWEST_FOR_DRIFT:
        return None
    order = np.argsort(starts[known], kind="stable")
    starts, peaks, third = starts[known][order], group.column("peak_kb")[known][order] / 1024, len(order) // 3
    if starts[third - 1] == starts[-third]:
        return None
    quartiles = [third // 4, (third - 1) // 2, -1 - third // 4]
    early, late = np.sort(peaks[:third])[quartiles], np.sort(peaks[-third:])[quartiles]
    lower, higher = (early, late) if early[1] < late[1] else (late, early)
    is_clear = higher[1] >= _DRIFT * lower[1] and higher[0] > lower[2]
    return Drift(float(early[1]), float(late[1])) if is_clear else None


def input_curve_of(group: Group) -> Curve | None:
    """The usual peak in MB for an input's size, if the peaks follow it."""
    sizes = group.column("input_size")
    if np.isnan(sizes).all():
        return None
    known = np.flatnonzero(is_whole(group) & ~np.isnan(sizes))
    known = known[:: len(known) // _MOST_FITTED + 1]
    return curve_through(list(zip(sizes[known].tolist(), (group.column("peak_kb")[known] / 1024).tolist())))
