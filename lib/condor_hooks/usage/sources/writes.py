"""How much a job has written. A file cannot have come and gone between two looks that is larger than that."""

from __future__ import annotations

import os

from ...system import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class Writes:
    """Totals in KiB. The kernel adds a process's counts to those of the parent that waits for it."""

    def __init__(self, pids: Iterable[int] = ()) -> None:
        self.in_all_kb = 0  # by system calls, to files, pipes and devices alike
        self.a_page_each_kb = 0  # if each of those calls made a tiny file, which takes a whole page
        self.to_disk_kb = 0  # also through mappings, and also if the file was deleted before it reached the disk
        for pid in sorted(set(pids)):  # parents first, or a child that ends meanwhile could count twice
            counts = procfs.read(f"/proc/{pid}/io")
            self.in_all_kb += (procfs.number(counts, b"wchar:") or 0) // 1024
            self.a_page_each_kb += (procfs.number(counts, b"syscw:") or 0) * procfs.PAGE_KB
            self.to_disk_kb += (procfs.number(counts, b"write_bytes:") or 0) // 1024

    @classmethod
    def of_job(cls, pids: Iterable[int]) -> Writes:
        """With our own, which hold the job's once we have waited for it."""
        return cls((os.getpid(), *pids))

    @property
    def elsewhere_kb(self) -> int:
        """The most that can have gone to a tmpfs."""
        return max(self.in_all_kb - self.to_disk_kb, 0)
