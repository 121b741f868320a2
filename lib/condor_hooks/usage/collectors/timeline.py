"""Memory and CPU over time. It comes after `cpu` in the table, and reads that collector's total."""

from __future__ import annotations

from ...record.timeline import Timeline
from ..collector import Collector, Subject


class TimelineCollector(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._timeline = Timeline()
        self._held_kb = self._peak_kb = 0
        self._cpu_seconds = 0.0

    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        held_before, self._held_kb = self._held_kb, gauge.rss_kb or 0
        peak = gauge.peak()
        peak_before, self._peak_kb = self._peak_kb, peak[0] if peak else 0
        cpu_before, self._cpu_seconds = self._cpu_seconds, max(self.job.cpu_seconds, self._cpu_seconds)
        # A new peak may be a spike that no sample saw. It belongs to the time since the last one.
        reached = max(self._held_kb, self._peak_kb if self._peak_kb > peak_before else 0)
        self._timeline.add(self.job.age(), min(held_before, self._held_kb), reached, self._cpu_seconds - cpu_before)
        if thorough and peak and not self.job.missed_start:
            self._timeline.memory_kb = [min(size, self._peak_kb) for size in self._timeline.memory_kb]  # if withdrawn
            self.figures["timeline"] = self._timeline.encode()


COLLECTOR = TimelineCollector
