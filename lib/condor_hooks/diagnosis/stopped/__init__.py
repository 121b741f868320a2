"""Why jobs are held or were removed. causes/ has the sentences, and these modules add what must be looked up."""

from __future__ import annotations

from collections.abc import Hashable

from ...htcondor import codes
from ...jobs.holds import Cause, Stop
from ...jobs.outcome import State
from ...selection import Selection
from ...text import some_of
from .. import requests
from ..causes import executable, explain, explain_outcome, folded, look_closer
from ..causes.reasons import plain
from ..causes.transfer import is_opened_in_place
from ..failed import machine, stderr
from ..finding import MACHINE, NOBODY, USER, Finding
from ..job import Job
from ..remedy import LivePool
from ..requirements import avoiding
from . import clauses

# For these, a job that is released after the fix just carries on.
_THEN_RELEASE = (Cause.EXEC, Cause.INPUT, Cause.OUTPUT, Cause.CONTAINER, Cause.CREDENTIALS, Cause.PERSON)
_ON_THE_MACHINE = (Cause.EXEC, Cause.CONTAINER)
_NAMED_IN_THE_AD = {
    Cause.CONTAINER: ("The image is", ("ContainerImage", "DockerImage")),
    Cause.CREDENTIALS: ("The proxy is", ("x509userproxy",)),
}


def findings(
    jobs: list[Job], selection: Selection, live: LivePool | None, siblings: list[Job] | None = None
) -> list[Finding]:
    """`siblings` may also have jobs that no longer count, as they still show what their kind needs."""
    found = by_cause(jobs)
    ours = [(finding, same) for finding, same in found if not same[0].site_cause]
    for finding, same in ours:
        _add_details(finding, same)
    for finding, same in found:
        _add_release(finding, same)
    clauses.add_clauses(ours, selection, live.schedd if live else None)
    requests.add_requests(ours, siblings or jobs, live)
    return [finding for finding, _ in found]


def by_cause(jobs: list[Job]) -> list[tuple[Finding, list[Job]]]:
    """From the ads alone, with no question to the pool."""
    alike: dict[Hashable, list[Job]] = {}
    for job in jobs:
        if job.state in (State.HELD, State.REMOVED):
            alike.setdefault(_likeness(job), []).append(job)
    return [(_finding(same), same) for same in alike.values()]


def _likeness(job: Job) -> Hashable:
    likeness = job.state, job.is_in_queue, explain_outcome(job.run.outcome, job.site_cause).likeness
    if job.site_cause:
        return likeness
    if resource := requests.BY_CAUSE.get(job.stop.cause):
        return likeness, job.run.kind, job.run.usage(resource).limit
    return likeness, executable.crlf_script(job) if job.stop.cause is Cause.EXEC else None


def _finding(jobs: list[Job]) -> Finding:
    first = explain_outcome(jobs[0].run.outcome, jobs[0].site_cause)
    clause, variants = folded([explain_outcome(job.run.outcome, job.site_cause).clause for job in jobs])
    evidence = [f"* stands for {some_of(variants, 6)}."] if variants else []
    if jobs[0].site_cause and jobs[0].stop.reason:
        evidence.append(f"HTCondor's reason: {plain(jobs[0].stop.reason)}.")
    finding = Finding(jobs[0].state.value, first.name, clause, evidence, first.fix, whose=first.whose)
    finding.jobs, finding.release_alone = [job.id for job in jobs], first.release_alone
    return finding


def _add_details(finding: Finding, jobs: list[Job]) -> None:
    first, cause = jobs[0], jobs[0].stop.cause
    finding.evidence += _from_ads(cause, jobs)
    look_closer(finding, jobs)
    if cause is Cause.OUTPUT or any(job.ad["ExitCode"] for job in jobs if job.stop.is_by_policy):
        finding.evidence += stderr.evidence(jobs, jobs)
    if first.stop != first.run.outcome.why:
        removals = dict.fromkeys(explain(job.run.outcome.why or Stop(Cause.PERSON)).clause for job in jobs)
        finding.evidence.append(f"The removal was {some_of(list(removals))}.")
    if finding.whose == MACHINE and (machines := sorted({job.machine for job in jobs if job.machine})):
        finding.change, finding.is_automatic = avoiding(machines), True
        finding.for_the_admin = machine.for_the_admin(machines, jobs, f"were held: {plain(first.stop.reason)}")


def _add_release(finding: Finding, jobs: list[Job]) -> None:
    first = jobs[0]
    is_a_persons = first.stop.cause is Cause.PERSON
    if is_a_persons and not first.site_cause and first.state is State.HELD:
        finding.fix, finding.release_alone = "Release the jobs when they may run.", True
    if first.can_be_released and (first.site_cause or first.stop.cause in _THEN_RELEASE) and finding.whose != NOBODY:
        finding.releases = True
        finding.is_automatic = not is_a_persons and (finding.is_automatic or finding.release_alone is True)
        if first.stop.cause is Cause.CONTAINER and finding.whose == USER and not first.site_cause:
            finding.fix += " A queued job keeps its image's name, so for another, remove the jobs and submit again."


def _from_ads(cause: Cause, jobs: list[Job]) -> list[str]:
    label, attributes = _NAMED_IN_THE_AD.get(cause, ("", ()))
    names = sorted({job.ad[name] for job in jobs for name in attributes} - {None})
    evidence = [f"{label} {some_of(names)}."] if names else []
    machines = sorted({job.machine for job in jobs if job.machine})
    stop = jobs[0].stop
    if machines and (cause in _ON_THE_MACHINE or stop.code == codes.STARTD_POLICY or is_opened_in_place(stop)):
        evidence.append(f"That was on {some_of(machines)}.")
    return evidence
