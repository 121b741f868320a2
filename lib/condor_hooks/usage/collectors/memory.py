"""The job's processes and their memory, as the gauge finds them."""

from __future__ import annotations

import time

from ..collector import Collector, Subject
from ..memory.peak import tolerance_kb
from ..sources import tmpfs
from ..sources.writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.brief_files import BriefFiles
    from ..memory.gauge import Ending


class Memory(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._brief_files: BriefFiles | None = None
        if job.gauge.cgroup:
            from ..memory import brief_files  # every job pays for each import

            self._brief_files = brief_files.BriefFiles(tmpfs.folders_of(job.environment), job.pids_now)

    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if gauge.pids:
            self.figures["pids"] = sorted(gauge.pids)
        if gauge.rss_kb:
            self.figures["rss_kb"] = gauge.rss_kb
        self._note_peak(thorough)

    def finish(self, ending: Ending | None) -> None:
        """The PIDs and the RSS stay as they were while the job ran."""
        self._note_peak(thorough=True)
        if ending and ending.at_most_kb and "peak_rss_kb" not in self.figures:
            # It ended unseen, and was smaller than the copy of us that it began as. A request needs no more than that.
            self.figures.update(
                peak_rss_kb=ending.at_most_kb, peak_rss_source="rusage", peak_rss_may_include_files=True
            )
            self.figures["peak_rss_is_lower_bound"] = ending.had_children or self.job.tree.ever_had_others
        if self.figures.get("peak_rss_is_lower_bound") is False and self._may_have_filled_a_tmpfs():
            self.figures["peak_rss_is_lower_bound"] = True

    def _may_have_filled_a_tmpfs(self) -> bool:
        peak_kb = (self.job.gauge.peak() or (0,))[0]
        if self._brief_files:
            return self._brief_files.ceiling_kb > peak_kb + tolerance_kb(peak_kb)
        # Without a cgroup, a file that is not mapped is never counted, however long it stays.
        if Writes.of_job(self.job.gauge.pids).elsewhere_kb <= tolerance_kb(peak_kb):
            return False
        folders, started_at = tmpfs.folders_of(self.job.environment), time.time() - self.job.age()
        return max(tmpfs.changed_at(folders), default=0) >= started_at * 1e9 or tmpfs.hold_something(folders)

    def _note_peak(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if self._brief_files and gauge.latest:
            self._brief_files.add(gauge.latest, thorough)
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
