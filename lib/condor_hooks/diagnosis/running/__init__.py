"""The running jobs that need a look: one module for each reason."""

from __future__ import annotations

import time

from ...jobs.outcome import State
from ...pool.schedd import Schedd
from ...text import job_id
from ..finding import RUNNING, Finding
from ..idle import evicted
from ..job import Job
from . import near_limit, quiet, slow
from .figures import Concern, Figures, figures_of


def concerns(running: list[Figures], usual: slow.UsualTimes, now: float) -> list[Concern]:
    found: list[Concern | None] = []
    for each in running:
        found += [*near_limit.concerns(each, now), quiet.concern(each, now), slow.concern(each, usual, now)]
    return [concern for concern in found if concern]


def findings(jobs: list[Job], schedd: Schedd) -> list[Finding]:
    """A job is told once, by its first concern."""
    restarting = evicted.troubled_among([job for job in jobs if job.state is State.RUNNING], jobs)
    told = {job.id for job in restarting}
    found: dict[str, Finding] = {}
    for concern in concerns(figures_of(jobs, schedd), slow.usual_times(jobs), time.time()):
        if concern.job.id not in told:
            told.add(concern.job.id)
            finding = found.setdefault(concern.cause, Finding(RUNNING, concern.cause, concern.clause, fix=concern.fix))
            finding.jobs.append(concern.job.id)
            if len(finding.jobs) <= 5:
                finding.evidence.append(f"{job_id(concern.job.id)} {concern.detail}.")
    return [*evicted.findings(restarting, RUNNING), *found.values()]
