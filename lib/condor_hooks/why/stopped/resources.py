"""What to request, for jobs that ran out of memory or disk."""

from __future__ import annotations

from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.recommend import next_try
from ..access_point import AccessPoint
from ..finding import Finding
from ..idle.queue import IdleQueue
from ..job import Job
from ..siblings import Need, amount_of, lines_for, needs_of

BY_CAUSE = {resource.cause: resource for resource in (MEMORY, DISK)}


def add_requests(found: list[tuple[Finding, list[Job]]], schedd: AccessPoint, idle: IdleQueue) -> None:
    """The jobs of each finding are of one kind, and were stopped at one limit."""
    for cause, resource in BY_CAUSE.items():
        concerned = [(finding, jobs) for finding, jobs in found if jobs[0].stop.cause is cause]
        held = {jobs[0].run.kind for _, jobs in concerned if jobs[0].is_in_queue}
        needs = needs_of(held, resource, schedd)
        pool = idle.pool if held else None
        largest = max(pool.slots.numbers(resource.name), default=None) if pool else None
        for finding, jobs in concerned:
            _add_request(finding, jobs, resource, needs.get(jobs[0].run.kind), largest)


def what_autosize_did(jobs: list[Job]) -> list[str]:
    said = {job.ad["AutoSizeReason"]: job for job in jobs if job.ad["AutoSizeReason"]}
    return [
        f"Autosize has changed the request: {reason.rstrip('.')}."
        + (f" It was held at {job.ad['AutoSizeTried']} MB." if job.ad["AutoSizeTried"] else "")
        for reason, job in list(said.items())[:2]
    ]


def _add_request(finding: Finding, jobs: list[Job], resource: Sized, need: Need | None, largest: float | None) -> None:
    kind, usages = jobs[0].run.kind, [job.run.usage(resource) for job in jobs]
    limit = max(usage.limit or usage.requested or 0 for usage in usages)
    used = max(usage.used or 0 for usage in usages)
    if limit:
        seen = f", and the most that was seen is {amount_of(resource, used)}" if used else ""
        finding.evidence.append(f"For {kind.step} the limit was {amount_of(resource, limit)}{seen}.")
    finding.evidence += [*([need.sentence] if need else []), *what_autosize_did(jobs)]
    if not limit:
        return
    request = max(next_try(resource, limit, used), (need.request or 0) if need else 0)
    if largest and request > largest:
        finding.evidence.append(f"The pool's largest machine now has {amount_of(resource, largest)}.")
        if largest <= max(limit, used):
            finding.fix = f"Make the job use less {resource.name}, as no machine has more."
            return
        request = int(largest)
    finding.fix += " A job that was stopped does not show its need, so try:"
    finding.lines = lines_for(kind, resource, request)
    if jobs[0].can_be_released:
        finding.edit, finding.releases = (resource.attribute, str(request)), True
