"""What a workflow's failed jobs share, and its good ones lack."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...jobs.outcome import State
from ...sizing.run import JobId
from ...text import count_of
from ..finding import FAILED, SUCCEEDED, Finding
from ..job import Job
from ..remedy import LivePool
from ..requests import add_requests
from . import ending, machine, stderr, step


def findings(jobs: list[Job], live: LivePool | None = None, siblings: list[Job] | None = None) -> list[Finding]:
    """`siblings` may also have jobs that no longer count, as they still show what their kind needs."""
    finished = [job for job in jobs if job.state in (State.SUCCEEDED, State.FAILED)]
    workflows: dict[tuple[str | None, str], list[Job]] = {}
    for job in finished:
        if not job.is_dagman:
            workflows.setdefault((job.run.kind.owner, job.workflow), []).append(job)
    found = [pair for members in workflows.values() for pair in _of_workflow(members)]
    add_requests([(finding, same) for finding, same in found if finding.cause == "oom"], siblings or jobs, live)
    return [*(finding for finding, _ in found), *_of_dagman(jobs)]


def doubtful_successes(jobs: list[Job], named: Collection[JobId]) -> Iterator[Finding]:
    """A script may lose its program's exit status. That is looked into only for a job that was asked about."""
    for job in jobs:
        if job.state is State.SUCCEEDED and (job.id in named or len(jobs) == 1) and (lines := stderr.traceback_of(job)):
            fix = "If the program did fail, have the job's script pass its exit status on, as with `set -e`."
            yield Finding(
                SUCCEEDED, "traceback", ", but its standard error ends in a traceback", lines, fix, jobs=[job.id]
            )


def _of_workflow(finished: list[Job]) -> Iterator[tuple[Finding, list[Job]]]:
    failed = [job for job in finished if job.state is State.FAILED]
    if not failed:
        return
    for cause in dict.fromkeys(job.site_cause for job in failed if job.site_cause):
        jobs = [job for job in failed if job.site_cause == cause]
        evidence = [ending.summary(jobs), *stderr.evidence(jobs, finished)]
        ids = [job.id for job in jobs]
        yield Finding(FAILED, "site", cause.clause, evidence, cause.fix, whose=cause.whose, jobs=ids), jobs
    failed = [job for job in failed if not job.site_cause]
    for finding, jobs in machine.findings(
        [job for job in finished if not job.site_cause or job.state is not State.FAILED]
    ):
        finding.evidence += [ending.summary(jobs), *stderr.evidence(jobs, finished)]
        blamed = set(finding.jobs)
        failed = [job for job in failed if job.id not in blamed]
        yield finding, jobs
    for finding, jobs in ending.findings(failed):
        finding.evidence += [
            *step.evidence(jobs, finished),
            *_retried(jobs, finished),
            *stderr.evidence(jobs, finished),
        ]
        yield finding, jobs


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
