"""Why jobs are held or were removed. causes/ has the sentences, and these modules add what only `why` looks up."""

from __future__ import annotations

import re
from collections.abc import Hashable

from ...causes import explain
from ...htcondor import codes
from ...jobs.holds import Cause, Stop
from ...jobs.outcome import State
from ..access_point import AccessPoint
from ..failed import stderr
from ..finding import Finding
from ..idle.queue import IdleQueue
from ..job import Job
from ..subject import Subject
from ..words import some_of
from . import executable, policy, resources, run_time

_NUMBER = re.compile(r"(\d+)")
_SPOOLING = 16
# For these, a job that is released after the fix just carries on.
_THEN_RELEASE = (Cause.EXEC, Cause.INPUT, Cause.OUTPUT, Cause.CONTAINER, Cause.CREDENTIALS, Cause.PERSON)
_NAMED_IN_THE_AD = {
    Cause.CONTAINER: ("The image is", ("ContainerImage", "DockerImage")),
    Cause.CREDENTIALS: ("The proxy is", ("x509userproxy",)),
}


def findings(jobs: list[Job], subject: Subject, schedd: AccessPoint, idle: IdleQueue) -> list[Finding]:
    alike: dict[Hashable, list[Job]] = {}
    for job in jobs:
        if job.state in (State.HELD, State.REMOVED):
            alike.setdefault(_likeness(job), []).append(job)
    found = [(_finding(same), same) for same in alike.values()]
    policy.add_clauses(found, subject, schedd)
    resources.add_requests(found, schedd, idle)
    return [finding for finding, _ in found]


def _likeness(job: Job) -> Hashable:
    """Jobs that differ only in a number, as in in_1.dat and in_2.dat, have the same trouble."""
    cause, clause, _ = explain(job.stop)
    state = job.state, job.is_in_queue, job.was_removed_while_held
    if resource := resources.BY_CAUSE.get(cause):
        return state, _NUMBER.sub("0", clause), job.run.kind, job.run.usage(resource).limit
    if cause is Cause.PERSON or policy.is_quoted(job.stop):
        return state, clause
    return state, _NUMBER.sub("0", clause), executable.crlf_script(job) if cause is Cause.EXEC else None


def _finding(jobs: list[Job]) -> Finding:
    first = jobs[0]
    cause, _, fix = explain(first.stop)
    clause, variants = _folded(list(dict.fromkeys(explain(job.stop).clause for job in jobs)))
    finding = Finding(first.state.value, cause.name.lower(), clause, fix=fix, jobs=[job.id for job in jobs])
    if variants:
        finding.evidence.append(f"* stands for {some_of(variants, 6)}.")
    finding.evidence += _from_ads(cause, jobs)
    if cause is Cause.EXEC:
        executable.look_at_script(finding, jobs)
    elif cause is Cause.TIME:
        run_time.add_limit(finding, jobs)
    if cause is Cause.OUTPUT or any(job.ad["ExitCode"] for job in jobs if job.stop.is_by_policy):
        finding.evidence += stderr.evidence(jobs, jobs)
    if first.was_removed_while_held:
        finding.clause = f"after being held {finding.clause}"
        removals = dict.fromkeys(explain(job.run.outcome.why or Stop(Cause.PERSON)).clause for job in jobs)
        finding.evidence.append(f"The removal was {some_of(list(removals))}.")
    if first.can_be_released and cause in _THEN_RELEASE and first.stop.code != _SPOOLING:
        finding.releases = True
        finding.fix = f"{finding.fix} Then:" if finding.fix else "When the jobs may run:"
    return finding


def _folded(clauses: list[str]) -> tuple[str, list[str]]:
    """One clause, with * for the numbers that differ, and what that stands for in each."""
    parts = [_NUMBER.split(clause) for clause in clauses]
    differing = [place for place, column in enumerate(zip(*parts)) if len(set(column)) > 1]
    clause = "".join("*" if place in differing else part for place, part in enumerate(parts[0]))
    return clause, ["/".join(each[place] for place in differing) for each in parts] if differing else []


def _from_ads(cause: Cause, jobs: list[Job]) -> list[str]:
    label, attributes = _NAMED_IN_THE_AD.get(cause, ("", ()))
    names = sorted({job.ad[name] for job in jobs for name in attributes} - {None})
    evidence = [f"{label} {some_of(names)}."] if names else []
    machines = sorted({job.machine for job in jobs if job.machine})
    if machines and (cause in (Cause.EXEC, Cause.CONTAINER) or jobs[0].stop.code == codes.STARTD_POLICY):
        evidence.append(f"That was on {some_of(machines)}.")
    return evidence
