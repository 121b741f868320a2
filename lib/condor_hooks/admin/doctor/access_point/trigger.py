"""The trigger for finished jobs."""

from __future__ import annotations

import time
from pathlib import Path

from ....classads import clean_text
from ....htcondor.site import Site
from ....system.rights import as_owner_of
from ....system.units import format_duration
from ....trigger.spool import Spool
from ...enabling import RESTART_SCHEDD
from ..finding import Finding, Findings

_BACKLOG_SECONDS = 60


def _triggers(site: Site) -> Findings:
    if "job-finished" not in site.enabled:
        return
    spool = Spool(Path(site.get("CONDOR_HOOKS_FINISHED_DIR", "SCHEDD")))
    if site.get("PER_JOB_HISTORY_DIR", "SCHEDD") != str(spool.incoming):
        problem = f"PER_JOB_HISTORY_DIR is set in {site.where('PER_JOB_HISTORY_DIR', 'SCHEDD')}, so no trigger runs."
        yield Finding(
            "error",
            "shadowed",
            problem,
            "There can be only one. Feed its reader from a trigger and remove that setting, or disable job-finished.",
        )
    with as_owner_of(spool.folder.parent):
        backlogs = list(spool.backlogs())
    for backlog in backlogs:
        age = time.time() - backlog.since
        if age > _BACKLOG_SECONDS or backlog.problem:
            waiting = f"{backlog.records} records have waited up to {format_duration(age)}"
            if backlog.trigger is None:
                yield Finding(
                    "error",
                    "backlog",
                    f"{waiting} in {spool.incoming}.",
                    f"Run `{RESTART_SCHEDD}`, and look for CONDOR_HOOKS_FINISHED in the SchedLog.",
                )
            else:
                problem = f"{waiting} for the trigger {backlog.trigger}. {clean_text(backlog.problem)}".strip()
                yield Finding(
                    "warning", "backlog", problem, f"Mend the trigger, or remove it and {spool.queue(backlog.trigger)}."
                )


CHECKS = (_triggers,)
