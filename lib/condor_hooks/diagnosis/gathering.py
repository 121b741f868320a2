"""The selected jobs, from their files, the queue and the history."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from ..dags.dag import dag_of_log
from ..htcondor import codes
from ..htcondor.site import has_htcondor
from ..jobs.ad import Ad
from ..jobs.read import read
from ..jobs.sources.excerpt import LARGE_LOG_BYTES, of_troubled_jobs
from ..jobs.sources.finding import Source
from ..pool.schedd import Schedd
from ..selection import Selection
from ..sizing.run import JobId
from ..system.errors import UserError
from . import site_causes
from .job import ATTRIBUTES, Job, job_of
from .site_causes import SiteCause
from .workflow.dagman import dag_of

_A_DAY = 86400
_RECENT_ADS = 20_000  # in which DAGMan's own job is looked for. It ends last, so it is seldom further back
_NAMES_A_DAGMAN = re.compile(r"(?:.+\+)?(\d{1,10})")  # its cluster, or the batch name that it gives its jobs


def as_dag(selection: Selection, schedd: Schedd) -> Selection:
    """A DAG's cluster or batch name means what its file means, with its sub-DAGs and rescue runs."""
    found = _NAMES_A_DAGMAN.fullmatch(selection.words[0]) if len(selection.words) == 1 else None
    if not found or selection.files or selection.dags or not has_htcondor():
        return selection
    constraint = f"ClusterId == {int(found[1])}"
    try:
        ads = list(schedd.queue(ATTRIBUTES, constraint, "-limit", "1"))
        ads = ads or list(
            schedd.history_since(None, ATTRIBUTES, constraint, "-match", "1", "-scanlimit", str(_RECENT_ADS))
        )
    except UserError:  # reading the jobs will say what is wrong
        return selection
    dagmen = [
        job_of(ad, is_in_queue=False) for ad in ads if ad["JobUniverse"] == codes.SCHEDULER and selection.matches(ad)
    ]
    dags = [dag for job in dagmen if job.is_dagman and (dag := dag_of(job))]
    return replace(selection, dags=dags, conditions=selection.conditions[1:], names=[]) if dags else selection


class JobReader:
    def __init__(self, schedd: Schedd, causes: tuple[SiteCause, ...] = ()) -> None:
        self.causes = causes
        self._schedd = schedd
        self._attributes = ATTRIBUTES + site_causes.attributes_for(causes)
        self._has_only_excerpts = False

    def in_files(self, selection: Selection) -> list[Job]:
        """Of two ads of one job, the later counts."""
        ads = read([self._part_of(file) for file in selection.files], self._attributes, self._schedd.problems)
        if selection.dags:  # a node's own log also has its jobs of earlier runs, and the DAG's has those that count
            ads = (ad for ad in ads if ad["DAGManNodesLog"] or not ad["DAGNodeName"])
        jobs = self._jobs(selection, ads, is_in_queue=False)
        return list({job.run.global_id or job.id: job for job in jobs}.values())

    def queued(self, selection: Selection, only: str = "true") -> list[Job]:
        ads = self._schedd.queue(self._attributes, f"({selection.constraint()}) && ({only})")
        return self._jobs(selection, ads, is_in_queue=True)

    def finished(self, selection: Selection, after: JobId | None = None) -> list[Job]:
        if self._has_only_excerpts:  # DAGMan has counted them, and the history would take as long as the log
            return []
        schedd, attributes, constraint = self._schedd, self._attributes, selection.constraint()
        ads = schedd.history_since(after, attributes, constraint) if after else schedd.history(attributes, constraint)
        return self._jobs(selection, ads, is_in_queue=False)

    def _jobs(self, selection: Selection, ads: Iterable[Ad], is_in_queue: bool) -> list[Job]:
        return [job_of(ad, is_in_queue, self.causes) for ad in ads if selection.matches(ad)]

    def _part_of(self, file: Source) -> Source:
        """Of a large DAG's log only what has gone wrong is needed, with a sample of the rest to compare it with."""
        is_large = isinstance(file, Path) and file.stat().st_size > LARGE_LOG_BYTES
        dag = dag_of_log(str(file)) if is_large else None
        if not dag or not dag.account or dag.account.total is None:
            return file
        excerpt = of_troubled_jobs(Path(str(file)), {failure.cluster for failure in dag.account.failures.values()})
        if excerpt.left_out:
            self._has_only_excerpts = True
            counted = f"{excerpt.jobs:,} of its {excerpt.jobs + excerpt.left_out:,} jobs"
            what = f"counts of jobs are of {counted}: those in trouble, and a sample. `report` reads all"
            self._schedd.problems.add(excerpt.name, None, what)
        return excerpt


def needs_schedd(selection: Selection, from_files: Iterable[Job]) -> bool:
    """A history says all that there is. An event log lacks the requirements and the files' names."""
    if not selection.files and not selection.dags:
        if not has_htcondor():
            raise UserError(
                "HTCondor is not on the PATH, so there is no queue here. Name a history file or a job's log."
            )
        return True
    return has_htcondor() and (bool(selection.dags) or any(job.run.kind.owner is None for job in from_files))


def combined(selection: Selection, from_files: list[Job], queued: list[Job], finished: list[Job]) -> list[Job]:
    """The history is read after the queue, so it has the last word."""
    if from_files and not selection.first_cluster:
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
