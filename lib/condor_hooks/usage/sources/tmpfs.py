"""The folders in which a job's files would be memory."""

from __future__ import annotations

import os

from ...system import procfs


def may_have_been_used(folders: list[str], since: float) -> bool:
    """Whether one of them is on a tmpfs, and holds something or has changed since that Unix time."""
    mounts = procfs.read("/proc/self/mountinfo").split(b"\n")
    devices = {line.split()[2] for line in mounts if b" - tmpfs " in line}
    for folder in folders:
        try:
            status = os.stat(folder)
            if b"%d:%d" % (os.major(status.st_dev), os.minor(status.st_dev)) in devices and (
                status.st_mtime >= since or os.listdir(folder)
            ):
                return True
        except OSError:
            continue
    return False
