"""What speaks against a bet. Each function gives the reason, or None if it finds none.

A bet is made only if losing it would cost one run and nothing else. So the job's life is played through with the bet
in its ad, won and lost, and no policy may fire that would not have without it.
"""

from __future__ import annotations

import re

from ..classads.evaluating import scope_of
from ..classads.expressions import clauses, references
from ..htcondor import codes
from ..pool import moments
from ..pool.ads import AdText, is_true, names_used_by, whole_number
from ..pool.moments import changed
from ..pool.policies import JOB_POLICIES, Action, Policies
from ..resources.memory import MEMORY
from . import bet
from .job import Job
from .objections import HELD_SECONDS, by_the_site, fired_by, fired_in_a_run, has_policies, said, to_giving_back
from .pool import Pool
from .settings import FITS, Rules

_COUNTS = {name.lower() for name in (*bet.COUNTS, "NumHoldsByReason", "NumJobMatches")}
_SLOTS_MEMORY = re.compile(r"(?<![\w.\"])(?:TARGET\.)?Memory\b", re.IGNORECASE)
_OF_A_DAG = ("DAGNodeName", "bps_job_label", "pegasus_wf_xformation")  # what names the kind of a job that DAGMan runs


def to_any_bet(job: Job, pool: Pool, rules: Rules) -> str | None:
    assert pool.policies
    return _by_the_job(job, rules) or _by_the_schedd(job, pool.policies) or _by_the_slots(job, pool)


def _by_the_job(job: Job, rules: Rules) -> str | None:
    if job.manager.allows_no_rerun:
        return job.manager.allows_no_rerun
    if job.manager.may_fail_held_jobs and rules.held_timeout is None:
        return "its manager may be set to fail a held job, which only `watch --lower -- snakemake` can see"
    if job.manager.may_fail_held_jobs and (rules.held_timeout or 0) < HELD_SECONDS:
        return f"its manager fails a job that is held for {rules.held_timeout} s"
    if job.text("DeferralTime") or job.text("CronMinute"):
        return "it must start at a set time, which a second run would miss"
    if job.text("RoutedFromJobId"):
        return "it is the job router's copy of another job"
    if _counts_its_runs_indirectly(job):
        return "its own policy counts its runs in a way that would count the lowered one"
    return None


def _counts_its_runs_indirectly(job: Job) -> bool:
    """A bet corrects the counts that the job's policies name themselves. A request that grows with them is harmless."""

    def text_of(name: str) -> str | None:
        return None if name.startswith(("autosize", "request")) else job.ad.get(name, "")

    named = {name for policy in JOB_POLICIES for name in references(job.text(policy) or "")}
    return not _COUNTS.isdisjoint(scope_of(named - {name.lower() for name in bet.COUNTS}, text_of))


def _by_the_schedd(job: Job, policies: Policies) -> str | None:
    if policies.most_releases is not None:
        return "under SYSTEM_MAX_RELEASES a lost bet would use up one of its releases"
    if policies.most_holds_of_a_node == 1 and job.kind.attribute in _OF_A_DAG:
        return "by DAGMAN_MAX_JOB_HOLDS its DAG would remove it if it were held"
    if policies.sends_jobs_away:
        return f"by {policies.sends_jobs_away} it may run in another pool, whose workers are not known"
    if protected := [name for name in (*bet.REWRITTEN, *JOB_POLICIES) if name.lower() in policies.protected]:
        return f"its owner may not edit {protected[0]}, by PROTECTED_JOB_ATTRS or IMMUTABLE_JOB_ATTRS"
    return None


def _by_the_slots(job: Job, pool: Pool) -> str | None:
    slots = pool.slots_that_take(moments.at(job.ad)) or pool.slots.all
    if not slots & pool.partitionable:
        return "its slots are static, so a lower request would free nothing"
    if slots & pool.swapping:
        return "on some workers it would swap, and not be held, if it needed more"
    return None


