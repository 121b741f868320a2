"""The scratch folder's peak. A thread of its own scans it, so that a slow disk delays no memory sample."""

from __future__ import annotations

import _thread
import os
import time

from ...system import procfs
from ..collector import Collector, Subject, starters_ad
from ..memory.peak import tolerance_kb
from ..sources.scratch import Scan
from ..sources.writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..memory.gauge import Ending

SHORTEST_PAUSE, USUAL_PAUSE, CPU_SHARE = 0.5, 3.0, 0.0005
FREE_CPU_SECONDS = 0.02  # on top of that share, so that a short job with many files is scanned more than once
_LAST_SCAN_SECONDS = 0.03
_SMALL_KB = 1024
_SMALL_CPU_SECONDS = 0.05


def input_kb(environment: dict[bytes, bytes]) -> int:
    """What was in the scratch folder as the job started, which it may delete before the first scan."""
    if environment.get(b"_CONDOR_JOB_IWD") != environment.get(b"_CONDOR_SCRATCH_DIR"):
        return 0  # the job reads its input from a shared file system
    ad = starters_ad(environment, b"_CONDOR_JOB_AD", ("TransferInputSizeMB", "ExecutableSize"))
    # The first includes the executable, even if that stays where it is.
    return max((ad.integer("TransferInputSizeMB") or 0) * 1024 - (ad.integer("ExecutableSize") or 0), 0)


class DiskPeak:
    """The largest scan. Between two scans, the folder held at most the first and all that the job wrote since."""

    def __init__(self, start_kb: int) -> None:
        self.kb: int | None = None
        self._ceiling_kb = self._last_kb = start_kb
        self._written_kb = 0
        self._folders_changed_at: int | None = None
        self._missed_something = False

    @property
    def is_lower_bound(self) -> bool:
        peak_kb = self.kb or 0
        return self._missed_something or self._ceiling_kb > peak_kb + tolerance_kb(peak_kb)

    def add(self, scan: Scan, written_kb: int, knows_every_writer: bool) -> None:
        """`written_kb` is the job's total as the scan began."""
        # The total falls when a process ends that the job does not wait for, and takes its count with it.
        lost_a_writer = not knows_every_writer or written_kb < self._written_kb - _SMALL_KB
        names_have_changed = scan.folders_changed_at != self._folders_changed_at
        self._missed_something |= not scan.is_whole or (lost_a_writer and names_have_changed)
        self.add_written(written_kb)
        self.kb = max(scan.kb, self.kb or 0)
        self._last_kb, self._folders_changed_at = scan.kb, scan.folders_changed_at

    def add_written(self, written_kb: int) -> None:
        self._ceiling_kb = max(self._ceiling_kb, self._last_kb + written_kb - self._written_kb)
        self._written_kb = max(self._written_kb, written_kb)


class Disk(Collector):
    def __init__(self, job: Subject) -> None:
        super().__init__(job)
        self._scratch = os.fsdecode(job.environment.get(b"_CONDOR_SCRATCH_DIR", b""))
        self._peak = DiskPeak(input_kb(job.environment) if self._scratch else 0)
        self._knows_every_writer = True
        self._has_failed = False
        self._job_ended, self._done = _thread.allocate_lock(), _thread.allocate_lock()
        if self._scratch:
            self._job_ended.acquire()
            self._done.acquire()
            _thread.start_new_thread(self._keep_scanning, ())

    def sample(self, thorough: bool) -> None:
        if thorough and self._peak.kb is not None:
            self.figures.update(peak_disk_kb=self._peak.kb, peak_disk_is_lower_bound=True)

    def finish(self, ending: Ending | None) -> None:
        if not self._scratch:
            return
        self._knows_every_writer = ending is not None  # only its parent gets a process's last count
        self._job_ended.release()
        is_in_doubt = self.job.missed_start or (ending is not None and self._lost_an_orphan())
        if not self._done.acquire(timeout=_LAST_SCAN_SECONDS):  # the job's end waits no longer
            self._peak.add_written(self._written_kb())
            is_in_doubt |= not self._knows_every_writer
        self.sample(thorough=True)
        if self.figures:
            self.figures["peak_disk_is_lower_bound"] = is_in_doubt or self._has_failed or self._peak.is_lower_bound

    def _lost_an_orphan(self) -> bool:
        """One that ends between two scans takes its count of writes with it, and only its CPU time tells of it."""
        times = os.times()
        known = times.children_user + times.children_system
        living = set(self.job.pids_now())
        if self.job.gauge.cgroup:  # it counts the meter and its helpers too
            known += time.process_time()
            living |= self.job.gauge.helpers - {os.getpid()}
        known += sum(found.cpu_seconds for found in map(procfs.stat, living) if found)
        return self.job.cpu_seconds > known + _SMALL_CPU_SECONDS

    def _written_kb(self) -> int:
        writes = Writes.of_job(self.job.pids_now())
        # A file system with no block device of its own may be a tmpfs, whose writes are not counted as a disk's.
        is_on_a_disk = os.major(os.stat(self._scratch).st_dev) != 0
        return writes.to_disk_kb if is_on_a_disk else max(writes.to_disk_kb, writes.in_all_kb, writes.a_page_each_kb)

    def _scan(self) -> None:
        written_kb, knows_every_writer = self._written_kb(), self._knows_every_writer
        self._peak.add(Scan(os.path.realpath(self._scratch), self.job.gauge.pids), written_kb, knows_every_writer)

    def _pause(self) -> float:
        age = self.job.age()
        by_age = min(max(age / 4, SHORTEST_PAUSE), USUAL_PAUSE)
        by_budget = (time.thread_time() - FREE_CPU_SECONDS) / CPU_SHARE - age
        return max(by_age, by_budget)

    def _keep_scanning(self) -> None:
        try:
            self._scan()
            while not self._job_ended.acquire(timeout=self._pause()):
                self._scan()
            self._scan()
        except Exception:  # a thread's traceback would go to the job's stderr
            self._has_failed = True
        finally:
            self._done.release()


COLLECTOR = Disk
