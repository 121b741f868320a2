"""What the kernel adds up for a cgroup, or else reports to the job's parent."""

from __future__ import annotations

from ..collector import Collector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending


class Counters(Collector):
    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if thorough and gauge.cgroup:
            for field, value in gauge.cgroup.counters().items():
                self.raise_to(field, max(value - gauge.counters_before.get(field, 0), 0))

    def finish(self, ending: Ending | None) -> None:
        self.sample(thorough=True)
        if ending:
            rusage = ending.rusage
            self.figures.setdefault("read_kb", rusage.ru_inblock // 2)
            self.figures.setdefault("written_kb", rusage.ru_oublock // 2)


COLLECTOR = Counters
