"""File systems that jobs count on. One that is stale raises, and one that hangs runs into the timeout."""

from __future__ import annotations

import contextlib
import os
from functools import partial
from pathlib import Path

from ...htcondor.settings import Setting, Settings
from ...system import procfs
from ..catalog import state_folder
from ..verdicts import FAILED, PASSED, Checks, Verdict

MOUNTS = Setting(
    "HEALTH_MOUNTS",
    "",
    "`mount`: mount points that must be mounted and answer, and not have turned read-only. "
    "Add `:rw` if one must be writable, or `:ro` if it need not",
)
SETTINGS = (MOUNTS,)


def _mount_at(folder: str) -> tuple[str, str] | None:
    """The topmost one's own options, and its root within its file system."""
    escaped = "".join(f"\\{ord(char):03o}" if char in " \t\n\\" else char for char in os.path.realpath(folder))
    for line in reversed(os.fsdecode(procfs.read("/proc/self/mountinfo")).split("\n")):
        words = line.split(" ")
        if words[4:5] == [escaped] and " - autofs " not in line:
            return words[5], words[3]
    return None


def mount(folder: str, mode: str, was_writable: Path | None, was_failing: bool) -> Verdict:
    with os.scandir(folder) as entries:  # has autofs mount it
        next(entries, None)
    is_read_only = os.statvfs(folder).f_flag & os.ST_RDONLY  # unlike a listing, never answered from the cache
    if not (found := _mount_at(folder)):
        return FAILED, "not mounted"
    if found[1].endswith("//deleted"):
        return FAILED, "the source of this bind mount is gone"
    if not is_read_only and was_writable:
        with contextlib.suppress(OSError):
            was_writable.touch()
    # After an error, the kernel makes the file system read-only under a mount that still says rw.
    should_be_writable = mode == "rw" or found[0].startswith("rw") or (was_writable and was_writable.exists())
    return (FAILED, "read-only") if is_read_only and mode != "ro" and should_be_writable else PASSED


def checks(settings: Settings) -> Checks:
    found: Checks = {}
    state = state_folder(settings, "health")
    for entry in settings.names(MOUNTS):
        folder, mode = (entry[:-3], entry[-2:]) if entry.endswith((":ro", ":rw")) else (entry, "")
        mark = Path(state, f"writable {folder.replace('/', '%')[-200:]}") if state else None
        found[f"mount {folder}"] = partial(mount, folder, mode, mark)
    return found
