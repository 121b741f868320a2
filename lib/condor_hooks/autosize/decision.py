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
from .settings import Rules


class Decision(NamedTuple):
    said: str  # what is done and why, or why the job is left
    values: Values
    release: bool = False
    is_left: bool = False  # its request stays, though other values may be set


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
        past = self.pasts.of(job.kind, resource)
        return recommend(resource, past, job.usage(resource).submitted, job.input_size, will_be_rescued=True)
