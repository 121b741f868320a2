"""The meter's latest record, in a nameless file for `job_exit` and `condor-hooks ps` to read.

It is reached through /proc/PID/fd, which the kernel opens only to the job's user and to root.
So there is no name for another user to take first, and nothing to clean up.
"""

from __future__ import annotations

import os
import stat

from ..system import procfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..record.runs import Record

DESCRIPTOR = 77
_MAGIC = b"# condor-hooks meter 1\n"
_SIZE = 4096


def create() -> None:
    try:
        descriptor = os.memfd_create("condor-hooks-meter")
    except (AttributeError, OSError):  # a Python built against an old C library
        descriptor = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
    os.write(descriptor, _MAGIC)
    os.dup2(descriptor, DESCRIPTOR, inheritable=False)
    os.close(descriptor)


def post(record: Record) -> None:
    from ..classads import format_ad  # a hook call that only looks for a board does without it

    os.pwrite(DESCRIPTOR, (_MAGIC + format_ad(record)).ljust(_SIZE), 0)


def read(pid: int) -> Record | None:
    """The record that `pid` last posted, or None if it is no meter."""
    from ..classads import parse_ad

    text = _read_text(pid)
    for _ in range(10):  # until two reads agree, as a post may be half written
        text, earlier = _read_text(pid), text
        if text == earlier:
            break
    return parse_ad(text).to_dict() if text else None


def find_meter(starter: int) -> int | None:
    """The child of the starter that has a board."""
    return next((pid for pid in procfs.children(starter) if _read_text(pid)), None)


def _read_text(pid: int) -> bytes:
    path = f"/proc/{pid}/fd/{DESCRIPTOR}"
    try:
        # A job's own descriptor 77 must not even be opened: that could break its lease, or wake a pipe.
        if not os.readlink(path).startswith(("/memfd:condor-hooks-meter", "/dev/shm/#")):
            return b""
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            text = os.read(descriptor, _SIZE) if stat.S_ISREG(os.fstat(descriptor).st_mode) else b""
        finally:
            os.close(descriptor)
    except OSError:
        return b""
    return text if text.startswith(_MAGIC) else b""
