"""Machines would take the job: it waits for room, for a limit or for the negotiator."""

from __future__ import annotations

import time

from ...htcondor import codes
from ...pool.match import Match
from ...pool.schedd import Schedd
from ...text import count_of, duration, some_of
from ..finding import IDLE, UNKNOWN, Finding
from .queue import Group
from .refusal import lines_of, reasons_of
from .values import on_machines

_A_FEW_CYCLES = 600  # seconds, within which a negotiator has had its say
_NO_NEWS = ("", "no match found")


def explain(match: Match, group: Group, schedd: Schedd) -> Finding:
    machines = match.slots.machines(match.taking)
    finding = _held_back(match, group, schedd) or _in_doubt(match) or _for_room(match, group, machines)
    if not match.doubts:
        finding.machines = machines
    if refusing := match.suited & ~match.taking:
        finding.evidence += [f"Would suit, but refusing, {line}" for line in lines_of(reasons_of(match, refusing), 3)]
    return finding


def _held_back(match: Match, group: Group, schedd: Schedd) -> Finding | None:
    if group.is_cooling_down:
        evidence = ["The schedd waits a while after a failed start."]
        return Finding(IDLE, "cool_down", "for a cool-down (JobCoolDownExpiration)", evidence)
    limit, running = schedd.value("MaxJobsRunning"), schedd.value("TotalRunningJobs")
    if isinstance(limit, int) and isinstance(running, int) and running >= limit:
        return Finding(
            IDLE, "limit", f"because the access point runs no more than {count_of(limit)} (MAX_JOBS_RUNNING)"
        )
    age = time.time() - group.rejected_at
    if age < _A_FEW_CYCLES and group.rejection.startswith("concurrency limit"):
        evidence = [f"The negotiator said so {duration(age)} ago."]
        return Finding(
            IDLE, "limit", f"for a limit: {group.rejection}", evidence, "Wait for the jobs that hold it to end."
        )
    return None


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


def _for_room(match: Match, group: Group, machines: list[str]) -> Finding:
    waited = time.time() - group.since
    evidence = [f"The wait so far is up to {duration(waited)}."] if waited > 0 else []
    if group.rejection not in _NO_NEWS:
        evidence.append(f"The negotiator said {duration(time.time() - group.rejected_at)} ago: {group.rejection}.")
    if not match.free:
        if asleep := match.slots.machines(match.taking & match.slots.asleep):
            evidence.append(f"Asleep or offline: {on_machines(asleep)}.")
        clause = f", and only waiting for room on {on_machines(machines)}"
        return Finding(IDLE, "busy", clause, evidence, "Nothing is wrong. `condor_userprio` shows whose turn is next.")
    free = on_machines(match.slots.machines(match.free))
    evidence.insert(0, f"In all, {count_of(len(machines), 'machine')} would take the job.")
    if waited < _A_FEW_CYCLES:
        return Finding(IDLE, "not_matched_yet", f"until the negotiator's next cycle: there is room on {free}", evidence)
    fix = "A quota or other users' priority may be why: see `condor_userprio -quotas`, or ask the admin."
    return Finding(IDLE, UNKNOWN, f"for a reason that is not known: there is room on {free}", evidence, fix)
