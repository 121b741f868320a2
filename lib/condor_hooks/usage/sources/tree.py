"""Which processes belong to a job, and how much memory they hold together."""

from __future__ import annotations

import os

from ...system import procfs


class ProcessTree:
    """A process and all that it starts, daemons included.

    An orphan is known by its session or, if it has left that too, by `marker`: a variable of the
    environment, as (name, value), that only this job has. Becoming the orphans' parent would be
    surer, but a job could tell. Outside a job there is neither, so `run` does that, and says so by `adopts`.
    """

    def __init__(self, root: int, marker: tuple[bytes, bytes] | None = None, adopts: bool = False) -> None:
        self.root = root
        self.ever_had_others = False
        self._marker = marker
        self._adopts = adopts
        root_stat = procfs.stat(root)
        self._started = root_stat.started if root_stat else 0
        self._root_parent = root_stat.parent if root_stat else 0
        self._members = {root: self._started}  # with start times, as PIDs are reused
        self._strangers: set[int] = set()
        self._scanned_at = b""
        self.stats: dict[int, procfs.Stat] = {}  # at the last refresh, zombies too

    def refresh(self) -> dict[int, procfs.Stat]:
        """The job's living processes."""
        stats = {pid: found for pid in self._members if (found := procfs.stat(pid))}
        stats = {pid: found for pid, found in stats.items() if found.started == self._members[pid]}
        last_pid = procfs.last_pid()
        if last_pid != self._scanned_at or not last_pid:
            self._scanned_at = last_pid
            self._adopt_newcomers(stats)
        self._members = {pid: found.started for pid, found in stats.items()}
        self.stats = stats
        self.ever_had_others |= any(pid != self.root or found.reaped_faults > 0 for pid, found in stats.items())
        return {pid: found for pid, found in stats.items() if not found.is_zombie}

    def leave_out(self, pid: int) -> None:
        self._strangers.add(pid)

    def _adopt_newcomers(self, members: dict[int, procfs.Stat]) -> None:
        everyone = set(procfs.all_pids())
        self._strangers &= everyone
        newcomers = {pid: found for pid in everyone - self._strangers - members.keys() if (found := procfs.stat(pid))}
        for pid in sorted(newcomers, key=lambda pid: (newcomers[pid].started, pid)):  # parents first
            found = newcomers[pid]
            if found.started >= self._started and (
                found.parent in members or found.session == self.root or self._is_our_orphan(pid, found)
            ):
                members[pid] = found
            else:
                self._strangers.add(pid)

    def _is_our_orphan(self, pid: int, found: procfs.Stat) -> bool:
        if self._adopts and found.parent == self._root_parent:
            return True
        if not self._marker or pid == os.getpid() or found.parent == self._root_parent:
            return False
        parent = procfs.stat(found.parent)
        if parent and (parent.command == procfs.STARTER or (parent.started >= self._started and found.parent != 1)):
            return False  # a hook, an ssh session or a child of theirs: they have the marker too
        return procfs.environment(pid).get(self._marker[0]) == self._marker[1]


def held_together_kb(processes: dict[int, procfs.Memory]) -> int:
    """What the processes hold, with shared pages counted once. A race makes it too low, never too high."""
    if len(processes) == 1:
        return next(iter(processes.values())).held
    shares = {
        pid: procfs.proportional_kb(pid, memory.files) or 0
        for pid, memory in processes.items()
        if not _borrows_parents_memory(memory, processes)
    }
    # If a process let go of shared pages after it was read, those read later took over its share.
    total = 0
    for pid, share in shares.items():
        now = procfs.memory(pid)
        total += max(share - max(processes[pid].held - now.held, 0), 0) if now else 0
    return max(total, max((memory.held for memory in processes.values()), default=0))


def _borrows_parents_memory(memory: procfs.Memory, processes: dict[int, procfs.Memory]) -> bool:
    """Between vfork and exec a child shows all of its parent's memory as its own."""
    parent = processes.get(memory.parent or 0)
    return parent is not None and (parent.files, parent.high_water) == (memory.files, memory.high_water)
