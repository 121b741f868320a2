"""The plan for an idle job: the request that its finished siblings show it to need."""

from __future__ import annotations

from functools import partial

from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Sized
from ..sizing.recommend import Basis, Recommendation
from . import edits, objections
from .decision import Decision, Situation, left
from .job import Job
from .rescuing import wanted_after_stop
from .settings import AS_SUBMITTED, written_of

_WORTH_LOWERING = 0.95  # of the request that it has
_RUN_TIME_MARGIN = 2  # for policies on time, a run is taken to be this much longer than the longest so far
_EVIDENCE = {
    Basis.PEAKS: "that fits the finished jobs of its kind",
    Basis.INPUT_SIZE: "that fits its input's size, which the peaks of its kind follow",
    Basis.SAMPLES: "that is well above HTCondor's samples of its kind",
    Basis.STOPS: "jobs of its kind ran out with less",
    Basis.LOWER_BOUNDS: "jobs of its kind needed more than was asked",
}


def decide(job: Job, situation: Situation) -> Decision:
    """Disk waits for the next pass if memory changes, so that each edit is checked against the job as it then is."""
    if job.memory.quality is not Quality.STOPPED and (values := edits.giving_back(job, situation.now)):
        return Decision("back to its submitter's request, as it has run before and may need all of that", values)
    for_memory = _decide_for(job, MEMORY, situation)
    if not for_memory.is_left:
        return for_memory
    for_disk = _decide_for(job, DISK, situation)
    return for_memory if for_disk.is_left else for_disk


def _decide_for(job: Job, resource: Sized, situation: Situation) -> Decision:
    if reason := _belongs_to_another(job, resource, situation):
        return left(reason)
    request, original = job.request(resource), job.original(resource)
    found = situation.recommendation(job, resource)
    wanted, why = _wanted(job, resource, found, situation)
    if wanted == request and not job.was_sized(resource):
        return left(why)
    if reason := objections.to_any_edit(resource, situation.pool):
        return left(reason)

    objection = None
    if wanted < original and job.has_run:  # it is being rescued step by step
        amount = wanted
    elif wanted < original:
        assert found
        amount, objection = _lowest_allowed(job, wanted, found, situation)
    else:
        amount, objection = _highest_allowed(job, resource, wanted, found, situation)
    was_made_unmatchable = amount < request <= wanted
    if amount == request or (_WORTH_LOWERING * request < amount < request and not was_made_unmatchable):
        if objection:
            return left(f"it is not changed to {wanted} {resource.unit}, as {objection}")
        return left(why if job.has_run else "its request fits")

    because = f"and not to {wanted}: {objection}" if objection else f"as {why}"
    change = f"from {request} to {amount} {resource.unit}, {because}"
    reason = f"lowered {change}" if amount < request else f"raised {change}"
    values = edits.requesting(job, resource, amount, reason)
    if amount < min(request, original):
        values.update(edits.refusing_large_slots(job, situation.now), **edits.holding_if_a_child_is_killed(job))
    figure = f" (the most so far is {found.figure:.0f} {resource.unit})" if found and found.figure else ""
    return Decision(change + figure, values)


def _belongs_to_another(job: Job, resource: Sized, situation: Situation) -> str | None:
    if resource.attribute.lower() in (job.text("TransformOnEvict") or "").lower():
        return f"retry_request_{resource.name} is its own plan"
    if not job.request(resource):
        return f"its {resource.attribute} has no value"
    if job.was_sized(resource):
        return None
    as_submitted = job.text(AS_SUBMITTED) if resource is MEMORY else None
    if job.text(written_of(resource)) or as_submitted not in (None, job.text(resource.attribute)):
        return "a person changed its request"
    if job.has_run and job.text(resource.attribute) != str(job.request(resource)) and not _ran_out(job, resource):
        return "it has run, and its request is an expression"
    band = situation.pasts.of(job.kind, resource).band_for(job.usage(resource).submitted)
    asked = {sample.submitted for sample in band.samples.values()} if band else set()
    if len(asked) == 1 and job.usage(resource).submitted not in asked:
        return "its request is unlike those of all the finished jobs of its kind, so someone has set it apart"
    return None


def _ran_out(job: Job, resource: Sized) -> bool:
    """Whether its last run was stopped at what it asks for now, as when a site's policy has released it."""
    usage, stop = job.usage(resource), job.outcome.last_stop
    if usage.quality is not Quality.STOPPED or stop is None or (stop.is_by_policy and not job.was_sized(resource)):
        return False
    return (usage.limit or 0) >= job.request(resource)


def _wanted(job: Job, resource: Sized, found: Recommendation | None, situation: Situation) -> tuple[int, str]:
    """The request that it should have if nothing objects, and why."""
    request, original = job.request(resource), job.original(resource)
    as_submitted = original or (request if not job.was_sized(resource) else resource.step)
    has_a_try_left = request < original or job.number("NumHolds") <= situation.rules.tries
    if _ran_out(job, resource) and has_a_try_left:
        return wanted_after_stop(job, resource, situation), f"it ran out at {request} {resource.unit}"
    if job.has_run:
        return request, "it has run before, so it may need all that it asks for"
    if job.manager.mixes_steps:
        return as_submitted, "its manager names no job, so one job's need says nothing of another's"
    if found is None:
        return as_submitted, "no job of its kind that asked for about as much has finished with a figure"
    if found.amount > as_submitted or (resource is MEMORY and found.amount < original):
        return found.amount, _EVIDENCE[found.basis]
    if found.basis is Basis.STOPS:
        return as_submitted, "a lowered job of its kind ran out"
    if found.basis is Basis.LOWER_BOUNDS:
        return as_submitted, "the jobs of its kind have given only lower bounds"
    return as_submitted, "its submitter's request fits the finished jobs of its kind"


def _lowest_allowed(job: Job, wanted: int, found: Recommendation, situation: Situation) -> tuple[int, str | None]:
    original = job.original(MEMORY)
    if reason := objections.to_any_lowering(job, situation.pool):
        return original, reason
    band = situation.pasts.of(job.kind, MEMORY).band_for(job.memory.submitted)
    assert band
    seconds = _RUN_TIME_MARGIN * max(sample.seconds for sample in band.samples.values())
    peak = min(found.figure, wanted / (1 + MEMORY.margin))
    objection = partial(
        objections.to_lowering, job, peak_mb=peak, seconds=seconds, pool=situation.pool, now=situation.now
    )
    return objections.nearest_allowed(original, wanted, objection, MEMORY.step)


def _highest_allowed(
    job: Job, resource: Sized, wanted: int, found: Recommendation | None, situation: Situation
) -> tuple[int, str | None]:
    """If the pool has changed so that no slot takes a request of ours, that comes down again."""
    request = job.request(resource)
    lowest = job.original(resource) or (0 if job.was_sized(resource) else request)
    if wanted <= lowest:
        return wanted, None
    need = max(job.usage(resource).used or 0, found.figure if found and not job.has_run else 0)
    objection = partial(
        objections.to_raising, job, resource, need=need, pool=situation.pool, rules=situation.rules, now=situation.now
    )
    amount, reason = objections.nearest_allowed(lowest, wanted, objection, step=1)
    # If nothing at all would do, the request is not what keeps it waiting.
    if amount == lowest and request > lowest and (not lowest or objection(lowest)):
        return request, reason
    return amount, reason
