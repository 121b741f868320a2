"""What speaks against a new request. Each function gives the reason, or None if it finds none.

HTCondor's policies are expressions, so they are asked about the job as it would be at each moment of its life.
"""

from __future__ import annotations

from collections.abc import Callable

from ..classads.expressions import clauses, references
from ..htcondor import codes
from ..pool import moments
from ..pool.ads import AdText, is_true, names_used_by, value_of, whole_number
from ..pool.moments import changed
from ..pool.policies import JOB_POLICIES, Action, Policies
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from .edits import Values
from .job import Job
from .pool import Pool
from .settings import Rules, original_of

HELD_SECONDS = 300  # a job must be able to stay held for this long, as autosize may be restarting
NO_SLOT = "no slot would take it"
_KEYWORDS = {"true", "false", "undefined", "error", "my", "is", "isnt"}
_DOES = {Action.HOLD: "hold", Action.REMOVE: "remove", Action.VACATE: "evict"}
Fired = dict[str, Action]  # by the policy's name


def nearest_allowed(
    safe: int, wanted: int, objection: Callable[[int], str | None], step: int
) -> tuple[int, str | None]:
    """The amount nearest to `wanted`, going from `safe`, that meets no objection, and what kept it from going on."""
    reason = objection(wanted)
    if reason is None:
        return wanted, None
    while abs(wanted - safe) > step:
        middle = (safe + wanted) // 2 // step * step
        if middle in (safe, wanted):
            break
        if found := objection(middle):
            wanted, reason = middle, found
        else:
            safe = middle
    return safe, reason


def to_any_edit(resource: Sized, pool: Pool) -> str | None:
    if pool.policies is None:
        return "the schedd's policies cannot be read"
    if resource.attribute.lower() in pool.policies.immutable:
        return f"IMMUTABLE_JOB_ATTRS has {resource.attribute}, so an edit would be refused"
    if not pool.knows_slots:
        return "condor_status fails, so no slot is known to fit"
    return None if pool.slots.all else "the pool has no slot now, so none is known to fit"


def to_a_release(job: Job, pool: Pool) -> str | None:
    """The schedd would let the user condor pass this limit, but not the job's owner."""
    most = pool.policies.most_releases if pool.policies else None
    return f"SYSTEM_MAX_RELEASES is {most}" if most is not None and job.number("NumHolds") > most else None


def to_giving_back(job: Job, resource: Sized, pool: Pool, now: int) -> str | None:
    """A job's owner can write any original request. So it is put back only where they could have asked for it."""
    if pool.policies is None:
        return "the schedd's policies cannot be read"
    original, before = job.text(original_of(resource)), moments.at(job.ad, now)
    if original is None:
        return "its original request is not in its ad"
    if original.isdecimal() and int(original) <= job.request(resource):
        return None
    if resource.attribute.lower() in pool.policies.protected:
        return f"its owner may not edit {resource.attribute}, by PROTECTED_JOB_ATTRS"
    amount = whole_number(original_of(resource), before)
    if amount <= job.request(resource):
        return None
    before = changed(before, **{resource.attribute: job.request(resource)})
    return by_the_site(before, changed(before, **{resource.attribute: amount}), resource, pool)


def only_the_owners(values: Values, pool: Pool) -> Values:
    """Without what the job's owner may not edit. The requests have checks of their own."""
    protected = pool.policies.protected - {"requestmemory", "requestdisk"} if pool.policies else frozenset()
    return {name: text for name, text in values.items() if name.lower() not in protected or name.startswith("AutoSize")}


def can_be_paused(job: Job, policies: Policies) -> bool:
    """Whether it may be held and released again and again, by a policy that we give it."""
    if policies.most_releases is not None or any(name.startswith("periodic") for name in policies.protected):
        return False
    if any(job.text(name) not in (None, "false") for name in ("PeriodicHold", "PeriodicRelease")):
        return False
    paused = changed(moments.at(job.ad, 0), JobStatus=codes.HELD, HoldReasonCode=codes.JOB_POLICY, NumHolds=1000)
    return not policies.firing(Action.REMOVE, changed(paused, EnteredCurrentStatus=-HELD_SECONDS))


def to_raising(job: Job, resource: Sized, amount: int, need: float, pool: Pool, rules: Rules, now: int) -> str | None:
    """For a held job, that includes its release. `need` is the most that such a job is known to use."""
    assert pool.policies
    is_held = job.number("JobStatus") == codes.HELD
    amount = pool.policies.rounded(resource.attribute, amount)
    if resource is MEMORY and rules.max_mb and amount > max(rules.max_mb, job.request(MEMORY)):
        return f"it would pass the site's maximum of {rules.max_mb} MB"
    before = moments.at(job.ad, now)
    before = moments.released(before) if is_held else before
    raised = changed(before, **{resource.attribute: amount})
    if reason := by_the_site(before, raised, resource, pool):
        return reason
    if not pool.slots_that_take(raised if is_held else _with_clauses_on_slots(raised)):
        return NO_SLOT
    usage = {"memory_mb" if resource is MEMORY else "disk_kb": min(need, amount)}
    if reason := said(fired_in_a_run(raised, 1, pool.policies, **usage)):
        return reason
    return _if_it_runs_out_again(job, raised, pool.policies) if is_held else None


