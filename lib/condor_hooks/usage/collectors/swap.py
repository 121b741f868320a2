"""The cgroup's swap."""

from __future__ import annotations

from ..collector import Collector


class Swap(Collector):
    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if thorough and gauge.cgroup:
            now, mark = gauge.cgroup.swap_kb()
            # A mark that has not moved may be an earlier job's.
            self.raise_to("peak_swap_kb", now if mark == gauge.swap_mark_before else mark)


COLLECTOR = Swap
