"""What the advice asks about a group's jobs, as plain numbers. It need not know that they are kept in columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...jobs.outcome import State
from .figures import STATES
from .group import Group
from .jobs import Column


class CoreUse(NamedTuple):
    """Of the jobs that succeeded."""

    requested: int
    busiest_mean: float  # the most cores that one of them kept busy over its whole run
    busiest_moment: float  # and at any time, as far as their timelines show


def count_with(group: Group, figure: str) -> int:
    """The jobs for which this one of the `Figures` is true, or above 0."""
    return int((group.column(figure) > 0).sum())


def has_a_success(group: Group) -> bool:
    return bool(_in(group, State.SUCCEEDED).any())


def shares_of_running_jobs(group: Group, least: float) -> list[float]:
    """Of their request, for those whose peak so far is at least that share of it."""
    is_running = _in(group, State.RUNNING)
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = group.column("need_mb")[is_running] / group.column("request_mb")[is_running]
    return [float(share) for share in shares[shares >= least]]


def gib_hours_saved_by(group: Group, new_mb: int) -> float:
    """Of the memory that these runs held and left unused, so never more than they wasted."""
    needed_mb = np.maximum(group.column("peak_kb").astype(float) / 1024, new_mb)
    unused_mb = np.maximum(group.column("request_mb") - needed_mb, 0)
    return float(np.nansum(unused_mb * group.column("run"))) / 1024 / 3600


def idle_gpu_hours(group: Group) -> float:
    return float(np.nansum(group.column("run")[group.column("left_gpu_idle") != 0])) / 3600


def core_use(group: Group) -> CoreUse | None:
    """None unless some succeeded, and all of those asked for the same."""
    is_whole = _in(group, State.SUCCEEDED) & (group.column("core_seconds") > 0)
    requests = group.column("cores")[is_whole]
    if not len(requests) or requests.min() != requests.max():
        return None
    shares = group.column("cpu_seconds")[is_whole] / group.column("core_seconds")[is_whole].astype(float)
    moment = float(np.nan_to_num(group.column("busiest_cores")[is_whole]).max())
    return CoreUse(int(requests[0]), float(shares.max() * requests[0]), moment)


def nearest_to_time_limit(group: Group) -> tuple[float, float]:
    """The largest share of its limit that a run took, and that limit in seconds."""
    shares = np.nan_to_num(group.column("time_share"))
    return float(shares.max()), float(group.column("time_limit")[shares.argmax()])


def _in(group: Group, state: State) -> Column:
    return np.asarray(group.column("state") == STATES.index(state))
