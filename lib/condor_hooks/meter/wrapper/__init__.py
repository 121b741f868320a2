"""`job_wrapper`: run the job as our child, with the meter in a thread where it can do no harm."""

from __future__ import annotations

import os

from ...system import procfs
from ..supervisor import Child, Launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import NoReturn

    from .parent_meter import ParentMeter
else:
    import _signal as signal

_SET_ASIDE = (b"LC_ALL", b"LD_PRELOAD")  # by the first line of hooks/job_wrapper
_COMPLAINTS = (b"ERROR: ld.so: ", b"/bin/bash: ")


def main(copy_of_shell: str, site_wrapper: str, *command: str) -> NoReturn:
    """`copy_of_shell` is the PID of a stopped fork of hooks/job_wrapper, which still has what the starter passed."""
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as an exception, it would pass for a fault of ours
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    launch = _as_the_starter_meant(int(copy_of_shell), list(command))
    if not site_wrapper:  # the starter sets it only because of us
        launch.environment.pop(b"_CONDOR_WRAPPER_ERROR_FILE", None)
    _take_back_complaints()
    meter = None
    try:
        from .parent_meter import ParentMeter

        meter = ParentMeter.for_wrapper(launch, command[1 if site_wrapper else 0])
    except BaseException as error:
        _log_crash(launch, "preparing the meter", error)
    if meter is None:
        launch.become()
    try:
        child = Child(launch)
    except (OSError, MemoryError) as error:
        _log_crash(launch, "fork", error)
        launch.become()
    child.end_alike(supervise(child, meter))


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


def _as_the_starter_meant(copy_of_shell: int, command: list[str]) -> Launch:
    environment = procfs.environment(copy_of_shell) or dict(os.environb)
    status = procfs.read(f"/proc/{copy_of_shell}/status")
    ignored = status.partition(b"\nSigIgn:")[2].partition(b"\n")[0] or b"1000"  # SIGPIPE, as the starter has it
    if copy_of_shell:
        try:
            os.kill(copy_of_shell, signal.SIGKILL)
            os.waitpid(copy_of_shell, 0)
        except OSError:
            pass
    order = list(environment)
    for name in _SET_ASIDE:
        if (saved := environment.pop(b"_hooks_" + name, None)) is not None:
            environment[name] = saved
            if order.index(name) > order.index(b"_hooks_" + name):  # env(1) appended it, so the job had none
                del environment[name]
    return Launch(command, environment, int(ignored, 16), search_path=False)


def _take_back_complaints() -> None:
    """What the loader or bash said about the job's variables as we started is not the job's output."""
    try:
        size = os.lseek(2, 0, os.SEEK_CUR)  # fails for a stream
        if 0 < size == os.fstat(2).st_size < 1 << 14:
            lines = procfs.read("/proc/self/fd/2").splitlines()
            if lines and all(line.startswith(_COMPLAINTS) for line in lines):
                os.ftruncate(2, 0)
                os.lseek(2, 0, os.SEEK_SET)
    except OSError:
        pass


def _log_crash(launch: Launch, what: str, error: BaseException) -> None:
    try:
        from ...system.syslog import Syslog

        Syslog(f"job in {os.fsdecode(launch.environment.get(b'_CONDOR_SCRATCH_DIR', b''))}").crashed(what, error)
    except BaseException:  # even the log must not stand in the job's way
        pass
