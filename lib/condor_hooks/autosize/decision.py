"""What the plan decides for one job, and what it goes by."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ..resources.usage import Sized
from ..sizing.pasts import Pasts
from ..sizing.recommend import Recommendation, recommend
from .edits import Values
from .job import Job
from .pool import Pool
from .settings import BET, MAY_LOWER, Rules


class Decision(NamedTuple):
    said: str  # what is done and why, or why the job is left
    values: Values
    release: bool = False
    is_left: bool = False  # its request stays, though other values may be set
    bet: int = 0  # the request, if it is lowered


def left(reason: str, values: Values | None = None) -> Decision:
    return Decision(reason, values or {}, is_left=True)


@dataclass(frozen=True)
class Situation:
    pasts: Pasts
    pool: Pool
    rules: Rules
    now: int

    def recommendation(self, job: Job, resource: Sized) -> Recommendation | None:
        if job.manager.mixes_steps:
            return None
        return self.pasts.recommendation(job.kind, resource, job.usage(resource).submitted, job.input_size)

    def advice(self, job: Job, resource: Sized) -> int | None:
        """What the report and `why` would have its submit file ask for."""
        with self.pasts.lock:
            found = recommend(resource, self.pasts.of(job.kind, resource), job.usage(resource).submitted)
        return found.amount if found else None

    def may_lower(self, job: Job) -> bool:
        """Only its owner can agree to that. A bet that is in its ad already came from their own `watch --lower`."""
        agrees = job.says(MAY_LOWER)
        return (self.rules.lowers_all or bool(job.text(BET))) if agrees is None else agrees
