"""The job's processes and their memory, as the gauge finds them."""

from __future__ import annotations

from ..collector import Collector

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
        self.finish(None)

    def finish(self, ending: Ending | None) -> None:
        """The PIDs and the RSS stay as they were while the job ran."""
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
