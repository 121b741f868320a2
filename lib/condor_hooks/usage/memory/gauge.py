"""What the two ways to measure a job, by its cgroup and by its processes, have in common."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resource import struct_rusage

    from ..sources.cgroup import Cgroup, MemorySample


class CgroupIsShared(Exception):
    """Another job has joined the cgroup."""


class Ending:
    """What the job's parent learns when it ends."""

    def __init__(self, rusage: struct_rusage, inherited_kb: int, had_children: bool) -> None:
        self.rusage = rusage
        self.had_children = had_children
        # ru_maxrss starts at the size of the copy of ourselves that became the job.
        self.high_water = rusage.ru_maxrss if rusage.ru_maxrss > inherited_kb else 0
        self.at_most_kb = rusage.ru_maxrss  # for each process that was waited for, however small


class Gauge:
    """Figures that only ever take a value that was really read, so a late failure erases nothing."""

    steady_cpu_share = 0.0003  # of a core, for sampling a job that does not change

    def __init__(self) -> None:
        self.pids: list[int] = []
        self.rss_kb: int | None = None
        self.is_climbing = False  # the last sample raised the peak
        self.most_processes = 0
        self.helpers: set[int] = set()  # our own processes, which are not the job's
        self.cgroup: Cgroup | None = None
        self.latest: MemorySample | None = None  # of the cgroup
        self.counters_before: dict[str, float] = {}  # what the cgroup had counted that is not the job's
        self.swap_mark_before: int | None = None

    def sample(self, thorough: bool) -> bool:
        """Read the job once, and say whether it is steady. Slow-moving figures are read if `thorough`."""
        raise NotImplementedError

    def finish(self, ending: Ending | None) -> None:
        """Take the last reading. `ending` is None for a meter that is not the job's parent."""
        raise NotImplementedError

    def peak(self) -> tuple[int, str, bool, bool] | None:
        """The peak, its source, whether it is a lower bound, and whether it may include files."""
        raise NotImplementedError

    def _note_pids(self, pids: list[int]) -> None:
        self.pids = pids
        self.most_processes = max(self.most_processes, len(pids))
