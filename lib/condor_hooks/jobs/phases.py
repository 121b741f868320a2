"""When a job's last run began and ended, and how long each of its phases took."""

from __future__ import annotations

from dataclasses import dataclass

from .ad import Ad, Attributes
from .outcome import Outcome, State

ATTRIBUTES = Attributes(
    numbers=("LastRemoteWallClockTime",),
    times=(
        *("QDate", "JobStartDate", "JobCurrentStartDate", "JobCurrentStartExecutingDate"),
        *("JobCurrentStartTransferInputDate", "JobCurrentFinishTransferInputDate"),
        *("JobCurrentStartTransferOutputDate", "JobCurrentFinishTransferOutputDate"),
        *("CompletionDate", "EpochWriteDate", "EnteredCurrentStatus"),
    ),
)


@dataclass
class Phases:
    """The first three are Unix times, and the rest are seconds."""

    submitted: float | None
    start: float | None
    end: float | None  # None while it runs
    queue: float | None  # before its first start
    input: float | None
    running: float | None
    output: float | None


def phases_of(ad: Ad, outcome: Outcome) -> Phases:
    start = ad["JobCurrentStartDate"]
    end = ad["CompletionDate"] or ad["EpochWriteDate"] or _end_without_completion(ad, outcome)
    executing = ad["JobCurrentStartExecutingDate"] or start
    if start and executing < start:  # that is an earlier run's, as this one never got past its input
        executing = None
    output_start = ad["JobCurrentStartTransferOutputDate"]
    if output_start and not (executing and output_start >= executing):
        output_start = None
    return Phases(
        ad["QDate"],
        start,
        end,
        _between(ad["QDate"], ad["JobStartDate"] or start),
        _between(ad["JobCurrentStartTransferInputDate"], ad["JobCurrentFinishTransferInputDate"]),
        _between(executing, output_start or end),
        _between(output_start, ad["JobCurrentFinishTransferOutputDate"]),
    )


def _end_without_completion(ad: Ad, outcome: Outcome) -> float | None:
    if outcome.state is State.RUNNING or not ad["JobCurrentStartDate"] or ad["LastRemoteWallClockTime"] is None:
        return None
    return float(ad["JobCurrentStartDate"] + ad["LastRemoteWallClockTime"])


def _between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end and end >= start else None
