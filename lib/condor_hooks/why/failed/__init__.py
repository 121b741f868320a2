"""What a workflow's failed jobs share, and its good ones lack."""

from __future__ import annotations

from collections.abc import Iterator

from ...jobs.outcome import State
from ..finding import FAILED, Finding
from ..job import Job
from ..words import count_of
from . import ending, machine, stderr, step


def findings(jobs: list[Job]) -> Iterator[Finding]:
    finished = [job for job in jobs if job.state in (State.SUCCEEDED, State.FAILED)]
    workflows: dict[tuple[str | None, str], list[Job]] = {}
    for job in finished:
        if not job.is_dagman:
            workflows.setdefault((job.run.kind.owner, job.workflow), []).append(job)
    for members in workflows.values():
        yield from _of_workflow(members)
    yield from _of_dagman(jobs)


def _of_workflow(finished: list[Job]) -> Iterator[Finding]:
    failed = [job for job in finished if job.state is State.FAILED]
    if not failed:
        return
    for finding, jobs in machine.findings(finished):
        finding.evidence += [ending.summary(jobs), *stderr.evidence(jobs, finished)]
        blamed = set(finding.jobs)
        failed = [job for job in failed if job.id not in blamed]
        yield finding
    for finding, jobs in ending.findings(failed):
        finding.evidence += [
            *step.evidence(jobs, finished),
            *_retried(jobs, finished),
            *stderr.evidence(jobs, finished),
        ]
        yield finding


def _retried(failed: list[Job], finished: list[Job]) -> list[str]:
    """A DAG's retry is a new job of the same node."""
    good = {job.node for job in finished if job.node and job.state is State.SUCCEEDED}
    count = sum(job.node in good for job in failed)
    return [f"For {count_of(count)} a retry of the node succeeded."] if count else []


def _of_dagman(jobs: list[Job]) -> Iterator[Finding]:
    """DAGMan fails whenever a node does. That is news only if none did."""
    troubled = {job.ad["DAGManJobId"] for job in jobs if job.state in (State.FAILED, State.REMOVED)}
    for job in jobs:
        if job.is_dagman and job.state is State.FAILED and job.id[0] not in troubled:
            log = (job.path("Err") or "its .lib.err").removesuffix(".lib.err")
            fix = f"A script may have failed, or a file may be wrong. Look for ERROR in {log}.dagman.out."
            yield Finding(
                FAILED, "dagman", ": DAGMan itself, and no failed job of its nodes was found", fix=fix, jobs=[job.id]
            )
