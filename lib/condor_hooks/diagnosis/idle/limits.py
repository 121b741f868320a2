"""A limit keeps the job waiting, room or no room: a concurrency limit, a ceiling, a quota or the schedd's."""

from __future__ import annotations

import time

from ...pool.ads import value_of
from ...pool.match import Match
from ...pool.shares import Shares, limits_in
from ...text import count_of, duration
from ..finding import IDLE, NOBODY, SITE, Finding
from .queue import Group, IdleQueue

_A_FEW_CYCLES = 600  # seconds, within which a negotiator has had its say
_WAIT = "Wait for running jobs to end, or ask the admin to raise it."


def explain(match: Match, group: Group, queue: IdleQueue) -> Finding | None:
    shares = queue.live.shares
    cores = match.number("RequestCpus") or 1
    return (
        _of_the_schedd(shares)
        or _of_concurrency(group, queue, shares)
        or _of_the_user(submitter_of(group), cores, shares)
        or _of_a_group(submitter_of(group), cores, shares)
    )


def submitter_of(group: Group) -> str:
    """The name under which the negotiator counts the job."""
    user, account = str(value_of("User", group.ad) or ""), value_of("AccountingGroup", group.ad)
    return f"{account}@{user.rpartition('@')[2]}" if account else user


def _limit(clause: str, evidence: str, can_ever_run: bool, own_fix: str = "") -> Finding:
    if can_ever_run:
        return Finding(IDLE, "limit", clause, [evidence], _WAIT, whose=NOBODY)
    fix = f"The job is too large for that limit even alone. {own_fix or 'Ask the admin to raise it.'}"
    return Finding(IDLE, "limit", clause, [evidence], fix, whose=SITE)


def _of_the_schedd(shares: Shares) -> Finding | None:
    limit = shares.schedd.value("MaxJobsRunning")
    if not isinstance(limit, int) or shares.running_here < limit:
        return None
    clause = f"because the access point runs no more than {count_of(limit)} at once (MAX_JOBS_RUNNING)"
    return _limit(clause, f"It runs {shares.running_here:,} now.", limit > 0)


def _of_concurrency(group: Group, queue: IdleQueue, shares: Shares) -> Finding | None:
    asked = value_of("ConcurrencyLimits", group.ad)
    limits = {name: shares.concurrency_limit(name) for name in limits_in(asked)}
    for name, amount in limits_in(asked).items():
        limit, used = limits[name], shares.concurrency_in_use[name]
        if limit is not None and used + amount > limit:
            evidence = f"{used:g} of {limit:g} are in use in the pool, and the job needs {amount:g}."
            own_fix = "Take it out of concurrency_limits, or ask the admin to raise it."
            return _limit(f"for a limit: concurrency limit {name} reached", evidence, amount <= limit, own_fix)
    if limits and None not in limits.values():
        return None
    # Without the figures, the negotiator's word counts. It gives that for only one job among those that are alike.
    for other in queue.groups if asked else (group,):
        age, is_alike = time.time() - other.rejected_at, value_of("ConcurrencyLimits", other.ad) == asked
        if is_alike and age < _A_FEW_CYCLES and other.rejection.startswith("concurrency limit"):
            return _limit(f"for a limit: {other.rejection}", f"The negotiator said so {duration(age)} ago.", True)
    return None


def _of_the_user(submitter: str, cores: float, shares: Shares) -> Finding | None:
    account = shares.accounts.get(submitter.lower())
    if not account or account.ceiling is None or account.in_use + cores <= account.ceiling:
        return None
    clause = f"because {account.name} has a ceiling of {count_of(round(account.ceiling), 'core')}"
    return _limit(clause, f"{account.in_use:g} are in use, and the job needs {cores:g}.", cores <= account.ceiling)


def _of_a_group(submitter: str, cores: float, shares: Shares) -> Finding | None:
    """A group may go over its quota only if it, and each group above it, accepts surplus."""
    for account, quota, used in shares.groups_without_surplus(submitter):
        if used + cores > quota:
            clause = f"because the group {account.name} has a quota of {quota:.4g} cores, and takes no surplus"
            return _limit(clause, f"{used:g} are in use, and the job needs {cores:g}.", cores <= quota)
    return None
