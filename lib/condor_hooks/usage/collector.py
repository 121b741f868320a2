"""What a module in usage/collectors provides: a subclass of `Collector`, under the name `COLLECTOR`."""

from __future__ import annotations

import os
import time

from ..classads import Ad, read_ad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .memory.gauge import Ending, Gauge
    from .sources.tree import ProcessTree


def starters_ad(environment: dict[bytes, bytes], variable: bytes, names: tuple[str, ...]) -> Ad:
    """Some attributes of the ad in the file that a variable names. It is empty if that cannot be read."""
    try:
        descriptor = os.open(environment.get(variable, b""), os.O_RDONLY | os.O_NONBLOCK)
        try:
            return read_ad(descriptor, names) if os.fstat(descriptor).st_size else Ad()  # no pipe or device
        finally:
            os.close(descriptor)
    except OSError:
        return Ad()


class Subject:
    """The job, as the collectors see it. The gauge has just been sampled when they are called."""

    def __init__(self, gauge: Gauge, tree: ProcessTree, missed_start: bool, environment: dict[bytes, bytes]) -> None:
        self.gauge = gauge
        self.tree = tree
        self.missed_start = missed_start
        self.environment = environment
        self.cpu_seconds = 0.0  # so far, as the collector of that knows it
        self._started = time.monotonic()

    def age(self) -> float:
        return time.monotonic() - self._started

    def pids_now(self) -> list[int]:
        """A cgroup's gauge lists its processes only now and then."""
        gauge = self.gauge
        return [pid for pid in gauge.cgroup.pids() if pid not in gauge.helpers] if gauge.cgroup else gauge.pids


class Collector:
    """`figures` only ever takes values that were really read, so a late failure erases nothing."""

    def __init__(self, job: Subject) -> None:
        self.job = job
        self.figures: dict[str, object] = {}
        self.longest_pause: float | None = None  # to ask for the next sample sooner

    def sample(self, thorough: bool) -> None:
        """Called up to 200 times a second, and `thorough` about twice a minute. It must never wait."""

    def finish(self, ending: Ending | None) -> None:
        """The job has ended. `ending` is None for a meter that is not its parent."""
        self.sample(thorough=True)

    def raise_to(self, field: str, value: float | None) -> None:
        known = self.figures.get(field)
        if value is not None and not (isinstance(known, (int, float)) and known > value):
            self.figures[field] = round(float(value), 3) if field.endswith("_seconds") else int(value)
