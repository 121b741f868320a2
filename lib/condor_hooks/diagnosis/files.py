"""Reading a job's files. A job names what it likes: a pipe or a device must not hang us, nor a huge file fill us."""

from __future__ import annotations

import errno
import os
import stat
from typing import IO

from ..system.rights import as_owner_of_job


def open_regular(path: str, owner: str | None) -> IO[bytes]:
    """Root opens it as the job's owner, who chose the path."""
    with as_owner_of_job(owner):
        if "\0" in path or not stat.S_ISREG(os.stat(path).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb")


def has_crlf_first_line(path: str | None, owner: str | None) -> bool:
    try:
        with open_regular(path or "", owner) as file:
            line = file.readline(512)
    except OSError:
        return False
    return line.startswith(b"#!") and line.endswith(b"\r\n")


def to_unix_line_ends(path: str) -> list[str]:
    return ["sed", "-i", "--follow-symlinks", r"s/\r$//", path]
