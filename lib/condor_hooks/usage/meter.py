"""The meter that both routes share: it picks a gauge, paces the samples and gives the figures."""

from __future__ import annotations

import os
import time

from ..record.figures import FIGURES
from .collector import Collector, Subject
from .memory.gauge import CgroupIsShared, Ending, Gauge
from .sources.locate import open_cgroup
from .sources.tree import ProcessTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CLIMBING_PAUSE, SHORTEST_PAUSE, USUAL_PAUSE, LONGEST_PAUSE = 0.005, 0.02, 1.0, 30.0
BUSY_CPU_SHARE = 0.004
_CLOSE_CPU_SHARE = 0.02  # while a collector asks for a close watch, which it does not do for long
_SETTLING_SECONDS = 10.0
_MOST_SAVED_CPU = 0.005  # pays for a thorough sample without a longer pause
_MOST_OWED_SECONDS = 2 * LONGEST_PAUSE
_THOROUGH_EVERY_SAMPLES = 30


def gauge_for_own_cgroup() -> Gauge | None:
    """For a wrapper that is about to start the job: measure its cgroup, if nothing else is in it."""
    return _cgroup_gauge(os.getpid(), os.getppid(), None)


def _cgroup_gauge(pid: int, starter: int, tree: ProcessTree | None, is_new: bool = False) -> Gauge | None:
    cgroup = open_cgroup(pid, starter)
    if cgroup is None:
        return None
    from .memory.cgroup_gauge import CgroupGauge  # every job pays for each import, and needs only one gauge

    # A process that ends between the listings is in the first, and one that starts is in the last.
    before = set(cgroup.pids())
    ours = tree.refresh().keys() if tree else {pid}
    strangers = (before - ours).intersection(cgroup.pids())
    first = cgroup.memory()
    if first is None or strangers or pid not in before:
        cgroup.close()
        return None
    return CgroupGauge(cgroup, first, starter, from_inside=tree is None, is_new=is_new)


def _tree_gauge(tree: ProcessTree) -> Gauge:
    from .memory.tree_gauge import TreeGauge

    return TreeGauge(tree)


class Meter:
    def __init__(
        self,
        tree: ProcessTree,
        gauge: Gauge | None = None,
        missed_start: bool = False,
        environment: dict[bytes, bytes] | None = None,
    ) -> None:
        self.failures: list[Exception] = []  # of collectors, which were then dropped with their figures
        self._use(Subject(gauge or _tree_gauge(tree), tree, missed_start, environment or {}))
        self._started = time.monotonic()
        self._cpu_seen = time.thread_time()
        self._paced_at = self._started
        self._cpu_share = BUSY_CPU_SHARE
        self._cpu_owed = 0.0  # spent beyond the budget; below 0 it is saved up
        self._pause = SHORTEST_PAUSE
        self._samples = 0
        self._is_steady = False

    @classmethod
    def for_running_job(
        cls, tree: ProcessTree, starter: int, missed_start: bool, environment: dict[bytes, bytes] | None = None
    ) -> Meter:
        return cls(tree, _cgroup_gauge(tree.root, starter, tree), missed_start, environment)

    @classmethod
    def for_container(cls, tree: ProcessTree, starter: int) -> Meter | None:
        """Only the container's own cgroup will do: another user's processes cannot be measured one by one."""
        gauge = _cgroup_gauge(tree.root, starter, tree, is_new=True)
        return cls(tree, gauge) if gauge else None

    def sample(self, thorough: bool = False) -> None:
        thorough = thorough or self._samples % _THOROUGH_EVERY_SAMPLES == 0
        self._samples += 1
        try:
            self._is_steady = self._job.gauge.sample(thorough)
        except CgroupIsShared:
            self._fall_back()
            self._job.gauge.sample(thorough)
        self._collect(lambda collector: collector.sample(thorough))

    def pause(self) -> float:
        """Seconds until the next sample: short while the job is young, and never more than the CPU budget allows."""
        # At most twice the last: one quiet sample may only mean that the job was not on a core.
        self._pause = min(self._wanted_pause(), 2 * self._pause)
        return self._pause

    def _wanted_pause(self) -> float:
        age = time.monotonic() - self._started
        has_settled = self._is_steady and age > _SETTLING_SECONDS
        spent = self._settle_budget(self._job.gauge.steady_cpu_share if has_settled else BUSY_CPU_SHARE)
        if self._job.gauge.is_climbing:
            # Stay with it to the top: if the job ends there, the starter may delete the cgroup before we wake.
            # That costs a job at most two samples for each MiB of its peak.
            self._cpu_owed = 0.0
            return CLIMBING_PAUSE
        if asked := [collector.longest_pause for collector in self._collectors if collector.longest_pause]:
            self._cpu_owed = 0.0
            return min(max(min(asked), spent / _CLOSE_CPU_SHARE), LONGEST_PAUSE)
        by_age = min(max(age / _SETTLING_SECONDS, SHORTEST_PAUSE), USUAL_PAUSE)
        by_budget = min(self._cpu_owed / self._cpu_share, max(age / 2, SHORTEST_PAUSE), LONGEST_PAUSE)
        return max(by_age, by_budget)

    def _settle_budget(self, next_share: float) -> float:
        """Charge and return the CPU used since the last call. A debt outlives a short pause, so the mean holds."""
        now, cpu = time.monotonic(), time.thread_time()
        spent = max(cpu - self._cpu_seen, 0)
        owed = self._cpu_owed + spent - (now - self._paced_at) * self._cpu_share
        self._cpu_owed = min(max(owed, -_MOST_SAVED_CPU), _MOST_OWED_SECONDS * next_share)
        self._paced_at, self._cpu_seen, self._cpu_share = now, cpu, next_share
        return spent

    def finish(self, ending: Ending | None = None) -> None:
        try:
            self._job.gauge.finish(ending)
        except CgroupIsShared:
            self._fall_back()
            self._job.gauge.finish(ending)
        self._collect(lambda collector: collector.finish(ending))

    def figures(self) -> dict[str, object]:
        """What is known, by its name in the record."""
        return {field: value for collector in self._collectors for field, value in collector.figures.items()}

    def _collect(self, step: Callable[[Collector], None]) -> None:
        for collector in self._collectors[:]:
            try:
                step(collector)
            except Exception as error:  # one resource's fault must not cost the others' figures
                self.failures.append(error)
                self._collectors.remove(collector)

    def _use(self, job: Subject) -> None:
        self._job = job
        self._collectors: list[Collector] = []
        # Loaded only now, when the job already runs and need not wait for them.
        for name in dict.fromkeys(row.collector for row in FIGURES if row.collector):
            try:
                module = __import__(f"{__package__}.collectors.{name}", fromlist=["COLLECTOR"])
                self._collectors.append(module.COLLECTOR(job))
            except Exception as error:
                self.failures.append(error)

    def _fall_back(self) -> None:
        """Drop all that the cgroup said: some of it may be the other job's."""
        self._collect(lambda collector: collector.finish(None))
        self._use(Subject(_tree_gauge(self._job.tree), self._job.tree, True, self._job.environment))
