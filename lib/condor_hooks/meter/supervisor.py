"""Run a program as our child so that neither it nor our parent can tell.

The job wrapper, `condor-hooks run` and `condor-hooks group join` share this.
"""

from __future__ import annotations

import errno
import os

from ..system import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Sequence
    from resource import struct_rusage
    from typing import NoReturn
else:
    import _signal as signal  # the same functions, without the cost of enum

_SET_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_TERMINAL_STOPS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_SENT_BY_KERNEL = 0x80  # si_code of a terminal's signals
_EXEC_MARGIN_KB = 768  # touched by the child between measuring itself and exec


class Launch:
    """A command with what it would have inherited, had Python not started first."""

    def __init__(
        self, command: Sequence[str], environment: dict[bytes, bytes], ignored_signals: int, search_path: bool
    ) -> None:
        """`ignored_signals` is a mask, as SigIgn in /proc/PID/status."""
        self.command = list(command)
        self.environment = environment
        self._ignored_signals = ignored_signals
        self._search_path = search_path
        self.stack_bytes: int | None = None  # a soft limit to set, in place of ours

    @classmethod
    def from_command_line(cls, command: Sequence[str]) -> Launch:
        environment = procfs.environment("self") or dict(os.environb)  # Python may have added LC_CTYPE
        # Python has overwritten what we inherited. The starter ignores SIGPIPE, and a shell does not.
        ignored = 1 << (signal.SIGPIPE - 1) if b"_CONDOR_JOB_AD" in environment else 0
        return cls(command, environment, ignored, search_path=True)

    def rehearse(self) -> None:
        """Touch the pages that `become` will touch, with an exec that cannot succeed."""
        try:
            if self._search_path:
                os.get_exec_path()
            os.execve("", self.command, self.environment)
        except OSError:
            pass

    def become(self, on_failure: Callable[[int], object] | None = None) -> NoReturn:
        """Replace this process. If that fails, tell `on_failure` the errno, and end as a shell would."""
        code = errno.EINVAL
        try:
            for number in _SET_BY_PYTHON:
                signal.signal(number, signal.SIG_IGN if self._ignored_signals >> (number - 1) & 1 else signal.SIG_DFL)
            if self.stack_bytes:
                _limit_stack(self.stack_bytes)
            (os.execvpe if self._search_path else os.execve)(self.command[0], self.command, self.environment)
        except OSError as error:
            code = error.errno or code
        finally:
            try:
                if on_failure:
                    on_failure(code)
                os.write(2, os.fsencode(f"condor-hooks: cannot run {self.command[0]}: {os.strerror(code)}\n"))
            finally:
                os._exit(127 if code == errno.ENOENT else 126)


class Child:
    """Start it before any thread, so that they all inherit the blocked signals."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        # The starter makes a job the leader of a session, and jobs count on that: `kill -- -$$`.
        self._own_session = os.getsid(0) == os.getpid() and not _has_terminal()
        self._awaited = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
        if not self._own_session:
            self._awaited -= _TERMINAL_STOPS  # Ctrl-Z must stop us with it
        self._is_whole_job = self._own_session and b"_CONDOR_JOB_AD" in launch.environment
        self.was_told_to_stop = False
        self.had_children = True
        self._is_reaped = False
        self._may_be_stopped = False
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, self._awaited)
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if ignored, the exit status would be lost
        try:
            reader, writer = os.pipe()
            self.pid = os.fork()
        except BaseException:
            signal.signal(signal.SIGCHLD, on_child)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            raise
        if self.pid == 0:
            try:
                if self._own_session:
                    os.setsid()
                signal.signal(signal.SIGCHLD, on_child)
                if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
                    signal.signal(signal.SIGINT, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                launch.rehearse()  # or a tiny job's peak would be this process's size at exec
                os.write(writer, b"%d" % (procfs.number(procfs.read("/proc/self/status"), b"VmHWM:") or 0))
            finally:
                launch.become(on_failure=lambda code: os.write(writer, b" %d" % code))
        os.close(writer)
        procfs.rename_self()
        report = b""
        while chunk := os.read(reader, 64):  # ends at exec
            report += chunk
        os.close(reader)
        size, _, code = report.partition(b" ")
        self.inherited_kb = int(size or 0) + _EXEC_MARGIN_KB
        self.exec_errno = int(code) if code else None

    def send(self, number: int) -> None:
        if not self._is_reaped:
            try:
                os.kill(self.pid, number)
            except OSError:
                pass

    def wait(self, hold_back: Callable[[int], bool] | None = None) -> tuple[int, struct_rusage]:
        """Pass signals on until the child ends, except those for which `hold_back` is true."""
        while True:
            info = signal.sigwaitinfo(self._awaited)
            number = info.si_signo
            if number == signal.SIGCHLD:
                if result := self._reap():
                    return result
            elif self._is_for_child(info):
                is_from_parent = info.si_pid == os.getppid()
                self.was_told_to_stop |= is_from_parent and number != signal.SIGCONT
                if not (hold_back and hold_back(number)):
                    self.send(number)

    def _is_for_child(self, info: signal.struct_siginfo) -> bool:
        number, sender = info.si_signo, info.si_pid
        if sender in (self.pid, os.getpid()) or (info.si_code == _SENT_BY_KERNEL and not self._own_session):
            return False  # it came from the child or from us, or the terminal sent it to us both
        if self._is_whole_job and sender not in (0, os.getppid()) and info.si_uid == os.getuid():
            found = procfs.stat(sender)
            if not found or found.session == self.pid:
                return False  # the job is clearing up, as with `pkill -f python`, and has hit us by chance
        if number == signal.SIGCONT:  # HTCondor continues each process of a job by itself
            was_stopped, self._may_be_stopped = self._may_be_stopped, False
            return was_stopped
        self._may_be_stopped |= number in _TERMINAL_STOPS
        return True

    def _reap(self) -> tuple[int, struct_rusage] | None:
        # Any child, since the first process of a PID namespace is given the orphans.
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid == self.pid:
                found = procfs.stat(self.pid)
                self.had_children = not found or found.reaped_faults > 0
                self._is_reaped = True
                return os.wait4(self.pid, 0)[1:]
            os.waitpid(ended.si_pid, 0)
        return None

    def stop_passing_signals(self) -> None:
        """Once the child has ended: from here on, a signal ends this process."""
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._awaited)

    def end_alike(self, status: int) -> NoReturn:
        """End this process the way that the child ended."""
        try:
            if os.WIFSIGNALED(status):
                self._die_by(os.WTERMSIG(status), os.WCOREDUMP(status))
        finally:
            os._exit(os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status))

    def _die_by(self, number: int, dumped_core: bool) -> None:
        try:
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (1, 1) if resource.getrlimit(resource.RLIMIT_CORE)[1] else (0, 0))
            if dumped_core and self._own_session:  # the starter looks for a core file by our PID
                os.rename(f"core.{self.pid}", f"core.{os.getpid()}")
        except (ImportError, OSError):
            pass
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {number})
        os.kill(os.getpid(), number)


def _limit_stack(size: int) -> None:
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_STACK, (size, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    except (ImportError, ValueError):  # the job then has a larger stack than it asked for
        pass


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY))
    except OSError:
        return False
    return True
