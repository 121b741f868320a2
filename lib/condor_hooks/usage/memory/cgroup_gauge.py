"""Measures a job by its cgroup."""

from __future__ import annotations

import os

from ...system import procfs
from .gauge import CgroupIsShared, Ending, Gauge
from .peak import CgroupPeak, tolerance_kb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..sources.cgroup import Cgroup, MemorySample

_CLIMB_KB = 512
_FEW_PROCESSES = 4
_FRESH_CPU_SECONDS = 0.1  # what a new cgroup may have used beyond the ticks that its processes show


class CgroupGauge(Gauge):
    def __init__(
        self, cgroup: Cgroup, first: MemorySample, starter: int, from_inside: bool, is_new: bool = False
    ) -> None:
        """`from_inside`: this process is in the cgroup, and the job is about to start.

        `is_new`: the cgroup is known to have been made for this job.
        """
        super().__init__()
        self.cgroup = self._cgroup = cgroup
        self._starter = starter
        self._from_inside = from_inside
        self._mapped_files: dict[int, int] = {}  # the most seen in each process
        self._most_mapped_files = 0
        self._most_shared = 0
        self._reaped_faults = 0
        self._missed_something = False
        self.counters_before = {**cgroup.counters(), "cpu_seconds": cgroup.cpu_seconds() or 0}
        if from_inside:
            self.helpers.add(os.getpid())
        self.swap_mark_before = cgroup.swap_kb()[1]
        self._note_pids(self._list_pids())
        stats = (procfs.stat(pid) for pid in self.pids)
        own_cpu = sum(found.cpu_seconds for found in stats if found)
        is_reused = not is_new and self.counters_before.get("cpu_seconds", 0) > own_cpu + _FRESH_CPU_SECONDS
        self._left_in_tmpfs = first.shared if from_inside or is_reused else 0
        if not from_inside and not is_reused:
            self.counters_before = {}
        self._own_kb = self._read_own_kb()
        self._last = self._jobs_part(first)
        self._peak = CgroupPeak(self._last, before_job=from_inside)

    def sample(self, thorough: bool) -> bool:
        now = self._cgroup.memory()
        if now is None:
            self._missed_something = True
            return True
        if thorough or len(self.helpers) > 1:
            self._own_kb = self._read_own_kb()
        last, self._last = self._last, self._jobs_part(now)
        self.latest, self.rss_kb = now, now.held
        self._most_shared = max(self._most_shared, now.shared)
        peak_before = self._peak.kb
        in_doubt = self._peak.add(now)
        self.is_climbing = now.held > peak_before + _CLIMB_KB
        change_kb = abs(now.held - last.held) + abs(now.other - last.other)
        is_steady = not in_doubt and change_kb <= tolerance_kb(now.held) // 5
        pids_before = self.pids
        if thorough or in_doubt or not (is_steady or self.is_climbing):
            self._note_pids(self._list_pids())
        # A small job's mapped files are noted in good time, to be taken off its ru_maxrss at the end.
        if in_doubt or (thorough and len(self.pids) <= _FEW_PROCESSES):
            self._read_process_marks(pids_before)
        elif now.faulted > last.faulted and not self.is_climbing and len(self.pids) <= _FEW_PROCESSES:
            self._note_mapped_files()  # or the last pages of a mapped file would later pass for a small spike
        return is_steady

    def finish(self, ending: Ending | None) -> None:
        self.sample(thorough=True)
        if ending:
            self._peak.add_process_high_water(ending.high_water - self._most_mapped_files)
            if ending.high_water and not ending.had_children and self.most_processes <= 1:
                self._peak.limit_ceiling(ending.high_water + self._most_shared)

    def peak(self) -> tuple[int, str, bool, bool] | None:
        peak = self._peak
        if peak.kb <= 0:
            return None
        return peak.kb, self._cgroup.source, peak.is_lower_bound or self._missed_something, peak.may_include_files

    def _read_own_kb(self) -> int:
        return sum(own.held for pid in self.helpers if (own := procfs.memory(pid))) if self._from_inside else 0

    def _jobs_part(self, sample: MemorySample) -> MemorySample:
        """Count our own memory, and what an earlier job left in tmpfs, as not the job's."""
        self._left_in_tmpfs = min(self._left_in_tmpfs, sample.shared)
        foreign = min(self._own_kb + self._left_in_tmpfs, sample.held)
        sample.held -= foreign
        sample.other += foreign
        return sample

    def _list_pids(self) -> list[int]:
        pids = [pid for pid in self._cgroup.pids() if pid not in self.helpers]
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

    def _note_mapped_files(self) -> dict[int, procfs.Memory]:
        processes = {pid: memory for pid in self.pids if (memory := procfs.memory(pid))}
        self._mapped_files = {
            pid: max(memory.files, self._mapped_files.get(pid, 0)) for pid, memory in processes.items()
        }
        self._most_mapped_files = max([self._most_mapped_files, *self._mapped_files.values()])
        return processes

    def _read_process_marks(self, pids_before: list[int]) -> None:
        processes = self._note_mapped_files()
        marks = [memory.high_water - self._mapped_files[pid] for pid, memory in processes.items()]
        # A child that has ended has no mark, and is in its parent's count only once reaped. So look for it first.
        children = (child for pid in processes for child in procfs.listed_children(pid))
        has_every_mark = processes.keys() >= {*pids_before, *self.pids} and all(pid in processes for pid in children)
        reaped_before = self._reaped_faults
        self._reaped_faults = sum(found.reaped_faults for pid in processes if (found := procfs.stat(pid)))
        if processes and has_every_mark and self._reaped_faults == reaped_before:
            self._peak.limit_last_claim(sum(marks) + self._most_shared)
        self._peak.add_process_high_water(max(marks, default=0))
