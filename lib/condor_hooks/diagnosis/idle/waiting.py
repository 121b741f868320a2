"""Machines would take the job: it waits for room, for a limit or for the negotiator."""

from __future__ import annotations

import time

from ...htcondor import codes
from ...pool.match import Match
from ...pool.shares import Shares
from ...text import count_of, duration, some_of
from ..finding import IDLE, NOBODY, SITE, UNKNOWN, Finding
from . import limits, turn
from .queue import Group, IdleQueue
from .refusal import lines_of, reasons_of
from .values import on_machines

_A_FEW_CYCLES = 600  # seconds, within which a negotiator has had its say
_NO_NEWS = ("", "no match found")


def explain(match: Match, group: Group, queue: IdleQueue) -> Finding:
    machines = match.slots.machines(match.taking)
    finding = _cooling_down(group) or limits.explain(match, group, queue) or _in_doubt(match)
    finding = finding or _for_room(match, group, machines, queue.live.shares)
    if not match.doubts:
        finding.machines = machines
    if refusing := match.suited & ~match.taking:
        finding.evidence += [f"Would suit, but refusing, {line}" for line in lines_of(reasons_of(match, refusing), 3)]
    return finding


def _cooling_down(group: Group) -> Finding | None:
    if not group.is_cooling_down:
        return None
    evidence = ["The schedd waits a while after a failed start."]
    return Finding(IDLE, "cool_down", "for a cool-down (JobCoolDownExpiration)", evidence, whose=NOBODY)


def _in_doubt(match: Match) -> Finding | None:
    if match.doubts:
        evidence = [f"The match depends on {some_of(sorted(set(match.doubts)))}, which cannot be evaluated from here."]
    elif match.number("JobUniverse") == codes.PARALLEL:
        evidence = [
            f"The dedicated scheduler must gather {match.number('MinHosts') or 1:.0f} slots of its own at once."
        ]
    else:
        return None
    evidence.append(f"Apart from that, {on_machines(match.slots.machines(match.taking))} would take the job.")
    return Finding(IDLE, UNKNOWN, "for a reason that is not known", evidence)


def _for_room(match: Match, group: Group, machines: list[str], shares: Shares) -> Finding:
    waited = time.time() - group.since
    evidence = [f"The wait so far is up to {duration(waited)}."] if waited > 0 else []
    if group.rejection not in _NO_NEWS:
        evidence.append(f"The negotiator said {duration(time.time() - group.rejected_at)} ago: {group.rejection}.")
    if not match.free:
        if asleep := match.slots.machines(match.taking & match.slots.asleep):
            evidence.append(f"Asleep or offline: {on_machines(asleep)}.")
        evidence += turn.standing(group, shares)
        if starved := turn.starved(match, group, shares):
            starved.evidence += evidence
            return starved
        return Finding(IDLE, "busy", f", and only waiting for room on {on_machines(machines)}", evidence, whose=NOBODY)
    free = on_machines(match.slots.machines(match.free))
    evidence.insert(0, f"In all, {count_of(len(machines), 'machine')} would take the job.")
    if waited < _A_FEW_CYCLES:
        clause = f"until the negotiator's next cycle: there is room on {free}"
        return Finding(IDLE, "not_matched_yet", clause, evidence, whose=NOBODY)
    evidence += turn.standing(group, shares)
    clause = f"for a reason that is not known: there is room on {free}"
    return Finding(IDLE, UNKNOWN, clause, evidence, "Ask the admin to look in the NegotiatorLog.", whose=SITE)
