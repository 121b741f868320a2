"""The one runner for a site's own programs: health checks, triggers and probed commands.

A script leads a process group of its own, with default signals, so that it can reach none of our processes. Its time is
bounded, only the start of its output is kept, and what it leaves running ends with it.
"""

from __future__ import annotations

import os
import select
import time

from . import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Collection, Iterable, Sequence
else:
    import _signal as signal  # the same functions, without the cost of enum

KEPT_BYTES = 1 << 14
_LEFTOVERS = ("~", ".bak", ".disabled", ".rpmsave", ".rpmnew", ".dpkg-old", ".dpkg-dist", ".dpkg-new")
_PR_SET_CHILD_SUBREAPER = 36
_PIPE_BYTES = 1 << 16


def executables_in(folder: str) -> list[str]:
    """In order of name, without hidden files and what editors and package managers leave."""
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError:
        return []
    paths = [os.path.join(folder, name) for name in names if not name.startswith(".") and not name.endswith(_LEFTOVERS)]
    # By its mode, not by access(): one that we may not run should fail aloud.
    return [path for path in paths if os.path.isfile(path) and os.stat(path).st_mode & 0o111]


class Script:
    """A running script. Once `has_ended()`, `status` is its exit code, or minus its signal."""

    def __init__(
        self, command: Sequence[str], environment: dict[str, str], timeout: float, stdin: int | None = None
    ) -> None:
        self.status: int | None = None
        self.timed_out = False
        self._deadline = time.monotonic() + timeout
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()
        self._kept = {out: b"", err: b""}
        self.pipes = [out, err]  # those that are still open
        streams = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0) if stdin is None else (os.POSIX_SPAWN_DUP2, stdin, 0),
            (os.POSIX_SPAWN_DUP2, out_end, 1),
            (os.POSIX_SPAWN_DUP2, err_end, 2),
        ]
        defaults = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
        try:
            self.pid = os.posix_spawn(
                command[0],
                list(command),
                environment,
                file_actions=streams,
                setpgroup=0,
                setsigdef=defaults,
                setsigmask=(),
            )
        except BaseException:
            self.close()
            raise
        finally:
            os.close(out_end)
            os.close(err_end)

    @property
    def stdout(self) -> str:
        return [*self._kept.values()][0].decode("utf-8", "replace")  # noqa: RUF015

    @property
    def stderr(self) -> str:
        return [*self._kept.values()][1].decode("utf-8", "replace")

    def has_ended(self) -> bool:
        """Never waits. It goes by the process and not its pipes, which a child may hold open."""
        if self.status is None:
            death = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            self._read()
            if death:
                self.kill()  # before it is reaped, while no other process can have its group's number
                self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                self.close()
            elif time.monotonic() > self._deadline:
                self.timed_out = True
                self.kill()
        return self.status is not None

    def kill(self) -> None:
        if self.status is None:
            _kill_group(self.pid)

    def _read(self) -> None:
        for pipe in select.select(self.pipes, [], [], 0)[0]:
            chunk = os.read(pipe, _PIPE_BYTES)
            self._kept[pipe] += chunk[: KEPT_BYTES - len(self._kept[pipe])]
            if not chunk:
                self.pipes.remove(pipe)
                os.close(pipe)

    def close(self) -> None:
        while self.pipes:
            os.close(self.pipes.pop())


def wait_for_output(scripts: Iterable[Script], seconds: float) -> None:
    select.select([pipe for script in scripts for pipe in script.pipes], [], [], seconds)


def run_script(command: Sequence[str], environment: dict[str, str], timeout: float) -> Script:
    """Raises TimeoutError if it had to be killed."""
    script = Script(command, environment, timeout)
    while not script.has_ended():
        wait_for_output([script], 0.01)
    if script.timed_out:
        raise TimeoutError(f"no answer in {timeout:g} s")
    return script


def adopt_orphans() -> None:
    """Have daemons that a script starts become our children, so that `end_children` finds them."""
    try:
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    except (ImportError, OSError, AttributeError):
        pass


def end_children(but_groups: Collection[int] = ()) -> None:
    def doomed() -> list[int]:
        children = procfs.children(os.getpid())
        return [pid for pid in children if (found := procfs.stat(pid)) and found.group not in but_groups]

    deadline = time.monotonic() + 1  # one in uninterruptible sleep cannot be waited for
    while (children := doomed()) and time.monotonic() < deadline:
        for pid in children:
            _kill_group(pid)
            os.waitpid(pid, os.WNOHANG)
        time.sleep(0.002)


def _kill_group(pid: int) -> None:
    for target in (-pid, pid):
        try:
            os.kill(target, signal.SIGKILL)
        except OSError:
            pass
