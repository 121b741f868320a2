"""Reading a job's files. A job names what it likes: a pipe or a device must not hang us, nor a huge file fill us."""

from __future__ import annotations

import errno
import os
import stat
from typing import IO


def open_regular(path: str) -> IO[bytes]:
    if "\0" in path or not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "Not a regular file")
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY), "rb")


def has_crlf_first_line(path: str | None) -> bool:
    try:
        with open_regular(path or "") as file:
            line = file.readline(512)
    except OSError:
        return False
    return line.startswith(b"#!") and line.endswith(b"\r\n")


def to_unix_line_ends(path: str) -> list[str]:
    return ["sed", "-i", "--follow-symlinks", r"s/\r$//", path]
