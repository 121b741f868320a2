"""The job has run far longer than its finished siblings did."""

from __future__ import annotations

import statistics
from typing import NamedTuple

from ...jobs.outcome import State
from ...text import duration
from ...workflows import MANAGERS
from ...workflows.manager import Kind
from ..job import Job
from .figures import Concern, Figures

_ENOUGH_SIBLINGS = 5
_TIMES_THE_MEDIAN, _TIMES_THE_LONGEST, _SECONDS_MORE = 3, 1.5, 60


class Usual(NamedTuple):
    jobs: int
    median: float
    mean: float
    longest: float


UsualTimes = dict[tuple[str, Kind], Usual]  # by workflow and kind


def usual_times(jobs: list[Job]) -> UsualTimes:
    """Of each step's jobs that succeeded."""
    times: dict[tuple[str, Kind], list[float]] = {}
    for job in jobs:
        phases = job.run.phases
        if (
            job.state is State.SUCCEEDED
            and phases.start
            and phases.end
            and not MANAGERS[job.run.kind.manager].mixes_steps
        ):
            times.setdefault((job.workflow, job.run.kind), []).append(phases.end - phases.start)
    return {
        step: Usual(len(each), statistics.median(each), statistics.fmean(each), max(each))
        for step, each in times.items()
    }


def concern(figures: Figures, usual_times: UsualTimes, now: float) -> Concern | None:
    job, elapsed = figures.job, now - figures.start
    usual = usual_times.get((job.workflow, job.run.kind))
    if not usual or usual.jobs < _ENOUGH_SIBLINGS:
        return None
    if elapsed < max(
        _TIMES_THE_MEDIAN * usual.median, _TIMES_THE_LONGEST * usual.longest, usual.longest + _SECONDS_MORE
    ):
        return None
    detail = (
        f"has run for {duration(elapsed)}, while its {usual.jobs:,} finished siblings took "
        f"{duration(usual.median)} in the median and {duration(usual.longest)} at most"
    )
    fix = "Its input may just be larger. Look with condor_tail, or start it again with condor_vacate_job."
    return Concern(job, "slow", "far longer than the finished siblings did", detail, fix)
