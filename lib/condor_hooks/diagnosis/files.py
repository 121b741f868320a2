"""What a job's own files show on the access point, and the commands that mend them.

Each `to_` function gives no command if that user could not run it, or if it would not help.
"""

from __future__ import annotations

import difflib
import os
import stat
from collections.abc import Sequence
from pathlib import Path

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


def to_unix_line_ends(path: str, uid: int) -> list[list[str]]:
    # sed puts a new file in the old one's place, so it is the folder that must be writable.
    with as_uid(uid):
        folder = os.path.dirname(os.path.realpath(path))
    return [["sed", "-i", "--follow-symlinks", r"s/\r$//", path]] if may(folder, os.W_OK, uid) else []


def to_make_executable(path: str, uid: int) -> list[list[str]]:
    return [["chmod", "+x", path]] if _own_file_lacks(path, stat.S_IXUSR, uid) else []


def to_make_readable(paths: Sequence[str], uid: int) -> list[list[str]]:
    return [["chmod", "u+r", *paths]] if all(_own_file_lacks(path, stat.S_IRUSR, uid) for path in paths) else []


def to_make_folders(folders: Sequence[str], uid: int) -> list[list[str]]:
    for folder in folders:
        nearest = next((str(each) for each in Path(folder).parents if may(str(each), os.F_OK, uid)), "")
        if may(folder, os.F_OK, uid) or not may(nearest, os.W_OK | os.X_OK, uid):
            return []
    return [["mkdir", "-p", *folders]]


def _own_file_lacks(path: str, permission: int, uid: int) -> bool:
    try:
        with as_uid(uid):
            status = os.stat(path)
    except (OSError, ValueError):
        return False
    return status.st_uid == uid and not status.st_mode & permission
