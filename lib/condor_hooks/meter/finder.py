"""How a hook finds the job among the starter's children, and learns of its end."""

from __future__ import annotations

import os
import select
import time

from ..system import procfs
from .context import CONTAINER_PARENTS, other_job_is_running

_QUICK_POLL, _SLOW_POLL, _QUICK_SECONDS = 0.01, 0.08, 2.0
_POLL_WITHOUT_PIDFD = 0.25


def find_job(starter: int, has_pre_command: bool) -> int | None:
    """The job's top process. The starter's other children are hooks, transfers and ssh sessions."""
    for pid in procfs.children(starter):
        found = None if pid == os.getpid() else procfs.stat(pid)
        if not found or found.command == procfs.STARTER or found.is_zombie:
            continue
        if os.getuid() not in (0, procfs.owner(pid)):
            continue
        arguments = procfs.arguments(pid)  # empty in mid-exec
        if not arguments or _runs(arguments, b"update_job_info") or _is_exit_hook(arguments):
            continue
        environment = procfs.environment(pid)
        others = environment.get(b"_CONDOR_JOB_PIDS")
        if others and other_job_is_running(others):
            continue
        # The job leads a session, unless USE_PROCESS_GROUPS is off. Then its variables tell it from a transfer
        # plugin, and from the starter's trial of a container, which has no ancestry.
        has_ancestry = b"_CONDOR_ANCESTOR_%d" % starter in environment
        looks_like_job = (others is not None and has_ancestry) or _is_contained_job(pid, arguments[0])
        if found.session == pid or found.command == procfs.OUR_NAME or (looks_like_job and not has_pre_command):
            return pid
    return None


def _is_contained_job(pid: int, program: bytes) -> bool:
    """Apptainer soon drops its variables. The starter's trial of it has one pipe for its output and its errors."""
    if not program.startswith(CONTAINER_PARENTS):
        return False
    try:
        output, errors = (os.readlink(f"/proc/{pid}/fd/{number}") for number in (1, 2))
    except OSError:
        return False
    return output != errors or not output.startswith("pipe:")


def _runs(arguments: list[bytes], *hooks: bytes) -> bool:
    return any(word.rpartition(b"/libexec/condor/")[2] in hooks for word in arguments[1:3] if b"/" in word)


def _is_exit_hook(arguments: list[bytes]) -> bool:
    return _runs(arguments, b"job_exit", b"job_exit_nowait")


def wait_for_job(starter: int, has_pre_command: bool) -> int | None:
    """None if the run ends first."""
    slow_from = time.monotonic() + _QUICK_SECONDS
    while os.getppid() == starter and not any(_is_exit_hook(procfs.arguments(pid)) for pid in procfs.children(starter)):
        if pid := find_job(starter, has_pre_command):
            return pid
        time.sleep(_QUICK_POLL if time.monotonic() < slow_from else _SLOW_POLL)
    return None


class EndWatcher:
    """Waits for a process that is not our child."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._poll = select.poll()
        found = procfs.stat(pid)
        self._started = found.started if found else None
        try:
            self._pidfd: int | None = os.pidfd_open(pid)
            self._poll.register(self._pidfd, select.POLLIN)
        except (AttributeError, OSError):  # before Linux 5.3, or forbidden by seccomp
            self._pidfd = None

    def has_ended(self, timeout: float) -> bool:
        if self._pidfd is not None:
            return bool(self._poll.poll(timeout * 1000))
        deadline = time.monotonic() + timeout
        while (found := procfs.stat(self._pid)) and found.started == self._started and not found.is_zombie:
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            time.sleep(min(left, _POLL_WITHOUT_PIDFD))
        return True

    def close(self) -> None:
        if self._pidfd is not None:
            os.close(self._pidfd)
