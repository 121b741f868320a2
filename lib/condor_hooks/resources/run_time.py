"""Run time, in seconds. `requested` is the job's limit, and `used` leaves out the time that it was suspended."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from ..jobs.holds import Cause, time_limit_in
from ..jobs.outcome import Outcome, State
from .usage import Quality, Usage

ATTRIBUTES = Attributes(
    numbers=(
        # HTCondor's own two limits, and the names that CERN's and the HTCondor-CE's policies read.
        *("AllowedExecuteDuration", "AllowedJobDuration", "MaxRuntime", "BatchRuntime"),
        *("CommittedSuspensionTime", "CumulativeSuspensionTime", "NumJobStarts"),
        *("RemoteWallClockTime", "LastRemoteWallClockTime", "CommittedTime"),
    )
)


def usage_of(ad: Ad, outcome: Outcome, seconds: float | None) -> Usage:
    allowed = ad["AllowedExecuteDuration"] or ad["AllowedJobDuration"] or ad["MaxRuntime"] or ad["BatchRuntime"]
    # The cumulative figure covers every run, and the committed one only a run that was kept.
    suspended = ad["CommittedSuspensionTime"] if (ad["NumJobStarts"] or 0) > 1 else ad["CumulativeSuspensionTime"]
    awake = seconds - suspended if seconds and suspended and 0 < suspended <= seconds else seconds
    if outcome.last_stop and outcome.last_stop.cause is Cause.TIME:
        return Usage(allowed, allowed, awake, Quality.STOPPED, time_limit_in(outcome.last_stop.reason) or allowed)
    return Usage(allowed, allowed, awake, Quality.EXACT if outcome.state is State.SUCCEEDED else Quality.AT_LEAST)


def lost_seconds(ad: Ad, outcome: Outcome) -> float | None:
    """The time of the runs whose work was thrown away. What a checkpoint saved is committed, and not lost."""
    in_all = ad["RemoteWallClockTime"]
    if in_all is None:
        return None
    kept = ad["CommittedTime"] or 0
    if outcome.state is State.SUCCEEDED or outcome.state is State.FAILED:
        if (ad["NumJobStarts"] or 0) <= 1:
            return 0.0
        kept = max(kept, ad["LastRemoteWallClockTime"] or 0)
        if not kept:
            return None
    return float(max(in_all - kept, 0))
