"""What to request, for jobs that ran out of memory or disk."""

from __future__ import annotations

from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.recommend import next_try
from .finding import Edit, Finding
from .job import Job
from .remedy import LivePool
from .siblings import Siblings, lines_for, runs_of

BY_CAUSE = {resource.cause: resource for resource in (MEMORY, DISK)}


def add_requests(found: list[tuple[Finding, list[Job]]], all_jobs: list[Job], live: LivePool | None) -> None:
    """The jobs of each finding are of one kind, and were stopped at one limit."""
    concerned = [(finding, jobs) for finding, jobs in found if jobs[0].stop.cause in BY_CAUSE]
    kinds = {jobs[0].run.kind for _, jobs in concerned}
    runs = runs_of(kinds, (job.run for job in all_jobs), live.schedd if live else None)
    known: dict[object, Siblings] = {}
    for finding, jobs in concerned:
        kind, resource = jobs[0].run.kind, BY_CAUSE[jobs[0].stop.cause]
        if (kind, resource) not in known:
            known[kind, resource] = Siblings(runs[kind], resource)
        _add_request(finding, jobs, resource, known[kind, resource], live)


def _what_autosize_did(jobs: list[Job]) -> list[str]:
    said = {job.ad["AutoSizeReason"]: job for job in jobs if job.ad["AutoSizeReason"]}
    return [
        f"Autosize has changed the request: {reason.rstrip('.')}."
        + (f" It was held at {job.ad['AutoSizeTried']} MB." if job.ad["AutoSizeTried"] else "")
        for reason, job in list(said.items())[:2]
    ]


def _add_request(finding: Finding, jobs: list[Job], resource: Sized, siblings: Siblings, live: LivePool | None) -> None:
    kind, usages = jobs[0].run.kind, [job.run.usage(resource) for job in jobs]
    limit = max(usage.limit or usage.requested or 0 for usage in usages)
    used = max(usage.used or 0 for usage in usages)
    if limit:
        seen = f", and the most that was seen is {resource.in_words(used)}" if used else ""
        finding.evidence.append(f"For {kind.step} the limit was {resource.in_words(limit)}{seen}.")
    finding.evidence += [*siblings.evidence, *_what_autosize_did(jobs)]
    if not limit and not used:
        return
    found = filter(None, map(siblings.recommendation, {usage.submitted for usage in usages}))
    request = max((each.amount for each in found), default=next_try(resource, limit, used))
    meant = max(job.meant_mb or 0 for job in jobs) if resource is MEMORY else 0
    if meant:
        finding.evidence.append(
            f"The rule's mem_mb of {meant} never reached HTCondor, as Snakemake's plugin ignores it."
        )
        request = max(request, meant)
    largest = live.largest(resource, jobs[0].id if jobs[0].is_in_queue else None) if live else None
    if largest and request > largest:
        finding.evidence.append(f"The most that a machine can give now is {resource.in_words(largest)}.")
        if largest <= max(limit, used):
            finding.fix = f"Make the job use less {resource.name}, as no machine has more."
            return
        request = largest
    finding.fix += f" A job that was stopped does not show its need, so try {resource.in_words(request)}."
    finding.lines = lines_for(kind, resource, request)
    if jobs[0].can_be_released:
        finding.edits = [Edit(resource.attribute, str(request))]
        finding.releases = finding.is_automatic = True
