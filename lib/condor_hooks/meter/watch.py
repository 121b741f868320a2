"""The loop that both routes run while the job does: sample, post, and now and then publish."""

from __future__ import annotations

import time

from ..record.runs import add_earlier_part, figure, mark_lower_bound
from . import board

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..record.runs import Record
    from ..usage.memory.gauge import Ending
    from ..usage.meter import Meter
    from .publisher import Publisher

ANNOUNCE_AFTER = 0.5  # a job that is over sooner costs the schedd nothing
FIRST_FIGURES_AFTER = 5.0  # in time for the starter's update at 8 s
FIGURES_EVERY = 60.0
_ALARMS = (0.9, 0.7)  # shares of the slot's memory. If the kernel kills the job, our last words are lost with it
MAX_PIDS = 64  # a delayed update holds 993 bytes


class Watch:
    def __init__(self, meter: Meter, base: Record, publisher: Publisher | None, earlier: Record | None = None) -> None:
        """`base` holds what does not change, and `earlier` the figures from before a restart."""
        self._meter = meter
        self._base = base
        self._publisher = publisher
        self._earlier = earlier
        self._started = time.monotonic()
        self._posted: Record = {}
        self.is_partial = False  # the job has processes or a past that the meter cannot see
        self.seconds_before = 0.0  # for which the job had run when the meter came

    def follow(self, has_ended: Callable[[float], bool]) -> None:
        """Watch until `has_ended(timeout)`, which waits for that, is true."""
        publisher = self._publisher
        is_announced = False
        due = self._started + (0 if publisher and publisher.shows_earlier_run else ANNOUNCE_AFTER)
        alarms = [
            share * 1024 * figure(self._base, "slot_memory_mb") for share in _ALARMS if "slot_memory_mb" in self._base
        ]
        while True:
            is_due = time.monotonic() >= due
            self._meter.sample(thorough=is_due)
            figures = self._meter.figures()
            if (news := {**figures, "cpu_seconds": None}) != self._posted or is_due:  # CPU alone is no news
                self._posted = news
                board.post(self.record())
            if publisher and alarms and figure(figures, "peak_rss_kb") >= alarms[-1]:
                alarms = [size for size in alarms if size > figure(figures, "peak_rss_kb")]
                self._meter.sample(thorough=True)
                publisher.log(self._so_far())
                publisher.update(self._so_far())
            if is_due and is_announced:
                if publisher:
                    publisher.update(self._so_far())
                due = time.monotonic() + FIGURES_EVERY
            elif is_due:
                if publisher:
                    publisher.announce(self.record())
                is_announced, due = True, self._started + FIRST_FIGURES_AFTER
            if has_ended(max(min(self._meter.pause(), due - time.monotonic()), 0)):
                return

    def finish(self, ending: Ending | None = None) -> Record:
        self._meter.finish(ending)
        return self.record()

    def _so_far(self) -> Record:
        record = self.record()
        mark_lower_bound(record)
        return record

    def record(self) -> Record:
        wall_seconds = round(self.seconds_before + time.monotonic() - self._started, 3)
        record = {**self._base, **self._meter.figures(), "wall_seconds": wall_seconds}
        pids = record.pop("pids", None)
        if isinstance(pids, list) and "pid" in record:  # in a PID namespace the numbers mean nothing outside
            record["processes"], record["pids"] = len(pids), pids[:MAX_PIDS]
        if self._earlier:
            add_earlier_part(record, self._earlier)
        if self.is_partial:
            mark_lower_bound(record)
        return record
