"""All the job's CPU time. Without a cgroup, that of processes which nobody waits for must be followed one by one."""

from __future__ import annotations

from ...system import procfs
from ..collector import Collector, Subject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending
    from ..sources.cgroup import Cgroup

_FLAG = "cpu_seconds_is_lower_bound"
_CLOSE_WATCH_SECONDS, _CLOSE_PAUSE = 120, 0.1


class Cpu(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._seen: dict[int, tuple[int, float, float]] = {}  # parent, all CPU, and the part that it reaped
        self._unreaped = 0.0  # of processes that have gone without the job's reaping them

    def sample(self, thorough: bool) -> None:
        gauge = self.job.gauge
        if gauge.cgroup:
            self._read_cgroup(gauge.cgroup)
        elif self.job.tree.root in self.job.tree.stats:  # once it is reaped, only `finish` can tell what it reaped
            self._follow(self._processes())

    def finish(self, ending: Ending | None) -> None:
        gauge = self.job.gauge
        if gauge.cgroup and self._read_cgroup(gauge.cgroup):
            # What a cgroup had counted before we came is taken off, and some of that may have been the job's.
            self.figures[_FLAG] = self.job.missed_start and bool(gauge.counters_before)
        if ending and "cpu_seconds" not in self.figures:
            total, root = ending.rusage.ru_utime + ending.rusage.ru_stime, self.job.tree.root
            _, before, reaped = self._seen.get(root, (0, 0.0, 0.0))
            # The kernel does not say how much of the rest was its children's, so it may all have been.
            self._follow({**self._processes(), root: (0, total, reaped + max(total - before, 0))})
            self.raise_to("cpu_seconds", self.job.cpu_seconds)
            # Any child may have left a daemon, which can live and end between two samples.
            self.figures[_FLAG] = ending.had_children or self.job.tree.ever_had_others or self.job.missed_start

    def _processes(self) -> dict[int, tuple[int, float, float]]:
        return {
            pid: (found.parent, found.cpu_seconds, found.reaped_cpu_seconds)
            for pid, found in self.job.tree.stats.items()
        }

    def _follow(self, now: dict[int, tuple[int, float, float]]) -> None:
        root = self.job.tree.root
        gone: dict[int, float] = {}  # by the nearest ancestor that lives, or is not the job's
        for pid in self._seen.keys() - now.keys():
            ancestor = pid
            for _ in self._seen:  # bounded, as reused numbers could make a ring
                if ancestor in now or ancestor not in self._seen:
                    break
                ancestor = self._seen[ancestor][0]
            gone[ancestor] = gone.get(ancestor, 0) + self._seen[pid][1]
        for ancestor, seconds in gone.items():
            if ancestor in now and (found := procfs.stat(ancestor)):  # it may have reaped since it was read
                now[ancestor] = found.parent, found.cpu_seconds, found.reaped_cpu_seconds
            reaped = now[ancestor][2] - self._seen[ancestor][2] if ancestor in now and ancestor in self._seen else 0
            self._unreaped += max(seconds - reaped, 0)
        # What a daemon spends after the last sample is lost, so stay close while that would be a large share.
        has_busy_daemon = any(
            pid != root and parent not in now and seconds > self._seen.get(pid, (0, 0, 0))[1]
            for pid, (parent, seconds, _) in now.items()
        )
        is_young = self.job.age() < _CLOSE_WATCH_SECONDS
        self.longest_pause = _CLOSE_PAUSE if has_busy_daemon and is_young else None
        self._seen = now
        self.job.cpu_seconds = max(
            self.job.cpu_seconds, self._unreaped + sum(seconds for _, seconds, _ in now.values())
        )

    def _read_cgroup(self, cgroup: Cgroup) -> bool:
        """Only a cgroup's figure is whole while the job runs. False once the starter has deleted it."""
        if (seconds := cgroup.cpu_seconds()) is None:
            return False
        self.job.cpu_seconds = max(seconds - self.job.gauge.counters_before.get("cpu_seconds", 0), 0)
        self.raise_to("cpu_seconds", self.job.cpu_seconds)
        self.figures[_FLAG] = True  # until the last reading
        return True


COLLECTOR = Cpu
