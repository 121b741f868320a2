"""Learning from the jobs that have left the queue."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import selection
from ..jobs.ad import Ad, Attributes
from ..jobs.outcome import State
from ..resources.disk import DISK
from ..resources.memory import MEMORY, saved_mb
from ..sizing import run
from ..sizing.past import REMEMBERED
from ..sizing.pasts import Key, Pasts
from ..sizing.run import JobId, Run, run_of
from ..sizing.sample import Sample, sample_of
from .scope import Scope

ATTRIBUTES = run.ATTRIBUTES + selection.ATTRIBUTES + Attributes(numbers=("AutoSizeDisk",), texts=("AutoSizeTriedDisk",))
_OVERLAP = 1000  # jobs that may finish between our two questions


class _Finished(NamedTuple):
    id: JobId
    key: Key
    memory: Sample | None
    disk: Sample | None
    was_resized: bool
    was_rescued: bool
    saved_gib_hours: float


@dataclass
class History:
    """What has been learned, and how far the schedd's history has been read."""

    scope: str
    pasts: Pasts = field(default_factory=Pasts)
    bookmark: JobId | None = None
    past_bookmark: set[JobId] = field(default_factory=set)  # read already, though they come after it

    def catch_up(self, scope: Scope) -> dict[JobId, Key]:
        """Learn from the jobs that have finished since the last call, and return them."""
        newest = scope.newest_finished()
        if newest in (None, self.bookmark):
            return {}
        found: list[_Finished] = []
        counts: Counter[Key] = Counter()
        keys: dict[Key, Key] = {}
        for ad in scope.finished(self.bookmark, ATTRIBUTES):
            finished = run_of(ad)
            key = keys.setdefault(finished.kind.key, finished.kind.key)
            counts[key] += 1
            found.append(_summary(finished, key, ad, with_samples=counts[key] <= 2 * REMEMBERED))
        new = [job for job in reversed(found) if job.id not in self.past_bookmark]
        for job in new:
            known = self.pasts.learn_samples(job.key, job.id, job.memory, job.disk)
            known.finished += 1
            known.resized += job.was_resized
            known.rescued += job.was_rescued
            known.saved_gib_hours += job.saved_gib_hours
        self.pasts.forget_the_oldest()
        self.bookmark, self.past_bookmark = newest, {job.id for job in found[:_OVERLAP]}
        return {job.id: job.key for job in new}


def _summary(finished: Run, key: Key, ad: Ad, with_samples: bool) -> _Finished:
    return _Finished(
        finished.id,
        key,
        sample_of(finished, MEMORY) if with_samples else None,
        sample_of(finished, DISK) if with_samples else None,
        bool(ad["AutoSizeMemory"] or ad["AutoSizeDisk"] or ad["AutoSizeBet"]),
        bool(ad["AutoSizeTried"] or ad["AutoSizeTriedDisk"]) and finished.outcome.state is State.SUCCEEDED,
        (saved_mb(ad, finished.memory) or 0) / 1024 * (finished.phases.running or 0) / 3600,
    )
