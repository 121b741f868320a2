"""Reading a file that a job's owner has named. A pipe or a device must not hang us, nor a huge file fill us."""

from __future__ import annotations

import errno
import os
import stat
from typing import IO

from .rights import as_uid

_MOST_BYTES = 1 << 20


def open_regular(path: str | os.PathLike[str], uid: int) -> IO[bytes]:
    """Root opens it with the rights of the user who chose the path."""
    with as_uid(uid):
        if "\0" in os.fspath(path) or not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb")


def is_readable(path: str | os.PathLike[str], uid: int) -> bool:
    try:
        open_regular(path, uid).close()
    except OSError:
        return False
    return True


def end_of(path: str | os.PathLike[str], uid: int, size: int = _MOST_BYTES) -> str:
    """The last bytes as text, which for a small file is all of it. Empty if it cannot be read."""
    try:
        with open_regular(path, uid) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
            return file.read(size).decode("utf-8", "replace")
    except OSError:
        return ""


def names_in_folder(folder: str | os.PathLike[str], uid: int) -> list[str]:
    try:
        with as_uid(uid):
            return os.listdir(folder)
    except (OSError, ValueError):
        return []
