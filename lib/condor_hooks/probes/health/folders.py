"""The folders in which jobs write."""

from __future__ import annotations

import os
import shutil
import tempfile
from functools import partial

from ...htcondor.settings import Macro, Setting, Settings
from ..verdicts import FAILED, MIB, PASSED, Checks, Verdict, at_least

FOLDERS = Setting(
    "HEALTH_FOLDERS",
    "",
    "`write`: folders that must take a write. The default is `$(EXECUTE)`, and `/tmp` if jobs share it",
)
MIN_DISK_MB = Setting("HEALTH_MIN_DISK_MB", "1024", "`disk`: free space in each of them")
MIN_INODES = Setting("HEALTH_MIN_INODES", "10000", "`inodes`: free inodes in each of them")
EXECUTE, PRIVATE_FOLDERS = Macro("EXECUTE"), Macro("MOUNT_UNDER_SCRATCH")
SETTINGS = (FOLDERS, MIN_DISK_MB, MIN_INODES, EXECUTE, PRIVATE_FOLDERS)


def disk(folder: str, least_mb: float, was_failing: bool) -> Verdict:
    return at_least(shutil.disk_usage(folder).free / MIB, least_mb, "MiB free", was_failing)


def inodes(folder: str, least: float, was_failing: bool) -> Verdict:
    counts = os.statvfs(folder)
    return at_least(counts.f_favail, least, "free", was_failing) if counts.f_files else PASSED  # btrfs has no limit


def write(folder: str, was_failing: bool) -> Verdict:
    data = os.urandom(4096)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(data)
        os.fsync(file.fileno())
        file.seek(0)
        return PASSED if file.read() == data else (FAILED, "what was written reads back changed")


def checks(settings: Settings) -> Checks:
    # By default each job has a /tmp of its own, in its scratch folder.
    shared_tmp = "" if "/tmp" in settings.names(PRIVATE_FOLDERS) else "/tmp"
    found: Checks = {}
    for folder in settings.names(FOLDERS) or filter(None, (settings.raw(EXECUTE), shared_tmp)):
        found[f"disk {folder}"] = partial(disk, folder, settings.number(MIN_DISK_MB))
        found[f"inodes {folder}"] = partial(inodes, folder, settings.number(MIN_INODES))
        found[f"write {folder}"] = partial(write, folder)
    return found
