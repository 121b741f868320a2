"""The hook route's meter, which lives beside the job as another child of the starter."""

from __future__ import annotations

import os

from ...htcondor.hazards import exit_hook_ends_starter
from ...system import procfs
from ...usage.meter import Meter
from ...usage.sources.tree import ProcessTree
from .. import board
from ..context import Job, read_hook_input
from ..finder import EndWatcher, find_job, wait_for_job
from ..publisher import Publisher
from ..watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...record.runs import Record


def stay(starter: int) -> None:
    job = Job(os.environb, read_hook_input())
    try:
        if job.is_measurable:
            _meter_all_parts(job, starter)
    except Exception as error:
        job.log.crashed("the meter", error)


def _meter_all_parts(job: Job, starter: int) -> None:
    has_pre_command = "PreCmd" in job.ad
    # A later call finds no meter if the first one was killed, and takes over.
    missed_start = bool(os.environb.get(b"_CONDOR_JOB_PIDS"))
    pid = find_job(starter, has_pre_command) if missed_start else None
    if missed_start and pid is None:
        return
    board.create()
    procfs.rename_self()
    if missed_start:
        job.log.warn("the meter was gone, so a new one starts: the peak is a lower bound")
    earlier: Record | None = None
    while pid := pid or wait_for_job(starter, has_pre_command):
        # The starter writes the machine ad and the chirp settings only after the first call.
        environment = {**os.environb, **procfs.environment(pid)}
        job = Job(environment, job.ad)
        earlier = _meter_part(job, starter, pid, missed_start, earlier, environment)
        pid = None
        if not job.restarts_itself:
            break
    if os.getppid() == starter:  # the run is over. job_exit says this too, but on a busy machine it may be too late
        if earlier and job.restarts_itself:
            Publisher(job).finish({**earlier, "is_final": True}, clear_pid=False)
        elif not earlier:
            _wipe_earlier_run(Job(os.environb, job.ad))
    # The board lives as long as we do, and job_exit has yet to read it.
    watcher = EndWatcher(starter)
    while os.getppid() == starter and not watcher.has_ended(1.0):
        pass


def _wipe_earlier_run(job: Job) -> None:
    """For a run that ended unseen."""
    publisher = Publisher(job)
    if publisher.shows_earlier_run:
        publisher.finish({**job.new_record("hooks"), "is_final": True}, clear_pid=False)


def _meter_part(
    job: Job, starter: int, pid: int, missed_start: bool, earlier: Record | None, environment: dict[bytes, bytes]
) -> Record | None:
    watcher = EndWatcher(pid)
    try:
        base = job.new_record("hooks")
        runtime = job.container_runtime(next(iter(procfs.arguments(pid)), b""))
        if runtime == "docker":
            while not watcher.has_ended(60.0) and os.getppid() == starter:
                pass
            return None
        if runtime:
            base["container_runtime"] = runtime
        if procfs.pid_namespace_depth(pid) == procfs.pid_namespace_depth(os.getpid()):
            base["pid"] = pid
        meter = Meter.for_running_job(ProcessTree(pid, job.marker), starter, missed_start, environment)
        publisher = Publisher(job)
        watch = Watch(meter, base, publisher, earlier)
        watch.follow(lambda timeout: watcher.has_ended(timeout) or os.getppid() != starter)
        record = watch.finish()
        has_ended = watcher.has_ended(0)
    finally:
        watcher.close()
    board.post({**record, "is_final": has_ended})
    # Sent from here as well as by job_exit, which may be too late after an OOM kill or on a busy machine.
    publisher.finish({**record, "is_final": has_ended and not job.restarts_itself})
    for error in meter.failures:
        job.log.crashed("a collector", error)
    version = job.htcondor_version
    if os.getppid() != starter or (version and exit_hook_ends_starter(version)):  # no exit hook will
        publisher.log({**record, "is_final": has_ended and not job.restarts_itself})
    return record
