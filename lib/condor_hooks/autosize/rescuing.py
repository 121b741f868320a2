"""The plan for a held job: more of what it ran out of, and a release."""

from __future__ import annotations

import math
from functools import partial

from ..jobs.holds import Cause
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.recommend import Basis, next_try
from . import edits, moments, objections
from .decision import Decision, Situation, left
from .job import Job
from .settings import GAVE_UP, KILLED, REASON, RESCUED, tried_of


def decide(job: Job, situation: Situation) -> Decision:
    hold, pool = job.outcome.why, situation.pool
    assert hold
    resource = _resource_of(job)
    if resource is None:
        reason = f"it is held for {hold.cause.value}, which a larger request would not cure"
        return left(reason, edits.giving_back(job, situation.now))
    if objection := objections.to_any_edit(resource, pool):
        return _leave(job, f"held for {resource.name}, and left held: {objection}", is_at_a_cap=False)
    if not objections.is_cured_by_more(job, resource, pool):
        reason = f"a policy holds it, and more {resource.name} would not cure that hold"
        return left(reason, edits.giving_back(job, situation.now))
    if objections.has_its_own_rescue(job, resource, pool, situation.now):
        return left("its own policy will release it with a larger request")
    return _rescue(job, resource, situation)


def _resource_of(job: Job) -> Sized | None:
    hold = job.outcome.why
    assert hold
    # A hold at a job's exit is for memory only if it is ours, for a child that was killed.
    if job.outcome.was_stopped_for(Cause.MEMORY) and hold.is_by_policy and job.text(KILLED):
        return MEMORY
    if hold.cause is Cause.MEMORY and job.outcome.was_stopped_for(Cause.MEMORY):
        return MEMORY
    return DISK if hold.cause is Cause.DISK and job.outcome.was_stopped_for(Cause.DISK) else None


def _rescue(job: Job, resource: Sized, situation: Situation) -> Decision:
    usage, request, tried = job.usage(resource), job.request(resource), job.tried(resource)
    need = max(usage.limit or request, usage.used or 0)
    objection = partial(
        objections.to_raising, job, resource, need=need, pool=situation.pool, rules=situation.rules, now=situation.now
    )
    # Two holds may fall in one second, but not two for which the request is above the limit.
    is_raised_already = job.text(RESCUED) == job.text("EnteredCurrentStatus") and request > need
    if is_raised_already and not objection(request):
        return Decision(f"held, and raised to {request} {resource.unit} already, so released", {}, release=True)

    stopped_at = math.ceil(min(request, usage.requested or request)) or math.ceil(need)
    tries = tried if is_raised_already else [*tried, stopped_at]
    history = f"held for {resource.name} at {', '.join(map(str, tries))} {resource.unit}"
    original = job.original(resource) or min(tries, default=0)
    if sum(amount > original for amount in tries) >= situation.rules.tries and request >= original:
        return _leave(job, f"{history}, and left held: that was the last try")

    wanted = max(wanted_after_stop(job, resource, situation), request)
    amount, cap = objections.nearest_allowed(math.floor(need), wanted, objection, step=1)
    if amount <= need or amount < _lasting_usage(job, resource):
        return _leave(job, f"{history}, and left held: {_cap_in_words(cap, job, resource, situation)}")
    reason = f"{history}, so raised to {amount}"
    values = edits.requesting(job, resource, amount, reason)
    values.update({tried_of(resource): edits.quoted(" ".join(map(str, tries)))})
    values.update({RESCUED: job.text("EnteredCurrentStatus") or "0"})
    assert situation.pool.policies
    if job.manager.longest_wait and objections.can_be_paused(job, situation.pool.policies):
        values.update(edits.pausing())
    return Decision(reason, values, release=True)


def wanted_after_stop(job: Job, resource: Sized, situation: Situation) -> int:
    """Twice what stopped it. A job that we lowered gets its submitter's request back, unless its kind is known to
    have a few large jobs: it then gets that by its fourth try."""
    usage, original = job.usage(resource), job.original(resource)
    limit, used = usage.limit or job.request(resource), usage.used or 0
    found = situation.recommendation(job, resource)
    wanted = next_try(resource, limit, used)
    if max(limit, used) < original:
        is_rare_and_large = found is not None and found.basis is not Basis.STOPS and found.figure > limit
        wanted = min(wanted, original) if is_rare_and_large and len(job.tried(resource)) < 2 else original
    if found and found.basis is not Basis.STOPS:  # its siblings may have shown that they need more still
        wanted = max(wanted, found.amount)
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

    def refusal(amount: int) -> str | None:
        return None if situation.pool.slots_that_take(moments.changed(waiting, **{resource.attribute: amount})) else cap

    most, _ = objections.nearest_allowed(0, 1 << 40, refusal, step=1)
    return f"it needs more than the largest slot of {most} {resource.unit} that would take it" if most else f"{cap} now"


def _leave(job: Job, reason: str, is_at_a_cap: bool = True) -> Decision:
    values = edits.leaving_held(job, reason, is_at_a_cap)
    is_said = job.text(GAVE_UP) == values[GAVE_UP] and job.text(REASON) == values[REASON]
    return left(reason, None if is_said else values)
