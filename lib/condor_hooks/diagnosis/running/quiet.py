"""The job has used no CPU for long."""

from __future__ import annotations

from typing import NamedTuple

from ...htcondor import codes
from ...text import duration
from .figures import Concern, Figures

_QUIET_CORES = 0.05
_SHORTEST, _LONG = 60, 600  # seconds. Between the two it counts if it is half of the run
_FIX = "It may hang, or wait for a server. Look with condor_tail or condor_ssh_to_job."


class _Account(NamedTuple):
    """What the queue's figures say."""

    until: float
    quiet_since: float
    cpu_seconds: float


def concern(figures: Figures, now: float) -> Concern | None:
    ad = figures.job.ad
    if ad["JobStatus"] == codes.SUSPENDED:
        return Concern(figures.job, "suspended", ", but suspended", "is suspended", "")
    if ad["JobStatus"] != codes.RUNNING or ad["TransferringInput"]:
        return None
    until, since, cpu_seconds = _account(figures)
    if figures.cores and figures.cores.at > until:
        if figures.cores.value < _QUIET_CORES:
            until = figures.cores.at
        elif figures.cores.value * (figures.cores.at - figures.start) > 1.1 * cpu_seconds:
            return None  # it has been at work since
    if until - since < max(min(_LONG, (until - figures.start) / 2), _SHORTEST):
        return None
    detail = f"was seen to use next to no CPU for {duration(until - since)} (as of {duration(now - until)} ago)"
    return Concern(figures.job, "no_cpu", ", but with no sign of using the CPU", detail, _FIX)


def _account(figures: Figures) -> _Account:
    """The latest of the meter's and HTCondor's."""
    start, timeline, total = figures.start, figures.timeline, figures.cpu_seconds
    account = _Account(start, start, 0)
    if timeline:
        busy = [point + 1 for point, cores in enumerate(timeline.cores()) if cores >= _QUIET_CORES]
        busy_seconds = min(max(busy, default=0) * timeline.step, timeline.seconds)
        account = _Account(start + timeline.seconds, start + busy_seconds, sum(timeline.cpu_seconds))
    if total and total.at > account.until:
        # Even if all of the time since was spent at once, it may have been just now. So it must be next to none.
        is_quiet = total.value - account.cpu_seconds < 0.2 * _QUIET_CORES * (total.at - account.until) + 1
        account = _Account(total.at, account.quiet_since if is_quiet else total.at, total.value)
    return account
