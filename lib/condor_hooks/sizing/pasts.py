"""What autosize remembers of every kind of job."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from threading import RLock

from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Sized
from ..workflows.manager import Kind
from .past import Band, Past
from .queued import for_queued_job
from .recommend import Recommendation
from .run import Run
from .sample import Sample, sample_of

Key = tuple[str, str, str]  # a `Kind.key`
# What is remembered is counted in runs, and a kind counts as this many more.
_KIND_AS_RUNS, _MOST_RUNS = 30, 200_000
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
    """Rescues and resizing share it from their threads. Whoever reads `kinds` beside them holds `lock`."""

    def __init__(self) -> None:
        self.kinds: dict[Key, OfKind] = {}  # the one used longest ago first
        self.lock = RLock()
        self._with_news: set[Key] = set()

    def of(self, kind: Kind, resource: Sized) -> Past:
        known = self.kinds.get(kind.key) or OfKind()
        return known.memory if resource is MEMORY else known.disk

    def recommendation(
        self, kind: Kind, resource: Sized, submitted: float | None, input_size: float | None
    ) -> Recommendation | None:
        with self.lock:
            return for_queued_job(resource, self.of(kind, resource), submitted, input_size)

    def samples_like(self, kind: Kind, resource: Sized, submitted: float | None) -> list[Sample]:
        with self.lock:
            band = self.of(kind, resource).band_for(submitted)
            return band.fresh_samples() if band else []

    def take_news(self) -> set[Key]:
        """The kinds of which something was learned since the last call."""
        with self.lock:
            news, self._with_news = self._with_news, set()
        return news

    def learn(self, run: Run) -> OfKind:
        return self.learn_samples(run.kind.key, run.id, sample_of(run, MEMORY), sample_of(run, DISK))

    def learn_samples(self, key: Key, job: Hashable, memory: Sample | None, disk: Sample | None) -> OfKind:
        with self.lock:
            known = self.kinds[key] = self.kinds.pop(key) if key in self.kinds else OfKind()
            self._with_news.add(key)
            if memory:
                band = known.memory.band_for(memory.submitted)
                if band and _is_a_surprise(memory, band):
                    self._doubt(key[0], memory.ended_at - memory.seconds)
                known.memory.learn(job, memory)
            if disk and (disk.was_stopped or known.disk.spans):  # disk is only raised, and only after a stop
                known.disk.learn(job, disk)
        return known

    def forget_the_oldest(self) -> None:
        """Of whichever owner takes the most room, so that nobody can push out another's kinds."""
        with self.lock:
            room: Counter[str] = Counter()
            oldest_first: dict[str, deque[Key]] = {}
            for key, known in self.kinds.items():
                room[key[0]] += _KIND_AS_RUNS + known.runs()
                oldest_first.setdefault(key[0], deque()).append(key)
            excess = sum(room.values()) - _MOST_RUNS
            while excess > 0:
                owner = max(room, key=room.__getitem__)
                freed = _KIND_AS_RUNS + self.kinds.pop(oldest_first[owner].popleft()).runs()
                room[owner] -= freed
                excess -= freed

    def _doubt(self, owner: str, started_at: float) -> None:
        """The owner's data has changed, as from a trial to the real run. Each kind must show its need anew."""
        for key in [key for key in self.kinds if key[0] == owner]:
            self._with_news.add(key)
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
