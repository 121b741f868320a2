"""What the job would have inherited from the starter, had our shell and Python not come first."""

from __future__ import annotations

import os

from ...system import procfs
from ..supervisor import Launch

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

# The first line of hooks/job_wrapper adds these two, and then sets the three below.
_SET_ASIDE = {b"_was_LC_ALL": b"LC_ALL", b"_was_LD_PRELOAD": b"LD_PRELOAD"}
_SET_BY_US = (b"LC_ALL", b"LD_PRELOAD", b"SHELL")


def take_from(fork: int, command: list[str]) -> Launch:
    """`fork` is a stopped copy of hooks/job_wrapper, which still has what the starter passed. This ends it."""
    environment = procfs.environment(fork)
    status = procfs.read(f"/proc/{fork}/status")
    ignored = status.partition(b"\nSigIgn:")[2].partition(b"\n")[0] or b"1000"  # SIGPIPE, as the starter has it
    try:
        os.kill(fork, signal.SIGKILL)
        os.waitpid(fork, 0)
    except OSError:
        pass
    return Launch(command, _without_ours(environment), int(ignored, 16), search_path=False)


def _without_ours(environment: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """env(1) changes a variable in its place, and appends one that the job did not have."""
    names = list(environment)
    appended = names[names.index(b"_was_LC_ALL") :] if b"_was_LC_ALL" in names else []
    for saved, name in _SET_ASIDE.items():
        if saved in environment:
            environment[name] = environment.pop(saved)
    for name in _SET_BY_US:
        if name in appended:
            del environment[name]
    return environment
