"""The selected jobs, from their files, the queue and the history."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable

from ..htcondor.site import has_htcondor
from ..jobs.read import read
from ..pool.schedd import Schedd
from ..selection import Selection
from ..sizing.run import JobId
from ..system.errors import UserError
from .job import ATTRIBUTES, Job, job_of

_A_DAY = 86400


def jobs_in_files(selection: Selection, schedd: Schedd) -> list[Job]:
    """Of two ads of one job, the later counts."""
    jobs = (
        job_of(ad, is_in_queue=False)
        for ad in filter(selection.matches, read(selection.files, ATTRIBUTES, schedd.problems))
    )
    return list({job.run.global_id or job.id: job for job in jobs}.values())


def needs_schedd(selection: Selection, from_files: Iterable[Job]) -> bool:
    """A history says all that there is. An event log lacks the requirements and the files' names."""
    if not selection.files:
        if not has_htcondor():
            raise UserError(
                "HTCondor is not on the PATH, so there is no queue here. Name a history file or a job's log."
            )
        return True
    return has_htcondor() and any(job.run.kind.owner is None for job in from_files)


def queued_jobs(selection: Selection, schedd: Schedd, only: str = "true") -> list[Job]:
    ads = schedd.queue(ATTRIBUTES, f"({selection.constraint()}) && ({only})")
    return [job_of(ad, is_in_queue=True) for ad in ads if selection.matches(ad)]


def finished_jobs(selection: Selection, schedd: Schedd, after: JobId | None = None) -> list[Job]:
    constraint = selection.constraint()
    ads = schedd.history_since(after, ATTRIBUTES, constraint) if after else schedd.history(ATTRIBUTES, constraint)
    return [job_of(ad, is_in_queue=False) for ad in ads if selection.matches(ad)]


def combined(from_files: list[Job], queued: list[Job], finished: list[Job]) -> list[Job]:
    """The history is read after the queue, so it has the last word."""
    if from_files:
        # The history also has the jobs of earlier logs that had the same name.
        first = min(job.id for job in from_files)
        finished = [job for job in finished if job.id >= first or job.is_dagman]
    known = {job.id: job for job in (*queued, *finished)}
    return [*(job for job in from_files if job.id not in known), *known.values()]


def recent(selection: Selection, since: float | None, jobs: list[Job], idle: Collection[JobId] = ()) -> list[Job]:
    """Of a user's finished jobs only the last day's count, and those whose cluster or DAG is still in the queue."""
    if since is None and (not selection.words or any(job.run.kind.owner in selection.words for job in jobs)):
        since = time.time() - _A_DAY
    if since is None:
        return jobs
    active = {job.id[0] for job in jobs if job.run.outcome.is_in_queue} | {cluster for cluster, _ in idle}
    return [job for job in jobs if job.id[0] in active or job.ad["DAGManJobId"] in active or _ended_at(job) >= since]


def _ended_at(job: Job) -> float:
    return float(max(job.run.phases.end or 0, job.ad["EnteredCurrentStatus"] or 0))
