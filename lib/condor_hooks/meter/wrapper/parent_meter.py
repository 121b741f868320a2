"""The meter of a job's parent. It runs in a thread, so that signals and the exit status never wait for it."""

from __future__ import annotations

import _thread
import errno
import os

from ...classads import format_ad, parse_ad
from ...record.runs import set_end
from ...system import procfs
from ...usage.memory.gauge import Ending
from ...usage.meter import Meter, gauge_for_own_cgroup
from ...usage.sources.tree import ProcessTree
from .. import board
from ..context import Job
from ..publisher import FINAL_TIMEOUT, Publisher
from ..watch import Watch
from .placement import wait_until_placed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from resource import struct_rusage

    from ...record.runs import Record
    from ..supervisor import Child, Launch

# An extended attribute of the scratch folder: unlike a file, it is not sent back with the output.
_CARRIED_RECORD = "user.condor_hooks.record"
_STACK_BYTES = 256 * 1024


class ParentMeter:
    def __init__(self, job: Job, program: str, route: str, publishes: bool, is_whole_job: bool) -> None:
        self._job = job
        self._base = job.new_record(route)
        if runtime := job.container_runtime(os.fsencode(program)):
            self._base["container_runtime"] = runtime
        self._publisher = Publisher(job) if publishes else None
        self._is_whole_job = is_whole_job
        self._gauge = gauge_for_own_cgroup()
        self._ended, self._recorded = _thread.allocate_lock(), _thread.allocate_lock()
        self._ended.acquire()
        self.record: Record | None = None
        self.knows_pids = not _is_in_pid_namespace_of_job()
        self.adopts_orphans = route == "run"
        self.environment: dict[bytes, bytes] = {}  # for the collectors, over the job's own

    @classmethod
    def for_wrapper(cls, job: Job, program: str) -> ParentMeter | None:
        """None for what is better run without us. `program` is the job's, though a site's wrapper may come first."""
        if job.is_ssh_session or not job.is_measurable or job.container_runtime(os.fsencode(program)) == "docker":
            return None
        if job.id is None:
            job.log.warn("the job ad cannot be read")
        if not wait_until_placed(job):
            return None
        return cls(job, program, "wrapper", publishes=True, is_whole_job=True)

    @classmethod
    def for_command(cls, launch: Launch) -> ParentMeter:
        """For `condor-hooks run`, which publishes only in a job that has no meter from the admin."""
        job = Job(launch.environment)
        publishes = bool(job.chirp_config) and "CondorHooksRoute" not in job.machine
        parent = procfs.stat(os.getppid())
        return cls(job, launch.command[0], "run", publishes, not parent or parent.command == procfs.STARTER)

    def start(self, child: Child) -> None:
        self._recorded.acquire()
        try:
            _thread.stack_size(_STACK_BYTES)
            _thread.start_new_thread(self._run, (child,))
        except BaseException:
            self._recorded.release()
            raise

    def stop(self, status: int, rusage: struct_rusage) -> None:
        self._outcome = status, rusage
        self._ended.release()
        if not self._recorded.acquire(timeout=FINAL_TIMEOUT + 1):
            self._job.log.warn("the meter did not finish in time, so there are no final figures")

    def _run(self, child: Child) -> None:
        try:
            self._measure(child)
        except BaseException as error:
            self._job.log.crashed("the meter", error)
        finally:
            self._recorded.release()

    def _measure(self, child: Child) -> None:
        if child.exec_errno:
            self._base["exec_errno"] = child.exec_errno
        elif self.knows_pids:
            self._base["pid"] = child.pid
        carries = self._publisher is not None and (self._job.restarts_itself or not self._is_whole_job)
        earlier = self._carried_record() if carries else {}
        meter = Meter(
            ProcessTree(child.pid, self._job.marker, self.adopts_orphans),
            self._gauge,
            environment={**child.launch.environment, **self.environment},
        )
        watch = Watch(meter, self._base, self._publisher, earlier)
        watch.is_partial = earlier is None or (self._publisher is not None and not self._is_whole_job)
        if child.exec_errno:
            self._ended.acquire()
            record = dict(self._base)
        else:
            board.create()
            watch.follow(lambda timeout: self._ended.acquire(timeout=timeout))
            record = watch.finish(Ending(self._outcome[1], child.inherited_kb, child.had_children))
        for error in meter.failures:
            self._job.log.crashed("a collector", error)
        self._add_end(record, child)
        self.record = record
        if self._publisher:
            self._publisher.log(record)
            # An access point may hold a job for exec_errno, which is right only if we stand for the starter.
            self._publisher.finish(record if record["route"] == "wrapper" else {**record, "exec_errno": None})
        if carries:
            self._carry(record)

    def _add_end(self, record: Record, child: Child) -> None:
        status = self._outcome[0]
        code, number = (None, os.WTERMSIG(status)) if os.WIFSIGNALED(status) else (os.WEXITSTATUS(status), None)
        was_evicted = child.was_told_to_stop and self._job.id is not None
        set_end(record, code, number, was_evicted)
        promised = self._job.ad.integer(f"SuccessCheckpointExit{'Signal' if number else 'Code'}")
        record["is_final"] = was_evicted or not (self._job.restarts_itself and promised == (number or code))
        if not record["is_final"]:
            record["end"] = "checkpoint"

    def _carried_record(self) -> Record | None:
        """The record of the program's earlier starts in this run: empty if none, None if that cannot be known."""
        try:
            return parse_ad(os.getxattr(self._job.scratch or "", _CARRIED_RECORD)).to_dict()
        except OSError as error:
            if error.errno != errno.ENODATA:
                return None
        return {} if self._carry({}) else None  # some file systems read extended attributes but cannot write them

    def _carry(self, record: Record) -> bool:
        try:
            os.setxattr(self._job.scratch or "", _CARRIED_RECORD, format_ad({**record, "pids": None}))
        except OSError as error:
            self._job.log.warn(f"cannot keep the figures for the program's next start: {error}")
            return False
        return True


def _is_in_pid_namespace_of_job() -> bool:
    return os.getpid() == 1 or procfs.read("/proc/1/comm").startswith(b"condor_pid_ns")
