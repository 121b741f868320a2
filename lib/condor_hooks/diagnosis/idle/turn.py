"""On a pool with no room: whose turn it is, and whether room ever comes free for a wide job."""

from __future__ import annotations

from ...pool.match import Match
from ...pool.shares import Shares
from ...text import count_of, some_of
from ..finding import IDLE, SITE, Finding
from .limits import submitter_of
from .queue import Group

_OVERTAKEN_OFTEN = 3


def standing(group: Group, shares: Shares) -> list[str]:
    """No start time follows from this, as nobody knows when the running jobs will end."""
    own = shares.accounts.get(submitter_of(group).lower())
    if not own or not (others := [each for each in shares.waiting if each.name != own.name]):
        return []
    ahead = sorted((each for each in others if each.priority < own.priority), key=lambda each: each.priority)
    place = f"number {len(ahead) + 1:,} of the {len(others) + 1:,} users who wait"
    lines = [f"By priority {own.name} is {place}, at {own.priority:,.0f}. A lower figure comes first."]
    if ahead:
        lines.append(f"Ahead: {some_of([f'{each.name} ({each.priority:,.0f})' for each in ahead])}.")
    return lines


def starved(match: Match, group: Group, shares: Shares) -> Finding | None:
    """Each core that comes free goes to a job that needs fewer, so they are never free together."""
    cores = match.number("RequestCpus") or 1
    machines = set(match.slots.machines(match.taking))
    narrower = [
        claim
        for claim in (shares.claims if cores > 1 else ())
        if claim.is_dynamic and claim.machine in machines and claim.cores < cores and claim.busy_since > group.since
    ]
    free = max((match.slots.value(slot, "cpus") or 0 for slot in match.slots.members(match.taking)), key=_as_number)
    if len(narrower) < _OVERTAKEN_OFTEN or _as_number(free) >= cores:
        return None
    evidence = [
        f"It needs {cores:g} cores on one machine, and the most that one has free is {free}.",
        f"{count_of(len(narrower), 'narrower job')} that run there now started after it began to wait.",
    ]
    fix = "Ask for fewer cores, or ask the admin to drain machines for wide jobs, as condor_defrag does."
    clause = ", and narrower jobs take each core that comes free"
    return Finding(IDLE, "starved", clause, evidence, fix, whose=SITE, may_pass=True)


def _as_number(value: object) -> float:
    return value if isinstance(value, (int, float)) else 0
