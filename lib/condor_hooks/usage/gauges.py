"""The two ways to measure a job: by its cgroup, or by its processes."""

from __future__ import annotations

import os

from . import procfs
from .peak import CgroupPeak, tolerance_kb
from .tree import ProcessTree, held_together_kb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resource import struct_rusage

    from .cgroup import Cgroup, MemorySample

_CLIMB_KB = 512
_FEW_PROCESSES = 4
_FRESH_CPU_SECONDS = 0.1  # what a new cgroup may have used beyond the ticks that its processes show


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


class TreeGauge(Gauge):
    def __init__(self, tree: ProcessTree) -> None:
        super().__init__()
        self._tree = tree
        self._sampled = 0
        self._high_water = 0
        self._source = "process-tree"
        self._is_exact = False

    def sample(self, thorough: bool) -> bool:
        processes = {pid: memory for pid in self._tree.refresh() if (memory := procfs.memory(pid))}
        self._note_pids(list(processes))
        if processes:
            self._high_water = max(self._high_water, *(memory.high_water for memory in processes.values()))
            # Dividing shared pages walks the page tables, so it waits for a possible new peak.
            if thorough or sum(memory.held for memory in processes.values()) > self._sampled:
                self.rss_kb = held_together_kb(processes)
                self._sampled = max(self._sampled, self.rss_kb)
        return False

    def finish(self, ending: Ending | None) -> None:
        self.sample(thorough=False)
        if ending:
            self.totals.update(ending.totals())
            self._is_exact = bool(ending.high_water) and not (ending.had_children or self._tree.ever_had_others)
            if ending.high_water >= max(self._high_water, self._sampled, 1) or self._is_exact:
                self._source = "rusage"
            self._high_water = max(self._high_water, ending.high_water)

    def peak(self) -> tuple[int, str, bool, bool] | None:
        size = max(self._sampled, self._high_water)
        may_include_files = size > self._sampled + tolerance_kb(self._sampled)
        return (size, self._source, not self._is_exact, may_include_files) if size else None


class CgroupIsShared(Exception):
    """Another job has joined the cgroup."""


class CgroupGauge(Gauge):
    def __init__(self, cgroup: Cgroup, first: MemorySample, starter: int, from_inside: bool) -> None:
        """`from_inside`: this process is in the cgroup, and the job is about to start."""
        super().__init__()
        self._cgroup = cgroup
        self._starter = starter
        self._from_inside = from_inside
        self._mapped_files: dict[int, int] = {}  # the most seen in each process
        self._most_mapped_files = 0
        self._most_shared = 0
        self._reaped_faults = 0
        self._missed_something = False
        self._counters_before = cgroup.counters()
        self._swap_mark_before = cgroup.swap_kb()[1]
        self._note_pids(self._list_pids())
        stats = (procfs.stat(pid) for pid in self.pids)
        own_cpu = sum(found.cpu_seconds for found in stats if found)
        is_reused = self._counters_before.get("cpu_seconds", 0) > own_cpu + _FRESH_CPU_SECONDS
        self._left_in_tmpfs = first.shared if from_inside or is_reused else 0
        if not from_inside and not is_reused:
            self._counters_before = {}
        self._own_kb = self._read_own_kb()
        self._last = self._jobs_part(first)
        self._peak = CgroupPeak(self._last, before_job=from_inside)

    def sample(self, thorough: bool) -> bool:
        now = self._cgroup.memory()
        if now is None:
            self._missed_something = True
            return True
        if thorough:
            self._own_kb = self._read_own_kb()
        last, self._last = self._last, self._jobs_part(now)
        self.rss_kb = now.held
        self._most_shared = max(self._most_shared, now.shared)
        peak_before = self._peak.kb
        in_doubt = self._peak.add(now)
        self.is_climbing = now.held > peak_before + _CLIMB_KB
        is_steady = not in_doubt and abs(now.held - last.held) <= tolerance_kb(now.held) // 5
        if thorough:
            self._read_totals()
        pids_before = self.pids
        if thorough or in_doubt or not (is_steady or self.is_climbing):
            self._note_pids(self._list_pids())
        # A small job's mapped files are noted in good time, to be taken off its ru_maxrss at the end.
        if in_doubt or (thorough and len(self.pids) <= _FEW_PROCESSES):
            self._read_process_marks(pids_before)
        return is_steady

    def finish(self, ending: Ending | None) -> None:
        self.sample(thorough=True)
        if ending:
            self._peak.add_process_high_water(ending.high_water - self._most_mapped_files)
            if ending.high_water and not ending.had_children and self.totals.get("peak_processes", 1) == 1:
                self._peak.limit_ceiling(ending.high_water + self._most_shared)
            self.totals = {**ending.totals(), **self.totals}

    def peak(self) -> tuple[int, str, bool, bool] | None:
        peak = self._peak
        if peak.kb <= 0:
            return None
        return peak.kb, self._cgroup.source, peak.is_lower_bound or self._missed_something, peak.may_include_files

    def _read_own_kb(self) -> int:
        own = procfs.memory(os.getpid()) if self._from_inside else None
        return own.held if own else 0

    def _jobs_part(self, sample: MemorySample) -> MemorySample:
        """Count our own memory, and what an earlier job left in tmpfs, as not the job's."""
        self._left_in_tmpfs = min(self._left_in_tmpfs, sample.shared)
        foreign = min(self._own_kb + self._left_in_tmpfs, sample.held)
        sample.held -= foreign
        sample.other += foreign
        return sample

    def _list_pids(self) -> list[int]:
        pids = [pid for pid in self._cgroup.pids() if pid != os.getpid() or not self._from_inside]
        members = set(pids)
        for pid in set(self.pids) - members:
            if (found := procfs.stat(pid)) and not found.is_exiting:  # it has moved to a cgroup that we do not read
                self._missed_something = True
        for pid in members.difference(self.pids):
            found = procfs.stat(pid)
            if found and found.parent not in members and found.parent != self._starter:
                parent = procfs.stat(found.parent)
                if parent and parent.command == procfs.STARTER:
                    raise CgroupIsShared(self._cgroup.folder)
        return pids

    def _read_totals(self) -> None:
        for name, value in self._cgroup.counters().items():
            self._raise_total(name, value - self._counters_before.get(name, 0))
        swap, swap_mark = self._cgroup.swap_kb()
        self._raise_total("peak_swap_kb", swap if swap_mark == self._swap_mark_before else swap_mark)

    def _read_process_marks(self, pids_before: list[int]) -> None:
        processes = {pid: memory for pid in self.pids if (memory := procfs.memory(pid))}
        self._mapped_files = {
            pid: max(memory.files, self._mapped_files.get(pid, 0)) for pid, memory in processes.items()
        }
        self._most_mapped_files = max([self._most_mapped_files, *self._mapped_files.values()])
        marks = [memory.high_water - self._mapped_files[pid] for pid, memory in processes.items()]
        reaped_before = self._reaped_faults
        self._reaped_faults = sum(found.reaped_faults for pid in processes if (found := procfs.stat(pid)))
        if processes and processes.keys() >= set(pids_before) and self._reaped_faults == reaped_before:
            self._peak.limit_last_claim(sum(marks) + self._most_shared)
        self._peak.add_process_high_water(max(marks, default=0))
