"""What autosize remembers of every kind of job."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Sized
from ..workflows.manager import Kind
from .past import Band, Past
from .run import Run
from .sample import Sample, sample_of

Key = tuple[str, str, str]  # a `Kind.key`
_MOST_KINDS, _MOST_RUNS = 5000, 150_000
_SURPRISES_WITHIN_SECONDS = 86400


@dataclass
class OfKind:
    memory: Past = field(default_factory=Past)
    disk: Past = field(default_factory=Past)
    # Of its finished jobs.
    finished: int = 0
    resized: int = 0
    rescued: int = 0
    saved_gib_hours: float = 0.0

    def runs(self) -> int:
        return sum(len(band.samples) for band in (*self.memory.bands, *self.disk.bands))


class Pasts:
    def __init__(self) -> None:
        self.kinds: dict[Key, OfKind] = {}  # the one used longest ago first
        self.with_news: set[Key] = set()  # until the caller clears it
        self._surprises: dict[str, tuple[Key, float]] = {}  # each owner's last: the kind, and when that job started

    def of(self, kind: Kind, resource: Sized) -> Past:
        known = self.kinds.get(kind.key) or OfKind()
        return known.memory if resource is MEMORY else known.disk

    def learn(self, run: Run) -> OfKind:
        return self.learn_samples(run.kind.key, run.id, sample_of(run, MEMORY), sample_of(run, DISK))

    def learn_samples(self, key: Key, job: Hashable, memory: Sample | None, disk: Sample | None) -> OfKind:
        known = self.kinds[key] = self.kinds.pop(key) if key in self.kinds else OfKind()
        self.with_news.add(key)
        if memory:
            band = known.memory.band_for(memory.submitted)
            if band and _is_a_surprise(memory, band):
                self._doubt(key, band, memory.ended_at - memory.seconds)
            known.memory.learn(job, memory)
        if disk and (disk.was_stopped or known.disk.spans):  # disk is only raised, and only after a stop
            known.disk.learn(job, disk)
        return known

    def forget_the_oldest(self) -> None:
        runs = sum(known.runs() for known in self.kinds.values())
        while len(self.kinds) > _MOST_KINDS or (runs > _MOST_RUNS and len(self.kinds) > 1):
            runs -= self.kinds.pop(next(iter(self.kinds))).runs()

    def _doubt(self, key: Key, band: Band, started_at: float) -> None:
        """If that happens to two of an owner's kinds, their data has changed, as from a trial to the real run."""
        owner = key[0]
        last_key, last_start = self._surprises.get(owner, (key, 0))
        self._surprises[owner] = key, started_at
        band.stale_before = started_at
        if last_key != key and started_at - last_start < _SURPRISES_WITHIN_SECONDS:
            for other in [each for each in self.kinds if each[0] == owner]:
                self.with_news.add(other)
                for its_band in self.kinds[other].memory.bands:
                    its_band.stale_before = max(its_band.stale_before, min(last_start, started_at))


def _is_a_surprise(sample: Sample, band: Band) -> bool:
    """A lowered job ran out, and it was among the first of its kind after a pause."""
    if sample.quality is not Quality.STOPPED or not sample.was_lowered:
        return False
    finished = [each for each in band.samples.values() if each.is_whole and each.ended_at >= band.stale_before]
    return bool(finished) and finished[-1].ended_at + finished[-1].seconds < sample.ended_at - sample.seconds
