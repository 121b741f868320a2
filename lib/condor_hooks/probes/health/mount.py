"""File systems that jobs count on."""

from __future__ import annotations

import os
from functools import partial

from ...htcondor.settings import Setting, Settings
from ..verdicts import FAILED, PASSED, Checks, Verdict

MOUNTS = Setting("HEALTH_MOUNTS", "", "`mount`: mount points that must be mounted and answer")
SETTINGS = (MOUNTS,)


def mount(folder: str, was_failing: bool) -> Verdict:
    import psutil

    with os.scandir(folder) as entries:  # has autofs mount it
        next(entries, None)
    os.statvfs(folder)  # unlike a listing, never answered from the cache
    mounts = {part.mountpoint for part in psutil.disk_partitions(all=True) if part.fstype != "autofs"}
    return PASSED if os.path.realpath(folder) in mounts else (FAILED, "not mounted")


def checks(settings: Settings) -> Checks:
    return {f"mount {folder}": partial(mount, folder) for folder in settings.names(MOUNTS)}