def _if_it_runs_out_again(job: Job, raised: AdText, policies: Policies) -> str | None:
    """A job that would stay held for its owner to look at must not be removed for a try of ours."""
    as_it_is = moments.later(moments.at(job.ad, int(raised["currenttime"])), HELD_SECONDS)
    if policies.firing(Action.REMOVE, as_it_is):
        return None
    fired: Fired = {}
    for code, subcode in moments.MEMORY_HOLDS:
        if code == job.number("HoldReasonCode"):
            again = moments.held(moments.started(raised), code, subcode)
            fired.update(fired_by(moments.later(again, HELD_SECONDS), policies, Action.REMOVE))
    return f"{said(fired)} if it ran out again" if fired else None


def by_the_site(before: AdText, after: AdText, resource: Sized, pool: Pool) -> str | None:
    """An edit passes by the submit requirements and the transforms, so they are asked here."""
    assert pool.policies
    if unmet := pool.policies.unmet_submit_requirements(after):
        return f"{unmet[0]} does not allow it"
    if not any(resource.attribute.lower() in references(text) for text in pool.policies.transforms.values()):
        return None
    names = ", ".join(f"JOB_TRANSFORM_{name}" for name in pool.policies.transforms)
    old, new = pool.transformed(before), pool.transformed(after)
    if old is None or new is None:
        return f"{names} cannot be tried on it"
    if whole_number(resource.attribute, new) != whole_number(resource.attribute, after):
        return f"{names} would change such a request"
    others = (old.keys() | new.keys()) - {resource.attribute.lower()}
    if any(old.get(name) != new.get(name) for name in others):
        return f"{names} would treat such a job differently"
    return None


def _with_clauses_on_slots(ad: AdText) -> AdText:
    """Without the clauses that only keep a job waiting for now, and say nothing of which slot it needs."""
    kept = []
    for clause in clauses(ad.get("requirements", "true")):
        names = names_used_by([clause], ad) - _KEYWORDS
        if names - ad.keys() or names & {"requestmemory", "requestdisk"}:
            kept.append(f"({clause})")
    return changed(ad, Requirements=" && ".join(kept) or "true")


def is_cured_by_more(job: Job, resource: Sized, pool: Pool) -> bool:
    """A policy's hold may name memory for any reason. It counts if one that fired would not with a larger request."""
    assert pool.policies and job.outcome.why
    if not job.outcome.why.is_by_policy:
        return True
    before = changed(moments.before_its_stop(job.ad), JobStatus=codes.RUNNING)
    tried = job.tried(resource)
    if job.request(resource) > (job.usage(resource).limit or 0) and tried:  # it was raised, and not yet released
        before = changed(before, **{resource.attribute: tried[-1]})
    usage = job.usage(resource)
    enough = 2 * max(usage.used or 0, usage.limit or 0, job.request(resource), job.original(resource))
    after = changed(before, **{resource.attribute: int(enough), f"{resource.name}Provisioned": int(enough)})
    return bool(_holds_of(before, pool.policies)) and not _holds_of(after, pool.policies)


def _holds_of(running: AdText, policies: Policies) -> list[str]:
    holds = policies.firing(Action.HOLD, running) + policies.firing(Action.HOLD, changed(running, JobStatus=codes.IDLE))
    return [*holds, "its on_exit_hold"] if is_true("OnExitHold", running) else holds


def has_its_own_rescue(job: Job, resource: Sized, pool: Pool, now: int) -> bool:
    """Whether a policy will release it, and its request will then have grown past the limit."""
    assert pool.policies
    if job.text(resource.attribute) == str(job.request(resource)):
        return False
    if value_of(resource.attribute, moments.released(moments.at(job.ad, now))) is None:
        return False
    grown = whole_number(resource.attribute, moments.released(moments.at(job.ad, now)))
    # A plan that has not released the job by then does not work.
    due = job.number("EnteredCurrentStatus") + HELD_SECONDS
    will_be_released = now < due and pool.policies.firing(Action.RELEASE, moments.at(job.ad, due))
    return bool(will_be_released) and grown > max(job.usage(resource).limit or 0, job.usage(resource).used or 0)


def has_policies(ad: AdText, policies: Policies) -> bool:
    return any(policies.periodic.values()) or any(name.lower() in ad for name in JOB_POLICIES)


def fired_by(ad: AdText, policies: Policies, *actions: Action) -> Fired:
    return {name: action for action in actions for name in policies.firing(action, ad)}


def fired_in_a_run(idle: AdText, seconds: float, policies: Policies, **usage: float) -> Fired:
    """From its wait in the queue to its exit with 0."""
    if not has_policies(idle, policies):
        return {}
    started = moments.started(idle)
    running = moments.using(moments.later(started, seconds), **usage)
    exited = moments.exited(running)
    fired: Fired = {}
    for ad in (idle, started, running, exited):
        fired.update(fired_by(ad, policies, *_DOES))
    if is_true("OnExitHold", exited):
        fired["its on_exit_hold"] = Action.HOLD
    return fired


def said(fired: Fired, unless_in: Fired | None = None) -> str | None:
    new = [name for name in fired if name not in (unless_in or ())]
    return f"{new[0]} would {_DOES[fired[new[0]]]} it" if new else None
