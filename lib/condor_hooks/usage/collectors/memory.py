"""The job's processes and their memory, as the gauge finds them."""

from __future__ import annotations

import os
import time

from ..collector import Collector
from ..memory.peak import tolerance_kb
from ..sources import tmpfs
from ..sources.writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending


class Memory(Collector):
    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if gauge.pids:
            self.figures["pids"] = sorted(gauge.pids)
        if gauge.rss_kb:
            self.figures["rss_kb"] = gauge.rss_kb
        self._note_peak()

    def finish(self, ending: Ending | None) -> None:
        """The PIDs and the RSS stay as they were while the job ran."""
        self._note_peak()
        if self.figures.get("peak_rss_is_lower_bound") is False and self._may_have_filled_a_tmpfs():
            self.figures["peak_rss_is_lower_bound"] = True

    def _may_have_filled_a_tmpfs(self) -> bool:
        """Only a cgroup counts a tmpfs file that is not mapped."""
        gauge = self.job.gauge
        if gauge.cgroup or Writes.of_job(gauge.pids).elsewhere_kb <= tolerance_kb((gauge.peak() or (0,))[0]):
            return False
        scratch = os.fsdecode(self.job.environment.get(b"_CONDOR_SCRATCH_DIR", b"."))
        since = time.time() - self.job.age()
        return tmpfs.may_have_been_used(["/dev/shm", "/tmp", "/var/tmp", scratch], since)

    def _note_peak(self) -> None:
        gauge = self.job.gauge
        self.raise_to("peak_processes", gauge.most_processes or None)
        if peak := gauge.peak():
            size, source, is_lower_bound, may_include_files = peak
            self.figures.update(
                peak_rss_kb=size,
                peak_rss_source=source,
                peak_rss_is_lower_bound=is_lower_bound or self.job.missed_start,
                peak_rss_may_include_files=may_include_files,
            )


COLLECTOR = Memory
