"""Runs tasks side by side, each in a process of its own, so that none can hold up or take down another.

The interpreters that a site lists load this file too, so it stands alone and runs on Python 3.6.
"""

import fcntl
import marshal
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

PIPE, LOCK = 3, 4  # a task's descriptors
VALUE, ENDED, IDLE = "value", "ended", "idle"
_KILL = 9
_AT_ONCE, _AT_ONCE_WITH_SLOW = 4, 32
_SLOW_SECONDS = 1.0  # after this a task no longer keeps others waiting for their turn
_MAX_OUTPUT_BYTES = 1 << 22


def emit(value: object) -> None:
    """Inside a task, send plain data to the runner."""
    _send(VALUE, value)


def _send(kind: str, value: "Any") -> None:
    line = marshal.dumps((kind, value), 2).hex().encode() + b"\n"
    while line:
        line = line[os.write(PIPE, line) :]


def describe_error(error: BaseException) -> str:
    if type(error) is TimeoutError and error.errno is None:  # ours, which says it all
        return str(error)
    lines = [line for line in str(error)[-4000:].splitlines() if line.strip()]
    return f"{type(error).__name__}: {lines[-1]}" if lines else type(error).__name__  # numpy's cause comes last


def _kill_group(pid: int) -> None:
    for target in (-pid, pid):
        try:
            os.kill(target, _KILL)
        except OSError:
            pass


class _Task:
    def __init__(self, name: str, work: "Callable[[], None]", timeout: float, lock: "int | None") -> None:
        self.name = name
        self.timeout = timeout
        self.started = self.last_heard = time.monotonic()
        self._buffer = b""
        self._received = 0
        self.pipe, writer = os.pipe()
        try:
            self.pid = os.fork()
            if self.pid == 0:
                _run_child(work, writer, lock)
        except OSError:
            os.close(self.pipe)
            raise
        finally:
            os.close(writer)

    def messages(self, is_readable: bool) -> "Iterator[tuple[str, Any]]":
        """What the task has said since the last call. The last message is ENDED, with the problem if any."""
        # Asked first, so that whatever it wrote before it died is read below.
        death = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if is_readable or (death and select.select([self.pipe], [], [], 0)[0]):
            chunk = os.read(self.pipe, 1 << 16)
            if chunk:
                yield from self._parse(chunk)
                return
            time.sleep(0.002)  # it has closed the pipe, and is most likely about to end
        if death and death.si_code == os.CLD_EXITED:
            yield ENDED, f"ended with status {death.si_status} and no result"
        elif death:
            yield ENDED, f"crashed with signal {death.si_status}"
        elif time.monotonic() > self.last_heard + self.timeout:
            yield ENDED, f"no answer in {self.timeout:g} s"

    def _parse(self, chunk: bytes) -> "Iterator[tuple[str, Any]]":
        self._received += len(chunk)
        *lines, self._buffer = (self._buffer + chunk).split(b"\n")
        if self._received > _MAX_OUTPUT_BYTES:
            yield ENDED, "flooded its output"
        for line in lines:
            try:
                kind, value = marshal.loads(bytes.fromhex(line.decode()))
            except (ValueError, EOFError, TypeError):
                yield ENDED, "garbled its result"
            else:
                self.last_heard = time.monotonic()
                yield kind, value

    def close(self) -> None:
        _kill_group(self.pid)
        os.close(self.pipe)


def _run_child(work: "Callable[[], None]", writer: int, lock: "int | None") -> "NoReturn":
    try:
        os.setsid()
        null = os.open(os.devnull, os.O_RDWR)
        sources = [fcntl.fcntl(source, fcntl.F_DUPFD, 10) for source in (null, null, null, writer, lock or null)]
        for target, source in enumerate(sources):
            os.dup2(source, target, inheritable=target != PIPE)  # a command that hangs must hold the lock too
        os.closerange(LOCK + 1, max(sources) + 256)
        own_pid = os.getpid()
        problem = None
        try:
            work()
        except BaseException as error:
            problem = describe_error(error)
        if os.getpid() == own_pid:
            _send(ENDED, problem)
    finally:
        os._exit(0)


class _LockIsHeld(Exception):
    """By a run that is still at work, as after a restart of the startd, or by a process that no signal could end."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds


def _take_lock(folder: "str | None", name: str) -> "int | None":
    if not folder:
        return None
    try:
        lock = os.open(os.path.join(folder, name.replace("/", "%")[-200:] + ".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    except OSError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.utime(lock)
    except OSError as error:
        held_for = abs(time.time() - os.fstat(lock).st_mtime)
        os.close(lock)
        if isinstance(error, BlockingIOError):
            raise _LockIsHeld(held_for) from None
        return None
    return lock


def run_tasks(
    tasks: "list[tuple[str, Callable[[], None], float]]", lock_folder: "str | None"
) -> "Iterator[tuple[str, str, Any]]":
    """Run (name, work, seconds that it may stay silent) tasks, and yield (name, kind, value) as things happen.

    Each task gives a VALUE for each `emit`, and then ENDED with None or its problem. IDLE marks a quiet moment.
    """
    sys.stdout.flush()
    waiting = tasks[::-1]
    running = []  # type: list[_Task]
    try:
        while waiting or running:
            postponed = []
            while waiting and _has_room(running):
                name, work, timeout = waiting.pop()
                lock = None
                try:
                    lock = _take_lock(lock_folder, name)
                    running.append(_Task(name, work, timeout, lock))
                except _LockIsHeld as held:
                    if held.seconds < timeout:
                        postponed.append((name, work, timeout))
                    else:
                        yield name, ENDED, "still hangs from an earlier run"
                except OSError as error:
                    yield name, ENDED, describe_error(error)
                finally:
                    if lock is not None:
                        os.close(lock)
            waiting[:0] = postponed
            readable = select.select([task.pipe for task in running], [], [], 0.25 if running or postponed else 0)[0]
            for task in running[:]:
                for kind, value in task.messages(task.pipe in readable):
                    if kind == ENDED:
                        running.remove(task)
                        task.close()
                    yield task.name, kind, value
                    if kind == ENDED:
                        break
            if not readable:
                yield "", IDLE, None
    finally:
        for task in running:
            task.close()


def _has_room(running: "list[_Task]") -> bool:
    young = sum(time.monotonic() - task.started < _SLOW_SECONDS for task in running)
    return young < _AT_ONCE and len(running) < _AT_ONCE_WITH_SLOW
