"""What the two ways to measure a job, by its cgroup and by its processes, have in common."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resource import struct_rusage


class Ending:
    """What the job's parent learns when it ends."""

    def __init__(self, rusage: struct_rusage, inherited_kb: int, had_children: bool) -> None:
        self.rusage = rusage
        self.had_children = had_children
        # ru_maxrss starts at the size of the copy of ourselves that became the job.
        self.high_water = rusage.ru_maxrss if rusage.ru_maxrss > inherited_kb else 0

    def totals(self) -> dict[str, float]:
        return {
            "cpu_seconds": self.rusage.ru_utime + self.rusage.ru_stime,
            "read_kb": self.rusage.ru_inblock // 2,
            "written_kb": self.rusage.ru_oublock // 2,
        }


class Gauge:
    """Figures that only ever take a value that was really read, so a late failure erases nothing."""

    def __init__(self) -> None:
        self.pids: list[int] = []
        self.rss_kb: int | None = None
        self.is_climbing = False  # the last sample raised the peak
        self.totals: dict[str, float] = {}

    def sample(self, thorough: bool) -> bool:
        """Read the job once, and say whether it is steady. Slow-moving figures are read if `thorough`."""
        raise NotImplementedError

    def finish(self, ending: Ending | None) -> None:
        """Take the last reading. `ending` is None for a meter that is not the job's parent."""
        raise NotImplementedError

    def peak(self) -> tuple[int, str, bool, bool] | None:
        """The peak, its source, whether it is a lower bound, and whether it may include files."""
        raise NotImplementedError

    def _raise_total(self, name: str, value: float | None) -> None:
        if value is not None:
            self.totals[name] = max(value, self.totals.get(name, 0))

    def _note_pids(self, pids: list[int]) -> None:
        self.pids = pids
        if pids:
            self._raise_total("peak_processes", len(pids))
