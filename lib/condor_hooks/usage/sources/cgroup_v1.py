"""The files of a cgroup, version 1, which has a folder for each controller."""

from __future__ import annotations

from ...system import procfs
from .cgroup import Cgroup, MemorySample, huge_page_kb, read_kb, required


class CgroupV1(Cgroup):
    source = "cgroup-v1"

    def __init__(self, folders: dict[str, str]) -> None:
        super().__init__(folders["memory"], "memory.stat", "memory.max_usage_in_bytes")
        self._folders = folders
        self._huge_page_kb = huge_page_kb()
        self._faults = -1
        self._huge_faults = 0

    def _parse_memory(self, stat: bytes, peak: int | None) -> MemorySample:
        shared = procfs.number(stat, b"total_shmem ") or 0
        faults = required(stat, b"total_pgfault ")
        if faults != self._faults:
            # Version 1 does not count huge pages faulted in. The machine's count is an upper bound.
            self._faults = faults
            self._huge_faults = procfs.number(procfs.read("/proc/vmstat"), b"thp_fault_alloc ") or 0
        kernel_kb = read_kb(f"{self.folder}/memory.kmem.usage_in_bytes") or 0
        return MemorySample(
            held=(required(stat, b"total_rss ") + shared) // 1024,
            shared=shared // 1024,
            other=(required(stat, b"total_cache ") - shared) // 1024 + kernel_kb,
            peak=peak,
            faulted=faults * procfs.PAGE_KB + self._huge_faults * self._huge_page_kb,
            cached=((procfs.number(stat, b"total_pgpgin ") or 0) - faults) * procfs.PAGE_KB,  # charged without a fault
        )

    def cpu_seconds(self) -> float | None:
        nanoseconds = self._read("cpuacct", "cpuacct.usage").strip()
        return int(nanoseconds) / 1e9 if nanoseconds.isdigit() else None

    def counters(self) -> dict[str, float]:
        found: dict[str, float] = {}
        kills = procfs.number(self._read("memory", "memory.oom_control"), b"oom_kill ")
        if kills is not None:
            found["oom_kills"] = kills
        devices = [line.split() for line in self._read("blkio", "blkio.throttle.io_service_bytes").splitlines()]
        for name, key in (("read_kb", b"Read"), ("written_kb", b"Write")):
            sizes = [int(words[2]) for words in devices if len(words) == 3 and words[1] == key]
            if sizes:
                found[name] = max(sizes) // 1024
        return found

    def swap_kb(self) -> tuple[int | None, int | None]:
        swap = procfs.number(self._read("memory", "memory.stat"), b"total_swap ")
        return (None if swap is None else swap // 1024), None

    def _read(self, controller: str, name: str) -> bytes:
        folder = self._folders.get(controller)
        return procfs.read(f"{folder}/{name}") if folder else b""
