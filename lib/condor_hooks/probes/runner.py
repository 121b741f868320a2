"""Runs a probe's checks in isolation, and leaves no process behind."""

from __future__ import annotations

import os
import time

from ..usage import procfs
from . import isolation

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    Values = dict[str, object]

QUIET_SECONDS = 2.0  # with no news for this long, what is known goes out without the rest
_PR_SET_CHILD_SUBREAPER = 36


class Check:
    """One thing to find out. `run` is called in a process of its own, and the other methods in the probe's."""

    def __init__(self, name: str, timeout: float) -> None:
        self.name = name
        self.timeout = timeout

    def run(self) -> None:
        """Do the work, and pass what was found to `isolation.emit`."""
        raise NotImplementedError

    def found(self, value: Any) -> Values:
        """The values that follow from something that `run` emitted."""
        raise NotImplementedError

    def ended(self, problem: str | None) -> Values:
        """The values that follow from the end. `problem` says why, if it raised, crashed or hung."""
        raise NotImplementedError


def run_checks(checks: Sequence[Check], lock_folder: str | None) -> Iterator[tuple[Values, bool]]:
    """Yield (new values, whether all checks have ended): once if a straggler holds things up, and at the end."""
    by_name = {check.name: check for check in checks}
    values: Values = {}
    last_news: float | None = time.monotonic()
    _adopt_orphans()
    try:
        tasks = [(check.name, check.run, check.timeout) for check in checks]
        for name, kind, value in isolation.run_tasks(tasks, lock_folder):
            if kind != isolation.IDLE:
                values.update(by_name[name].found(value) if kind == isolation.VALUE else by_name[name].ended(value))
                last_news = last_news and time.monotonic()
            elif last_news and time.monotonic() > last_news + QUIET_SECONDS:
                yield values, False
                values, last_news = {}, None
    finally:
        _end_descendants()
    yield values, True


def _adopt_orphans() -> None:
    """Have daemons that a check starts become our children, so that we can end them."""
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except (ImportError, OSError, AttributeError):
        pass


def _end_descendants() -> None:
    deadline = time.monotonic() + 1  # one in uninterruptible sleep cannot be waited for
    while (children := procfs.children(os.getpid())) and time.monotonic() < deadline:
        for pid in children:
            isolation.kill_group(pid)
            os.waitpid(pid, os.WNOHANG)
        time.sleep(0.002)


def run_command(arguments: Sequence[str], environment: dict[str, str], limit: int = 1 << 16) -> tuple[int, str]:
    """Inside a check: a command's exit code (minus the signal, if killed) and the start of its output."""
    reader, writer = os.pipe()
    streams = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_DUP2, writer, 2)]
    pid = os.posix_spawn(arguments[0], list(arguments), environment, file_actions=streams)
    os.close(writer)
    os.set_blocking(reader, False)
    output = b""
    while True:  # until it ends, not until the pipe closes: it may leave a daemon that holds the pipe
        ended, status = os.waitpid(pid, os.WNOHANG)
        try:
            output += os.read(reader, limit + 1)
        except BlockingIOError:
            pass
        if len(output) > limit:
            raise OverflowError(f"printed more than {limit // 1024} KiB")
        if ended:
            return os.waitstatus_to_exitcode(status), output.decode("utf-8", "replace")
        time.sleep(0.01)
