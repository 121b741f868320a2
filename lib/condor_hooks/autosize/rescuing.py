"""The plan for a held job: more of what it ran out of, and a release."""

from __future__ import annotations

import math
from functools import partial

from ..htcondor import codes
from ..pool import moments
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.recommend import next_try
from . import bet, edits, objections
from .decision import Decision, Situation, left
from .job import Job
from .pool import Pool
from .settings import BET, GAVE_UP, REASON, RESCUED, TRIED, tried_of


def decide(job: Job, situation: Situation) -> Decision:
    hold, pool = job.outcome.why, situation.pool
    assert hold
    if _has_lost_its_bet(job) and (decision := _run_as_submitted(job, situation)):
        return decision
    resource = _resource_of(job)
    if resource is None:
        return left(f"it is held for {hold.cause.value}, which a larger request would not cure")
    if objection := objections.to_any_edit(resource, pool) or objections.to_a_release(job, pool):
        return _leave(job, f"held for {resource.name}, and left held: {objection}", pool, is_at_a_cap=False)
    if not objections.is_cured_by_more(job, resource, pool):
        return left(f"a policy holds it, and more {resource.name} would not cure that hold")
    if objections.has_its_own_rescue(job, resource, pool, situation.now):
        return left("its own policy will release it with a larger request")
    return _rescue(job, resource, situation)


def _has_lost_its_bet(job: Job) -> bool:
    """Whether this hold ended a run that had less than the submitter asked for."""
    is_first_run = job.text(BET) and not job.text("JobLastStartDate")
    has_ended_a_run = job.has_run and job.number("LastJobStatus") != codes.IDLE
    return bool(is_first_run or job.is_lowered) and has_ended_a_run and job.number("HoldReasonCode") != codes.BY_HAND


def _run_as_submitted(job: Job, situation: Situation) -> Decision | None:
    """A bet does this by itself, but only at the schedd's next look at its policies."""
    if job.has_a_bet and job.text("JobLastStartDate"):  # that was the second run already
        return None
    if objections.to_a_release(job, situation.pool):
        return None
    lowered_to = job.number(BET) or job.request(MEMORY)
    reason = f"held when lowered to {lowered_to} MB, so it runs again as submitted"
    if not job.is_lowered:
        return Decision(reason, {}, release=True) if job.text(RESCUED) == job.text("EnteredCurrentStatus") else None
    if objections.to_giving_back(job, MEMORY, situation.pool, situation.now):
        return None
    values = {**bet.giving_back(job, reason), TRIED: edits.quoted(str(lowered_to))}
    return Decision(reason, {**values, RESCUED: job.text("EnteredCurrentStatus") or "0"}, release=True)


def _resource_of(job: Job) -> Sized | None:
    hold = job.outcome.why
    assert hold
    stopped_for = (
        each for each in (MEMORY, DISK) if hold.cause is each.cause and job.outcome.was_stopped_for(each.cause)
    )
    return next(stopped_for, None)


def _rescue(job: Job, resource: Sized, situation: Situation) -> Decision:
    usage, request, tried, pool = job.usage(resource), job.request(resource), job.tried(resource), situation.pool
    assert pool.policies
    need = max(usage.limit or request, usage.used or 0)
    objection = partial(
        objections.to_raising, job, resource, need=need, pool=pool, rules=situation.rules, now=situation.now
    )
    # Two holds may fall in one second, but not two for which the request is above the limit.
    is_raised_already = job.text(RESCUED) == job.text("EnteredCurrentStatus") and request > need
    if is_raised_already and not objection(request):
        return Decision(f"held, and raised to {resource.in_words(request)} already, so released", {}, release=True)

    stopped_at = math.ceil(min(request, usage.requested or request)) or math.ceil(need)
    tries = tried if is_raised_already else [*tried, stopped_at]
    sizes = ", ".join(resource.in_words(amount).removesuffix(" MB") for amount in tries)
    history = f"held for {resource.name} at {sizes} MB"
    original = job.original(resource) or min(tries, default=0)
    if sum(amount > original for amount in tries) >= situation.rules.tries:
        return _leave(job, f"{history}, and left held: that was the last try", pool)

    wanted = max(wanted_after_stop(job, resource, situation), request)
    amount, cap = objections.nearest_allowed(math.floor(need), wanted, objection, step=1)
    if amount <= need or amount < _lasting_usage(job, resource):
        return _leave(job, f"{history}, and left held: {_cap_in_words(cap, job, resource, situation)}", pool)
    amount = pool.policies.rounded(resource.attribute, amount)
    reason = f"{history}, so raised to {resource.in_words(amount)}"
    reason += _against_the_advice(job, resource, amount, cap, situation)
    values = edits.requesting(job, resource, amount, reason)
    values.update({tried_of(resource): edits.quoted(" ".join(map(str, tries)))})
    values.update({RESCUED: job.text("EnteredCurrentStatus") or "0"})
    if job.manager.longest_wait and objections.can_be_paused(job, pool.policies):
        values.update(edits.pausing())
    return Decision(reason, values, release=True)


def _against_the_advice(job: Job, resource: Sized, amount: int, cap: str | None, situation: Situation) -> str:
    """Where the report and `why` give another figure, this says what made ours differ."""
    usage = job.usage(resource)
    advised = situation.advice(job, resource) or next_try(
        resource, usage.limit or job.request(resource), usage.used or 0
    )
    if advised == amount:
        return ""
    if cap:
        limit = "no slot would take that" if cap == objections.NO_SLOT else cap
    elif amount < advised:
        limit = "too few jobs of its kind have needed that much"
    else:
        limit = "the schedd rounds up its usage or its request"
    return f", and not to {resource.in_words(advised)}: {limit}"


def wanted_after_stop(job: Job, resource: Sized, situation: Situation) -> int:
    """Twice what stopped it, or what its siblings have shown that they need."""
    usage, found = job.usage(resource), situation.recommendation(job, resource)
    wanted = next_try(resource, usage.limit or job.request(resource), usage.used or 0)
    if found and found.amount > job.original(resource):
        wanted = max(wanted, min(found.amount, situation.advice(job, resource) or found.amount))
    return max(wanted, resource.rounded_up(_lasting_usage(job, resource)))


def _lasting_usage(job: Job, resource: Sized) -> float:
    """The schedd keeps its sample, rounded up, and a policy would hold the next run for that as it starts."""
    stop = job.outcome.last_stop
    is_by_a_sample = resource is MEMORY and stop is not None and not stop.is_by_the_kernel
    return job.number("ResidentSetSize") / 1024 if is_by_a_sample else 0


def _cap_in_words(cap: str | None, job: Job, resource: Sized, situation: Situation) -> str:
    if cap != objections.NO_SLOT:
        return f"with more, {cap}"
    waiting = moments.released(moments.at(job.ad, situation.now))
    most = situation.pool.largest_request(waiting, resource.name) if situation.pool.slots_that_take(waiting) else None
    return (
        f"it needs more than the largest slot of {resource.in_words(most)} that would take it" if most else f"{cap} now"
    )


def _leave(job: Job, reason: str, pool: Pool, is_at_a_cap: bool = True) -> Decision:
    values = objections.only_the_owners(edits.leaving_held(job, reason, is_at_a_cap), pool)
    is_said = job.text(GAVE_UP) == values[GAVE_UP] and job.text(REASON) == values[REASON]
    return left(reason, None if is_said else values)
