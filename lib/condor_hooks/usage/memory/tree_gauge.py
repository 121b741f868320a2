"""Measures a job by its processes, where it has no cgroup of its own."""

from __future__ import annotations

from ...system import procfs
from ..sources.tree import ProcessTree, held_together_kb
from .gauge import Ending, Gauge
from .peak import tolerance_kb


class TreeGauge(Gauge):
    steady_cpu_share = 0.0007  # more than with a cgroup, which remembers a spike between two samples

    def __init__(self, tree: ProcessTree) -> None:
        super().__init__()
        self._tree = tree
        self._sampled = 0
        self._total = 0  # of the processes' sizes, when shared pages were last divided
        self._high_water = 0
        self._source = "process-tree"
        self._is_exact = False

    def sample(self, thorough: bool) -> bool:
        processes = {pid: memory for pid in self._tree.refresh() if (memory := procfs.memory(pid))}
        is_steady = processes.keys() == set(self.pids)
        self._note_pids(list(processes))
        if processes:
            self._high_water = max(self._high_water, *(memory.high_water for memory in processes.values()))
            # Dividing shared pages walks the page tables, so it waits for a possible new peak, or a real change.
            total = sum(memory.held for memory in processes.values())
            is_new = total != self._total and (total > self._sampled or abs(total - self._total) > self._total // 20)
            is_steady &= not is_new
            if thorough or is_new:
                self._total = total
                self.rss_kb = held_together_kb(processes)
                self._sampled = max(self._sampled, self.rss_kb)
        return is_steady

    def finish(self, ending: Ending | None) -> None:
        self.sample(thorough=False)
        if ending:
            self._is_exact = bool(ending.high_water) and not (ending.had_children or self._tree.ever_had_others)
            if ending.high_water >= max(self._high_water, self._sampled, 1) or self._is_exact:
                self._source = "rusage"
            self._high_water = max(self._high_water, ending.high_water)

    def peak(self) -> tuple[int, str, bool, bool] | None:
        size = max(self._sampled, self._high_water)
        may_include_files = size > self._sampled + tolerance_kb(self._sampled)
        return (size, self._source, not self._is_exact, may_include_files) if size else None
