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
_PAUSE_SECONDS = 120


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
                self._doubt(key[0], memory.ended_at - memory.seconds)
            known.memory.learn(job, memory)
        if disk and (disk.was_stopped or known.disk.spans):  # disk is only raised, and only after a stop
            known.disk.learn(job, disk)
        return known

    def forget_the_oldest(self) -> None:
        runs = sum(known.runs() for known in self.kinds.values())
        while len(self.kinds) > _MOST_KINDS or (runs > _MOST_RUNS and len(self.kinds) > 1):
            runs -= self.kinds.pop(next(iter(self.kinds))).runs()

    def _doubt(self, owner: str, started_at: float) -> None:
        """The owner's data has changed, as from a trial to the real run. Each kind must show its need anew."""
        for key in [key for key in self.kinds if key[0] == owner]:
            self.with_news.add(key)
            for band in self.kinds[key].memory.bands:
                if _had_paused(band, started_at):
                    band.stale_before = started_at


def _is_a_surprise(sample: Sample, band: Band) -> bool:
    """A lowered job needed more than any before it, and was among the first of its kind after a pause."""
    if sample.quality is not Quality.STOPPED or not sample.was_lowered:
        return False
    is_largest = all(each.used < sample.limit for each in band.samples.values() if each.is_whole)
    return is_largest and _had_paused(band, sample.ended_at - sample.seconds)


def _had_paused(band: Band, time: float) -> bool:
    """Whether its last job had by then been over for longer than it ran, and for some minutes."""
    last = next((each for each in reversed(band.samples.values()) if each.is_whole), None)
    if last is None or last.ended_at < band.stale_before:
        return False
    return last.ended_at + max(last.seconds, _PAUSE_SECONDS) < time
