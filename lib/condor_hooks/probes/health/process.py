"""Daemons that jobs count on."""

from __future__ import annotations

from functools import partial

from ...htcondor.settings import Setting, Settings
from ...system import procfs
from ..verdicts import FAILED, PASSED, UNKNOWN, Checks, Verdict

PROCESSES = Setting("HEALTH_PROCESSES", "", "`process`: names of processes that must be running: `sssd, automount`")
SETTINGS = (PROCESSES,)


def process(name: str, was_failing: bool) -> Verdict:
    import psutil

    for found in psutil.process_iter(["name", "status"]):
        if found.info["name"] == name and found.info["status"] != psutil.STATUS_ZOMBIE:
            return PASSED
    return (FAILED, "not running") if procfs.stat(1) else (UNKNOWN, "hidepid hides other users' processes")


def checks(settings: Settings) -> Checks:
    return {f"process {name}": partial(process, name) for name in settings.names(PROCESSES)}
