"""Why jobs are idle: one module for each cause."""

from __future__ import annotations

from collections.abc import Iterator

from ...htcondor import codes
from ...jobs.outcome import State
from ...pool.ads import is_true, value_of
from ...pool.match import Match
from ...pool.schedd import Schedd
from ..finding import IDLE, SITE, UNKNOWN, Finding, merged
from ..job import Job
from . import clause, conflict, deferred, evicted, refusal, request, software, undefined, version, waiting
from .queue import Group, IdleQueue

# For a condition that no machine meets. The first that knows it explains it, and the last knows them all.
_OF_UNMET = (request.explain, software.explain, undefined.explain, version.explain, clause.explain)
_WITHOUT_SLOTS = {
    codes.SCHEDULER: "START_SCHEDULER_UNIVERSE",
    codes.LOCAL: "START_LOCAL_UNIVERSE",
    codes.GRID: "the gridmanager, with the remote system",
}


def findings(queue: IdleQueue, jobs: list[Job], schedd: Schedd) -> list[Finding]:
    have_run = {job.id: job for job in jobs if job.state is State.WAITING}
    found: list[Finding] = []
    restarting: list[Job] = []
    for group in queue.groups:
        finding = _explain(group, queue, schedd)
        finding.jobs = group.jobs
        # That no machine takes a job comes before what happened to its earlier runs.
        again = [have_run.pop(job) for job in group.jobs if job in have_run] if have_run else []
        troubled = [job for job in again if evicted.keeps_restarting(job)]
        if troubled and finding.machines:
            restarting += troubled
            left_out = {job.id for job in troubled}
            finding.jobs = [job for job in group.jobs if job not in left_out]
        elif troubled:
            finding.evidence.append(evicted.summary(troubled))
        if reason := value_of("AutoSizeReason", group.ad):
            finding.evidence.append(f"Autosize has changed the request: {reason}")
        if finding.jobs:
            found.append(finding)
    found = merged([*found, *evicted.findings(restarting, IDLE), *_not_in_queue(list(have_run.values()), jobs)])
    request.add_siblings(found, schedd)
    return found


def _explain(group: Group, queue: IdleQueue, schedd: Schedd) -> Finding:
    if cause := next((cause for cause in queue.causes if is_true(cause.expression, group.ad)), None):
        return Finding(IDLE, "site", cause.clause, fix=cause.fix, whose=cause.whose)
    universe = value_of("JobUniverse", group.ad)
    if isinstance(universe, int) and universe in _WITHOUT_SLOTS:
        evidence = [f"A job of this universe takes no slot. What decides is {_WITHOUT_SLOTS[universe]}."]
        return Finding(IDLE, UNKNOWN, "for a reason that is not known", evidence)
    if finding := deferred.explain(group):
        return finding
    if not queue.pool:
        fix = "Check that condor_status works, or name the pool with -pool."
        return Finding(IDLE, UNKNOWN, ", and why is not known, as the slots cannot be read", [queue.live.error], fix)
    match = Match(group.ad, queue.pool)
    if match.taking:
        return waiting.explain(match, group, queue)
    return why_none_takes(match, schedd)


def why_none_takes(match: Match, schedd: Schedd) -> Finding:
    finding = _cause_of_refusal(match)
    hopes = list(_hope(match, schedd))
    finding.machines = []
    finding.evidence += hopes
    finding.may_pass |= bool(hopes)
    return finding


def _cause_of_refusal(match: Match) -> Finding:
    if not match.slots.all:
        return Finding(IDLE, "no_slots", "because the pool has no machines now", whose=SITE, may_pass=True)
    if match.suited:
        return refusal.explain(match)
    if not match.unmet:
        return conflict.explain(match)
    first, *others = sorted(match.unmet, key=lambda condition: condition.resource is None)
    finding = next(filter(None, (explain(match, first) for explain in _OF_UNMET)))
    finding.also = [f"No machine meets this either: {condition.shown}" for condition in others]
    if finding.change and finding.change.dropped and not match.without(first) & match.willing:
        finding.change = None  # the job would wait on without it
    return finding


def _hope(match: Match, schedd: Schedd) -> Iterator[str]:
    """That no machine takes the job now does not mean that none ever will."""
    if match.slots.has_pilots:
        yield "That is only so for now: this pool grows by pilots, and one that suits may yet come."
    elif not match.slots.all:
        yield "If the pool grows by pilots, they may yet come."
    if pools := value_of("FlockTo", match.job) or schedd.flocks_to:
        yield f"That is only so in this pool: the jobs may flock to {pools}, whose machines were not looked at."


def _not_in_queue(jobs: list[Job], all_jobs: list[Job]) -> Iterator[Finding]:
    """Idle by a file's account, or only since the idle jobs were read."""
    troubled = evicted.troubled_among(jobs, all_jobs)
    yield from evicted.findings(troubled, IDLE)
    told = {job.id for job in troubled}
    for job in jobs:
        if job.id in told:
            continue
        if job.is_in_queue:
            yield Finding(IDLE, UNKNOWN, "since a moment ago", fix="Ask again.", jobs=[job.id])
        else:
            fix = "Run this on the jobs' access point, or name that with -name."
            yield Finding(IDLE, UNKNOWN, "by the file's account, which does not say why", fix=fix, jobs=[job.id])