def to_a_bet(job: Job, mb: int, peak_mb: float, seconds: float, pool: Pool, now: int) -> str | None:
    assert pool.policies
    if job.was_sized(MEMORY) and (reason := to_giving_back(job, MEMORY, pool, now)):
        return reason
    as_submitted = changed(moments.at(job.ad, now), **bet.withdrawing(job))
    as_submitted = changed(as_submitted, RequestMemory=job.original(MEMORY))
    lowered = changed(moments.at(job.ad, now), **bet.placing(job, mb))
    return (
        by_the_site(as_submitted, changed(as_submitted, RequestMemory=mb), MEMORY, pool)
        or _by_its_requirements(as_submitted, changed(as_submitted, RequestMemory=mb), pool)
        or _if_it_is_won(as_submitted, lowered, min(peak_mb, mb), seconds, pool.policies)
        or _if_it_is_lost(as_submitted, lowered, seconds, pool)
    )


def _by_its_requirements(as_submitted: AdText, lowered: AdText, pool: Pool) -> str | None:
    if _loses_slots(as_submitted, lowered, pool):
        return "some slots that take it now would refuse it"
    # A partitionable slot is matched whole, but the job must also take the part that is cut from it.
    cut = {name: _SLOTS_MEMORY.sub(lowered["requestmemory"], text) for name, text in lowered.items()}
    for clause, when_cut in zip(clauses(lowered.get("requirements", "true")), clauses(cut.get("requirements", "true"))):
        if clause == FITS or "memory" not in names_used_by([clause], lowered):
            continue
        whole, part = changed(lowered, Requirements=clause), changed(cut, Requirements=when_cut)
        if pool.slots_that_take(whole) & pool.partitionable & ~pool.slots_that_take(part):
            return f"its requirements say {clause[:100]}"
    return None


def _loses_slots(before: AdText, after: AdText, pool: Pool) -> bool:
    return bool(pool.slots_that_take(before) & ~pool.slots_that_take(after))


def _if_it_is_won(as_submitted: AdText, lowered: AdText, mb: float, seconds: float, policies: Policies) -> str | None:
    """A hold that ends a run which went well would be taken for a lost bet, so none may come at all."""
    if not has_policies(as_submitted, policies):
        return None
    return said(fired_in_a_run(lowered, seconds, policies, memory_mb=mb))


def _if_it_is_lost(as_submitted: AdText, lowered: AdText, seconds: float, pool: Pool) -> str | None:
    """It must stay in the queue, and then run again with its submitter's request."""
    policies = pool.policies
    assert policies
    low, original = whole_number("RequestMemory", lowered), whole_number("RequestMemory", as_submitted)
    needs = [low + 1, low + (original - low) // 4, (low + original) // 2, original]
    for need in needs if has_policies(as_submitted, policies) else ():
        over = moments.using(moments.later(moments.started(lowered), seconds), need)
        # The worker may hold it in the same instant, and the shadow then sleeps for the job's lease, 40 minutes.
        fired = fired_by(over, policies, Action.HOLD, Action.REMOVE, Action.VACATE)
        fired.update(fired_in_a_run(moments.evicted(over), seconds, policies, memory_mb=need))
        for code, subcode in moments.MEMORY_HOLDS:
            held = moments.held(over, code, subcode)
            waited = moments.later(held, HELD_SECONDS)
            fired.update(fired_by(held, policies, Action.REMOVE), **fired_by(waited, policies, Action.REMOVE))
            fired.update(fired_in_a_run(moments.released(waited), seconds, policies, memory_mb=need))
        if reason := said(fired, unless_in=fired_in_a_run(as_submitted, seconds, policies, memory_mb=need)):
            return f"{reason} if it ran out"
    again = moments.released(moments.held(moments.started(lowered), codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE))
    if _would_not_match_again(as_submitted, again, pool):
        return "it would not match a second time, if it ran out"
    return None


def _would_not_match_again(first: AdText, second: AdText, pool: Pool) -> bool:
    # Without the bet's expression, jobs that differ only in their time of start are matched once.
    second = changed(second, RequestMemory=whole_number("RequestMemory", second))
    if _loses_slots(first, second, pool):
        return True
    return any(
        is_true(clause, first) and not is_true(clause, second) for clause in clauses(first.get("requirements", "1"))
    )
