"""The files of a cgroup, version 2."""

from __future__ import annotations

from ...system import procfs
from .cgroup import Cgroup, MemorySample, huge_page_kb, read_kb, required

_KERNEL_PARTS = (b"kernel_stack ", b"pagetables ", b"percpu ", b"slab ")  # their sum came with Linux 5.18


class CgroupV2(Cgroup):
    source = "cgroup-v2"

    def __init__(self, folder: str) -> None:
        super().__init__(folder, "memory.stat", "memory.peak")
        self._huge_page_kb = huge_page_kb()

    def _parse_memory(self, stat: bytes, peak: int | None) -> MemorySample:
        shared = required(stat, b"shmem ")
        kernel = procfs.number(stat, b"kernel ")
        if kernel is None:
            kernel = sum(procfs.number(stat, part) or 0 for part in _KERNEL_PARTS)
        huge_faults = procfs.number(stat, b"thp_fault_alloc ") or 0
        return MemorySample(
            held=(required(stat, b"anon ") + shared) // 1024,
            shared=shared // 1024,
            other=(required(stat, b"file ") - shared + kernel + (procfs.number(stat, b"sock ") or 0)) // 1024,
            peak=peak,
            faulted=required(stat, b"pgfault ") * procfs.PAGE_KB + huge_faults * self._huge_page_kb,
        )

    def cpu_seconds(self) -> float | None:
        microseconds = procfs.number(self._read("cpu.stat"), b"usage_usec ")
        return None if microseconds is None else microseconds / 1e6

    def counters(self) -> dict[str, float]:
        found: dict[str, float] = {}
        kills = procfs.number(self._read("memory.events"), b"oom_kill ")
        if kills is not None:
            found["oom_kills"] = kills
        devices = [line.split() for line in self._read("io.stat").splitlines()]
        for name, key in (("read_kb", b"rbytes="), ("written_kb", b"wbytes=")):
            # The busiest device, not the sum: I/O through LVM or RAID is listed for each layer.
            sizes = [int(word[len(key) :]) for words in devices for word in words if word.startswith(key)]
            if sizes:
                found[name] = max(sizes) // 1024
        for resource in ("cpu", "memory", "io"):
            total = self._read(f"{resource}.pressure").partition(b"\n")[0].partition(b"total=")[2]
            if total.isdigit():
                found[f"{resource}_stall_seconds"] = int(total) / 1e6
        return found

    def swap_kb(self) -> tuple[int | None, int | None]:
        return read_kb(f"{self.folder}/memory.swap.current"), read_kb(f"{self.folder}/memory.swap.peak")

    def _read(self, name: str) -> bytes:
        return procfs.read(f"{self.folder}/{name}")
