"""What a job's own files show, on the access point."""

from __future__ import annotations

import difflib
import os

from ..system.files import names_in_folder, open_regular
from ..system.rights import as_uid


def first_bytes(path: str | None, uid: int) -> bytes:
    try:
        with open_regular(path or "", uid) as file:
            return file.read(512)
    except OSError:
        return b""


def has_crlf_first_line(path: str | None, uid: int) -> bool:
    line = first_bytes(path, uid).partition(b"\n")[0]
    return line.startswith(b"#!") and line.endswith(b"\r")


def to_unix_line_ends(path: str) -> list[str]:
    return ["sed", "-i", "--follow-symlinks", r"s/\r$//", path]


def may(path: str, mode: int, uid: int) -> bool:
    """Whether it is there, and allows os.R_OK or the like."""
    with as_uid(uid):
        return "\0" not in path and os.access(path, mode, effective_ids=True)


def meant_for(path: str, uid: int) -> str | None:
    """The one file beside it whose name is nearly the same. Another number makes another file, and no slip."""
    folder, name = os.path.split(path)
    digits = list(filter(str.isdigit, name))
    names = [each for each in names_in_folder(folder, uid)[:10_000] if list(filter(str.isdigit, each)) == digits]
    near = difflib.get_close_matches(name, names, 2, 0.8)
    return near[0] if len(near) == 1 and near[0] != name else None
