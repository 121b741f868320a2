"""The scratch folder's peak. A thread of its own scans it, so that a slow disk delays no memory sample."""

from __future__ import annotations

import _thread
import os
import stat
import time

from ...system import procfs
from ..collector import Collector, Subject

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending

SHORTEST_PAUSE, USUAL_PAUSE, CPU_SHARE = 0.5, 3.0, 0.0005
MOST_ENTRIES, LONGEST_SCAN = 200_000, 2.0
_FAIR_PAUSE = 5.0  # with scans further apart, too much can come and go between them
_LAST_SCAN_SECONDS = 0.03


class Scan:
    """The blocks in use under a folder, and in files that were deleted there but are still open."""

    def __init__(self, scratch: str, pids: list[int]) -> None:
        self.kb = 0
        self.is_whole = True
        self._counted: set[tuple[int, int]] = set()
        self._entries = 0
        self._deadline = time.monotonic() + LONGEST_SCAN
        self._device = os.stat(scratch).st_dev
        self._walk([scratch])
        # The starter mounts folders of the scratch folder over these two.
        private = (folder for folder in ("/tmp", "/var/tmp") if os.path.isdir(scratch + folder))
        prefixes = tuple(f"{folder}/" for folder in (scratch, *private))
        for pid in pids:
            self._add_deleted(pid, prefixes)

    def _has_time(self) -> bool:
        self._entries += 1
        self.is_whole &= (has_time := self._entries <= MOST_ENTRIES and time.monotonic() < self._deadline)
        return has_time

    def _add(self, status: os.stat_result) -> bool:
        """False for what was counted under another name, and for a mount. On an overlay only folders tell that."""
        identity = status.st_dev, status.st_ino
        if (stat.S_ISDIR(status.st_mode) and status.st_dev != self._device) or identity in self._counted:
            return False
        if status.st_nlink != 1:
            self._counted.add(identity)
        self.kb += status.st_blocks // 2
        return True

    def _walk(self, folders: list[str]) -> None:
        while folders and self._has_time():
            try:
                with os.scandir(folders.pop()) as entries:
                    for entry in entries:
                        if not self._has_time():
                            return
                        try:
                            if self._add(entry.stat(follow_symlinks=False)) and entry.is_dir(follow_symlinks=False):
                                folders.append(entry.path)
                        except FileNotFoundError:
                            continue
            except FileNotFoundError:
                continue
            except OSError:
                self.is_whole = False

    def _add_deleted(self, pid: int, prefixes: tuple[str, ...]) -> None:
        for descriptor in procfs.numbered(f"/proc/{pid}/fd"):
            if not self._has_time():
                return
            try:
                # By its name first: a stat could hang on a file elsewhere.
                name = os.readlink(path := f"/proc/{pid}/fd/{descriptor}")
                if name.endswith(" (deleted)") and name.startswith(prefixes) and not (status := os.stat(path)).st_nlink:
                    self._add(status)
            except OSError:
                continue


class Disk(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._scratch = os.fsdecode(job.environment.get(b"_CONDOR_SCRATCH_DIR", b""))
        self._peak_kb: int | None = None
        self._is_lower_bound = job.missed_start
        self._job_ended, self._done = _thread.allocate_lock(), _thread.allocate_lock()
        if self._scratch:
            self._job_ended.acquire()
            self._done.acquire()
            _thread.start_new_thread(self._keep_scanning, ())

    def sample(self, thorough: bool) -> None:
        if thorough and self._peak_kb is not None:
            self.figures.update(peak_disk_kb=self._peak_kb, peak_disk_is_lower_bound=True)

    def finish(self, ending: Ending | None) -> None:
        if self._scratch:
            self._job_ended.release()
            is_done = self._done.acquire(timeout=_LAST_SCAN_SECONDS)
            self.sample(thorough=True)
            if self.figures:
                self.figures["peak_disk_is_lower_bound"] = self._is_lower_bound or not is_done

    def _keep_scanning(self) -> None:
        pause, has_ended = SHORTEST_PAUSE, False
        try:
            while not has_ended:
                has_ended = self._job_ended.acquire(timeout=pause)
                self._is_lower_bound |= pause > _FAIR_PAUSE
                cpu = time.thread_time()
                scan = Scan(os.path.realpath(self._scratch), self.job.gauge.pids)
                self._peak_kb = max(scan.kb, self._peak_kb or 0)
                self._is_lower_bound |= not scan.is_whole
                by_age = min(max(self.job.age() / 4, SHORTEST_PAUSE), USUAL_PAUSE)
                by_budget = (time.thread_time() - cpu) / CPU_SHARE
                pause = max(by_age, by_budget if by_budget > _FAIR_PAUSE else min(by_budget, 2 * by_age))
        except Exception:  # a thread's traceback would go to the job's stderr
            self._is_lower_bound = True
        finally:
            self._done.release()


COLLECTOR = Disk
