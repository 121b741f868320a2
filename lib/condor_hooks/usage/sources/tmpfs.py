"""The folders in which a job's files would be memory."""

from __future__ import annotations

import os

from ...system import procfs


def folders_of(environment: dict[bytes, bytes]) -> list[str]:
    """Those of a job's usual folders that are on a tmpfs."""
    mounts = procfs.read("/proc/self/mountinfo").split(b"\n")
    devices = {line.split()[2] for line in mounts if b" - tmpfs " in line}
    found = []
    for folder in ("/dev/shm", "/tmp", "/var/tmp", os.fsdecode(environment.get(b"_CONDOR_SCRATCH_DIR", b"."))):
        try:
            device = os.stat(folder).st_dev
        except OSError:
            continue
        if b"%d:%d" % (os.major(device), os.minor(device)) in devices:
            found.append(folder)
    return found


def changed_at(folders: list[str]) -> list[int]:
    """When a name last came or went in each, in nanoseconds."""
    times = []
    for folder in folders:
        try:
            times.append(os.stat(folder).st_mtime_ns)
        except OSError:
            continue
    return times


def hold_something(folders: list[str]) -> bool:
    for folder in folders:
        try:
            with os.scandir(folder) as entries:
                if any(entries):
                    return True
        except OSError:
            continue
    return False
