"""One look at the jobs: their workflows' verdicts, and the findings."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ..diagnosis import failed, gathering, idle, pending, placing, running, site_causes, stopped
from ..diagnosis.finding import PENDING, RUNNING, SUCCEEDED, Finding
from ..diagnosis.idle.queue import IdleQueue
from ..diagnosis.job import Job
from ..diagnosis.remedy import LivePool
from ..diagnosis.workflow import Workflow, workflows_of
from ..jobs.outcome import State
from ..pool.schedd import Schedd
from ..selection import Selection
from ..system.errors import UserError
from ..workflows.snakemake import PLUGIN
from . import autosize

# Idle jobs can be very many, and are read in a cheaper way. Only those that have run have more to tell.
_NOT_JUST_IDLE = "JobStatus != 1 || NumShadowStarts > 0"


class Answer(NamedTuple):
    workflows: list[Workflow]
    findings: list[Finding]
    counts: dict[str, int]  # of jobs, by state
    is_moving: bool  # something will still happen without a person
    is_all_of_workflows: bool  # and so their verdicts count every job

    @property
    def is_empty(self) -> bool:
        return not self.workflows and not any(self.counts.values())

    @property
    def has_succeeded(self) -> bool:
        unfinished = sum(self.counts.values()) - self.counts[SUCCEEDED]
        return not unfinished and all(workflow.state == SUCCEEDED for workflow in self.workflows)


def answer(selection: Selection, since: float | None, schedd: Schedd) -> Answer:
    reader = gathering.JobReader(schedd, site_causes.usable(schedd))
    from_files = reader.in_files(selection)
    live = LivePool(schedd)
    waiting = IdleQueue(live, reader.causes)
    queued: list[Job] = []
    finished: list[Job] = []
    factories: list[pending.Factory] = []
    if gathering.needs_schedd(selection, from_files):
        wanted = selection.in_the_schedd()
        try:
            # In the order in which a job goes through them, so that one that moves on is not missed.
            factories = pending.factories_of(wanted, schedd)
            waiting.read(wanted)
            queued = reader.queued(wanted, _NOT_JUST_IDLE)
            finished = reader.finished(wanted)
        except UserError as error:
            if not from_files and not selection.dags:
                raise
            schedd.problems.add("the queue", None, f"only the files are read ({error})")
    waiting.leave_out({job.id for job in (*queued, *finished) if job.state is not State.WAITING})
    idle_ids = waiting.ids()
    jobs = gathering.combined(selection, [job for job in from_files if job.id not in idle_ids], queued, finished)
    workflows, with_past = workflows_of(selection, gathering.recent(selection, since, jobs, idle_ids))
    jobs = [job for job in with_past if not job.is_past or (job.id in selection.jobs and not job.is_dagman)]

    # The pool of this machine says nothing of jobs that it has never had.
    their_pool = live if queued or finished else None
    findings = [
        *idle.findings(waiting, jobs, schedd),
        *pending.findings(factories, jobs, waiting),
        *running.findings(jobs, schedd),
        *stopped.findings(jobs, selection, their_pool, with_past),
        *failed.findings(jobs, their_pool, with_past),
        *failed.doubtful_successes(jobs, selection.jobs),
        *(finding for workflow in workflows for finding in workflow.findings(jobs)),
    ]
    reachable = idle_ids | {job.id for job in queued}
    placing.complete(findings, {job.id: job for job in jobs}, reachable, schedd)
    autosize.add_lost_bets(findings, jobs)
    autosize.add_intentions(findings, reachable, schedd)

    stuck = {job for finding in findings if finding.is_stuck for job in finding.jobs}
    moving = (idle_ids | {job.id for job in jobs if job.run.outcome.is_in_queue and not job.is_dagman}) - stuck
    nodes = {**{job.id: job.node for job in jobs if job.node}, **waiting.nodes}
    for workflow in workflows:
        workflow.annotate(findings, nodes)
        workflow.note_if_stuck(stuck, moving, nodes)
    findings.sort(key=lambda finding: (finding.state == PENDING and bool(workflows), -finding.weight))
    # A DAG whose files cannot be read may be between two nodes.
    has_unseen_dag = not workflows and not stuck and any(job.is_dagman and job.run.outcome.is_in_queue for job in jobs)
    is_moving = bool(moving) or any(workflow.state == RUNNING for workflow in workflows) or has_unseen_dag
    is_moving |= not stuck and any(finding.cause == "not_materialized" for finding in findings)
    counts = _counts([job for job in jobs if job.id not in idle_ids], len(idle_ids), findings)
    others = {*idle_ids, *(job.id for job in jobs if job.run.kind.manager != PLUGIN.name and not job.is_dagman)}
    return Answer(workflows, findings, counts, is_moving, others <= nodes.keys())


def _counts(jobs: list[Job], just_idle: int, findings: list[Finding]) -> dict[str, int]:
    """DAGMan's own job counts only if something is wrong with it."""
    told = {job for finding in findings for job in finding.jobs}
    states = Counter(job.state for job in jobs if not job.is_dagman or job.id in told or len(jobs) == 1)
    states[State.WAITING] += just_idle
    to_come = sum(finding.pending for finding in findings if finding.state == PENDING)
    return {PENDING: to_come, **{state.value: states[state] for state in State}}
