"""What the two versions of cgroups have in common."""

from __future__ import annotations

import os

from ...system import procfs


class MemorySample:
    """A cgroup's memory at one moment."""

    def __init__(self, held: int, shared: int, other: int, peak: int | None, faulted: int, cached: int = 0) -> None:
        self.held = held  # anonymous and shared memory: what we call RSS
        self.shared = shared  # the part of `held` in tmpfs and shared mappings
        self.other = other  # page cache and kernel memory
        self.peak = peak  # the kernel's high-water mark of held + other
        self.faulted = faulted  # at least as much as page faults have ever brought in
        self.cached = cached  # grows by no more than what enters the page cache or tmpfs


class Cgroup:
    """A job's cgroup. The memory files stay open, to be read in the instant before it is deleted."""

    source: str

    def __init__(self, folder: str, stat_file: str, peak_file: str) -> None:
        self.folder = folder
        self._stat = os.open(f"{folder}/{stat_file}", os.O_RDONLY)
        try:
            self._peak: int | None = os.open(f"{folder}/{peak_file}", os.O_RDONLY)
        except OSError:  # cgroup v2 before Linux 5.19
            self._peak = None

    def close(self) -> None:
        os.close(self._stat)
        if self._peak is not None:
            os.close(self._peak)

    def memory(self) -> MemorySample | None:
        """None once the cgroup is gone."""
        try:
            # The peak comes first: cache that grows between the two reads then lowers the estimate.
            peak = None if self._peak is None else int(os.pread(self._peak, 32, 0)) // 1024
            return self._parse_memory(os.pread(self._stat, 1 << 13, 0), peak)
        except (OSError, ValueError):
            return None

    def pids(self) -> list[int]:
        """The processes in the cgroup and in those below it."""
        pids: list[int] = []
        folders = [self.folder]
        while folders:
            folder = folders.pop()
            pids += map(int, procfs.read(f"{folder}/cgroup.procs").split())
            try:
                if os.stat(folder).st_nlink != 2:  # 2 means no sub-folders, which spares the listing
                    folders += (entry.path for entry in os.scandir(folder) if entry.is_dir())
            except OSError:
                continue
        return pids

    def counters(self) -> dict[str, float]:
        """Totals since the cgroup was made, by their name in the record. What cannot be read is left out."""
        raise NotImplementedError

    def cpu_seconds(self) -> float | None:
        raise NotImplementedError

    def swap_kb(self) -> tuple[int | None, int | None]:
        """Swap in use, and its high-water mark."""
        raise NotImplementedError

    def _parse_memory(self, stat: bytes, peak: int | None) -> MemorySample:
        raise NotImplementedError


def required(stat: bytes, key: bytes) -> int:
    value = procfs.number(stat, key)
    if value is None:
        raise ValueError(f"no {key!r} in memory.stat")
    return value


def read_kb(path: str) -> int | None:
    text = procfs.read(path).strip()
    return int(text) // 1024 if text.isdigit() else None


def huge_page_kb() -> int:
    return read_kb("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") or 2048
