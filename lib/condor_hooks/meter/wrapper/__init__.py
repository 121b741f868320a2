"""`job_wrapper`: run the job as our child, with the meter in a thread where it can do no harm."""

from __future__ import annotations

import os

from ..supervisor import Child, Launch
from . import inheritance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .parent_meter import ParentMeter

# The starter sets this only because of us, and passes it into a container under a prefix.
_ERROR_FILE_NAMES = [prefix + b"_CONDOR_WRAPPER_ERROR_FILE" for prefix in (b"", b"APPTAINERENV_", b"SINGULARITYENV_")]


def main(fork: int, site_wrapper: str, command: list[str]) -> NoReturn:
    """`fork` is a stopped copy of hooks/job_wrapper. The site's wrapper, if there is one, runs the command."""
    launch = inheritance.take_from(fork, [site_wrapper, *command] if site_wrapper else command)
    if not site_wrapper:
        for name in _ERROR_FILE_NAMES:
            launch.environment.pop(name, None)

    def report_failure(errno: int) -> None:
        _have_job_stopped(launch, errno, site_wrapper)

    meter = None
    try:
        from ..context import Job
        from .parent_meter import ParentMeter

        job = Job(launch.environment)
        launch.stack_bytes = job.ad.integer("CondorHooksStackSize")  # see condor_config.d/wrapper.inc
        meter = ParentMeter.for_wrapper(job, command[0])
    except BaseException as error:
        _log_crash(launch, "preparing the meter", error)
    if meter is None:
        launch.become(report_failure)
    try:
        child = Child(launch)
    except (OSError, MemoryError) as error:
        _log_crash(launch, "fork", error)
        launch.become(report_failure)
    status = supervise(child, meter)
    if child.exec_errno and not child.was_told_to_stop:
        child.stop_passing_signals()
        report_failure(child.exec_errno)
    child.end_alike(status)


def supervise(child: Child, meter: ParentMeter) -> int:
    """Wait for the child whatever the meter does, and return its wait status."""
    try:
        meter.start(child)
    except BaseException as error:
        _log_crash(child.launch, "starting the meter", error)
    status, rusage = child.wait()
    try:
        meter.stop(status, rusage)
    except BaseException as error:
        _log_crash(child.launch, "stopping the meter", error)
    return status


def _have_job_stopped(launch: Launch, errno: int, site_wrapper: str) -> None:
    """As HTCondor would without us: hold the job, unless the fault is that the site's wrapper is missing."""
    try:
        from .failed_start import wait_to_be_stopped

        wait_to_be_stopped(launch, errno, should_hold=not site_wrapper or os.access(site_wrapper, os.X_OK))
    except BaseException as error:
        _log_crash(launch, "asking for a hold", error)


def _log_crash(launch: Launch, what: str, error: BaseException) -> None:
    try:
        from ...system.syslog import Syslog

        Syslog(f"job in {os.fsdecode(launch.environment.get(b'_CONDOR_SCRATCH_DIR', b''))}").crashed(what, error)
    except BaseException:  # even the log must not stand in the job's way
        pass
