"""What autosize requests, live and in a replay. docs/autosize.md explains the rule and its constants."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .columns import Columns, first_known
from .kinds import ORIGINAL_REQUEST
from .requests import AFTER_STOP, METER_MB, request_for, rounded_up
from .runs import Runs

RETRY_COST_MB_SECONDS = 20 * 1024 * 3600  # what it is worth spending on headroom to spare a job one retry
MOST_RUNS_A_RETRY = 100  # but no more than this many of its runs
FIRST_DOUBT, SPREAD_DOUBT = 0.08, 0.7
LEAST_MARGIN = 0.01
REMEMBERED = 500
WORTH_LOWERING = 0.95
FLAGGED_MARGIN, SAMPLED_MARGIN = 1.2, 1.5
_FIRST_SAMPLE_SECONDS = 9  # before this HTCondor has seen only the job's first instant


class Lesson(NamedTuple):
    """What one run says of its kind. `need_mb` is 0 if it says nothing."""

    need_mb: float
    is_whole: bool  # or else only a lower bound
    seconds: float
    original_mb: float


def lessons_of(ads: Columns, runs: Runs) -> list[Lesson]:
    seconds = np.nan_to_num(np.fmax(first_known(ads, "CompletionDate", "EpochWriteDate") - runs.start, 1), nan=1)
    is_sampled = np.isnan(runs.measured_kb)
    # A job chirps what it likes. More than twice its slot counts only if HTCondor saw that too.
    credible_mb = np.fmax(2 * np.fmax(runs.slot_mb, runs.request_mb), 1.5 * runs.sample_kb / 1024)
    need = np.minimum(runs.need_kb / 1024, credible_mb)
    is_whole = runs.is_exact | (runs.is_rough & ~(is_sampled & (seconds < _FIRST_SAMPLE_SECONDS)))
    need *= np.where(runs.is_rough, np.where(is_sampled, SAMPLED_MARGIN, FLAGGED_MARGIN), 1)
    need = np.nan_to_num(np.where(runs.starved, np.fmax(need, runs.limit_mb), need))
    original = np.nan_to_num(
        np.where(ads.numbers(ORIGINAL_REQUEST) > 0, ads.numbers(ORIGINAL_REQUEST), runs.request_mb)
    )
    return [*map(Lesson, need.tolist(), (is_whole & (need > 0)).tolist(), seconds.tolist(), original.tolist())]


@dataclass
class Experience:
    """What is known of one owner's kind of job."""

    peaks_mb: list[float] = field(default_factory=list)  # the latest
    mean_seconds: float = 0.0
    bound_mb: float = 0.0  # the highest lower bound
    peaks_since_bound: int = 0
    largest_original_mb: float = 0.0

    def learn(self, lesson: Lesson) -> None:
        if lesson.is_whole:
            self.peaks_mb = [*self.peaks_mb[1 - REMEMBERED :], round(lesson.need_mb, 1)]
            self.mean_seconds += (lesson.seconds - self.mean_seconds) / len(self.peaks_mb)
            self.largest_original_mb = max(self.largest_original_mb, lesson.original_mb)
            self.peaks_since_bound += 1
            self.bound_mb *= self.peaks_since_bound < REMEMBERED
        elif lesson.need_mb > self.bound_mb:
            self.bound_mb, self.peaks_since_bound = lesson.need_mb, 0

    @property
    def top_mb(self) -> float:
        return max([self.bound_mb, *self.peaks_mb])

    def request(self, original_mb: int) -> int:
        """For a job that has yet to run, whose submitter asked for `original_mb`."""
        top, count = self.top_mb, len(self.peaks_mb)
        if self.bound_mb >= original_mb and top == self.bound_mb:  # the need may be far above a lower bound
            return max(request_for(top * 1024), rounded_up(AFTER_STOP * original_mb))
        if not count:
            return original_mb
        # The next job passes the top with a chance of 1/(count + 1), by a share that falls off with the scale `doubt`.
        # This margin makes the expected cost least: the headroom's memory-time, against a lost run and a retry.
        doubt = FIRST_DOUBT / count + SPREAD_DOUBT * (1 - statistics.median_low(self.peaks_mb) / top)
        stake = min(RETRY_COST_MB_SECONDS / (top * self.mean_seconds), MOST_RUNS_A_RETRY) + AFTER_STOP
        margin = max(doubt * math.log(stake / ((count + 1) * doubt)), LEAST_MARGIN)
        wanted = rounded_up(top * (1 + margin) + METER_MB)
        if top * (1 + LEAST_MARGIN) >= original_mb:
            return min(wanted, rounded_up(AFTER_STOP * top))
        # Its submitter may know that a job is larger than any that has finished.
        return original_mb if original_mb > self.largest_original_mb else min(wanted, original_mb)


def is_worth_changing(current_mb: int, wanted_mb: int) -> bool:
    return wanted_mb > current_mb or wanted_mb <= WORTH_LOWERING * current_mb


def after_stop(limit_mb: float, need_mb: float, original_mb: int, earlier_stops: int) -> int:
    """The next try. A job that we lowered has its submitter's request back by its fourth."""
    wanted = max(rounded_up(AFTER_STOP * limit_mb), request_for(need_mb * 1024))
    return max(wanted, original_mb) if earlier_stops >= 2 else wanted


def floor_after_run(rounded_sample_kb: float, chirped_kb: float) -> int:
    """The least for a job that has run before. The schedd keeps its sample, rounded up, and a policy would hold
    the next run for that as it starts."""
    return max(rounded_up(rounded_sample_kb / 1024), request_for(chirped_kb) if chirped_kb else 0)
