"""The plan for an idle job: the request that its finished siblings show it to need."""

from __future__ import annotations

from functools import partial

from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Sized
from ..sizing.queued import lowest_step
from ..sizing.recommend import Basis, Recommendation
from . import bet, bet_objections, edits, objections
from .decision import Decision, Situation, left
from .job import Job
from .rescuing import wanted_after_stop
from .settings import AS_SUBMITTED, MAY_LOWER, REASON, written_of

_WORTH_LOWERING = 0.95  # of the request that it has
_RUN_TIME_MARGIN = 2  # for policies on time, a run is taken to be this much longer than the longest so far
_EVIDENCE = {
    Basis.PEAKS: "that fits the finished jobs of its kind",
    Basis.INPUT_SIZE: "that fits its input's size, which the peaks of its kind follow",
    Basis.SAMPLES: "that is well above HTCondor's samples of its kind",
    Basis.STOPS: "jobs of its kind ran out with less",
    Basis.LOWER_BOUNDS: "jobs of its kind needed more than was asked",
    Basis.LOST_BET: "a job of its kind failed with half of that",
}
_WHY_NOT_LOWER = {
    Basis.LOWER_BOUNDS: "the jobs of its kind have given only lower bounds",
    Basis.LOST_BET: "a job of its kind failed when it was lowered, and then succeeded as submitted",
    Basis.BAD_ENDINGS: "too many jobs of its kind have lately ended badly, and each would run twice",
}


def decide(job: Job, situation: Situation) -> Decision:
    """Disk waits for the next pass if memory changes, so that each edit is checked against the job as it then is."""
    if job.is_lowered and job.has_run:
        return _giving_back(job, "it has had its lowered run", situation)
    if job.is_lowered and not job.has_a_bet:
        return _giving_back(job, "nothing in its ad would undo the lower one", situation)
    for_memory = _decide_for(job, MEMORY, situation)
    if not for_memory.is_left:
        return for_memory
    for_disk = _decide_for(job, DISK, situation)
    return for_memory if for_disk.is_left else for_disk


def _giving_back(job: Job, why: str, situation: Situation) -> Decision:
    if objection := objections.to_giving_back(job, MEMORY, situation.pool, situation.now):
        return left(f"it does not get {job.original(MEMORY)} MB back, as {objection}")
    reason = f"back to its submitter's request, as {why}"
    values = {**bet.giving_back(job, reason), **bet.leaving_slots_alone(job)}
    return Decision(reason, objections.only_the_owners(values, situation.pool))


def _decide_for(job: Job, resource: Sized, situation: Situation) -> Decision:
    if reason := _belongs_to_another(job, resource, situation):
        return left(reason)
    found = situation.recommendation(job, resource)
    wanted, why = _wanted(job, resource, found, situation)
    if wanted == job.request(resource) and not job.was_sized(resource):
        return left(why)
    if reason := objections.to_any_edit(resource, situation.pool):
        return left(reason)
    assert situation.pool.policies

    is_a_bet = resource is MEMORY and wanted < job.original(MEMORY) and not job.has_run
    if is_a_bet:
        amount, objection = _lowest_allowed(job, wanted, found, situation)
    elif resource is MEMORY and job.has_a_bet:
        return _giving_back(job, why, situation)
    else:
        amount, objection = _highest_allowed(job, resource, wanted, found, situation)
    amount = situation.pool.policies.rounded(resource.attribute, amount)
    if is_a_bet and amount >= job.original(MEMORY) and job.has_a_bet:
        return _giving_back(job, objection or why, situation)

    request = job.request(resource)
    was_made_unmatchable = amount < request <= wanted
    if amount == request or (_WORTH_LOWERING * request < amount < request and not was_made_unmatchable):
        if objection:
            return left(f"it is not changed to {resource.in_words(wanted)}, as {objection}")
        return left(why if job.has_run else "its request fits")
    because = f"and not to {resource.in_words(wanted)}: {objection}" if objection else f"as {why}"
    return _changing(job, resource, amount, because, found)


def _changing(job: Job, resource: Sized, amount: int, because: str, found: Recommendation | None) -> Decision:
    is_a_bet = resource is MEMORY and amount < job.original(MEMORY) and not job.has_run
    before = job.original(MEMORY) if is_a_bet else job.request(resource)
    change = f"from {resource.in_words(before).removesuffix(' MB')} to {resource.in_words(amount)}, {because}"
    reason = f"lowered {change}" if amount < before else f"raised {change}"
    has_peak = found and found.figure and found.basis is not Basis.LOST_BET
    said = f"{change} (the most so far is {resource.in_words(found.figure)})" if found and has_peak else change
    if is_a_bet:
        return Decision(said, {**bet.placing(job, amount), REASON: edits.quoted(reason)}, bet=amount)
    return Decision(said, edits.requesting(job, resource, amount, reason))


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
    asked = {each.submitted for each in situation.pasts.samples_like(job.kind, resource, job.usage(resource).submitted)}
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
    has_a_try_left = job.number("NumHolds") <= situation.rules.tries
    if _ran_out(job, resource) and has_a_try_left:
        return wanted_after_stop(job, resource, situation), f"it ran out at {resource.in_words(request)}"
    if job.has_run:
        return request, "it has run before, so it may need all that it asks for"
    if job.manager.mixes_steps:
        return as_submitted, "its manager names no job, so one job's need says nothing of another's"
    if found is None:
        return as_submitted, "no job of its kind that asked for about as much has finished with a figure"
    if found.amount > as_submitted:
        return found.amount, _EVIDENCE[found.basis]
    if resource is not MEMORY or found.amount >= original:
        return as_submitted, _WHY_NOT_LOWER.get(found.basis, "its submitter's request fits most jobs of its kind")
    if not situation.may_lower(job):
        return as_submitted, f"only +{MAY_LOWER} = true would let it be lowered to {found.amount} MB"
    step = lowest_step(MEMORY, situation.pasts.samples_like(job.kind, MEMORY, job.memory.submitted), original)
    if step > found.amount:
        return min(step, original), f"that is a step towards the {found.amount} MB that its kind seems to need"
    return found.amount, _EVIDENCE[found.basis]


def _lowest_allowed(
    job: Job, wanted: int, found: Recommendation | None, situation: Situation
) -> tuple[int, str | None]:
    assert found
    original = job.original(MEMORY)
    if reason := bet_objections.to_any_bet(job, situation.pool, situation.rules):
        return original, reason
    samples = situation.pasts.samples_like(job.kind, MEMORY, job.memory.submitted)
    seconds = _RUN_TIME_MARGIN * max(sample.seconds for sample in samples)
    peak = min(max(sample.used for sample in samples), wanted / (1 + MEMORY.margin))
    objection = partial(
        bet_objections.to_a_bet, job, peak_mb=peak, seconds=seconds, pool=situation.pool, now=situation.now
    )
    return objections.nearest_allowed(original, wanted, objection, MEMORY.step)


def _highest_allowed(
    job: Job, resource: Sized, wanted: int, found: Recommendation | None, situation: Situation
) -> tuple[int, str | None]:
    """If the pool has changed so that no slot takes a request of ours, that comes down again."""
    request = job.request(resource)
    lowest = job.original(resource) or (0 if job.was_sized(resource) else request)
    lowest = min(lowest, request)  # a job's owner can write any original request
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
