"""The types that the resources share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ..jobs.holds import Cause
from ..text import format_mb

# HTCondor looks at a job after 8 s, and then every 300 s. Of a briefer run it has seen little but the start.
SAMPLED_AFTER_SECONDS = 600
NEAR_LIMIT = 0.87  # a run that was stopped came at least this near its limit
RUNNING_NEAR_LIMIT = 0.85  # a job that still runs is worth a warning from this share of its limit on


class Quality(IntEnum):
    """How much `Usage.used` says of what the job needs."""

    EXACT = 0  # the job succeeded, and the meter saw all of it
    FLAGGED = 1  # it succeeded, but the meter may have missed a spike
    SAMPLED = 2  # it succeeded, and ran for long enough for HTCondor's own samples to mean something
    AT_LEAST = 3  # it was cut short, is not over, or was too brief to be sampled
    FITTED = 4  # it ran out before and then succeeded, unmeasured, so all that is known is that its request was enough
    STOPPED = 5  # it ran out, so the need is above this


class Usage(NamedTuple):
    submitted: float | None  # what the submitter wrote, and 0 if they left it to HTCondor
    requested: float | None  # by the last run, which autosize or a retry may have changed
    used: float | None
    quality: Quality
    limit: float | None = None  # at which it was stopped


@dataclass(frozen=True)
class Sized:
    """A resource for which an amount is recommended."""

    name: str
    attribute: str
    kb: int  # in the unit of its request
    cause: Cause
    step: int  # requests are multiples of this
    margin: float  # the usual room above the largest peak, as a share of it
    overhead: int = 0

    def in_words(self, amount: float) -> str:
        return format_mb(amount * self.kb)

    def rounded_up(self, amount: float) -> int:
        return math.ceil(amount / self.step) * self.step

    def request_for(self, peak: float, margin: float | None = None) -> int:
        return self.rounded_up(self.with_room(peak, margin))

    def with_room(self, peak: float, margin: float | None = None) -> float:
        return peak * (1 + (self.margin if margin is None else margin)) + self.overhead


def request_of_run(evaluated: float | None, submitted: float | None, slot: float | None) -> float | None:
    """An expression is evaluated after the run, so one that has grown gives the next request. The slot tells."""
    if not evaluated or evaluated < 0:
        return slot or None
    if slot and evaluated != submitted:
        return min(evaluated, slot)
    return evaluated
