"""Machines suit the job, but their own Requirements refuse it."""

from __future__ import annotations

import re
import time
from functools import lru_cache
from typing import NamedTuple

from ...pool.evaluator import Clause
from ...pool.match import Match
from ...pool.names import names_in
from ...pool.slots import Slots, SlotSet
from ...text import clock_time, count_of, shortened
from ..finding import IDLE, MACHINE, NOBODY, Finding
from .values import on_machines

_MOST_REASONS = 8
_FIXES = {
    "draining": "Wait until the draining is over.",
    "black_hole": "Wait: a closed machine tries jobs again by itself. Its admin can run `condor-hooks reopen`.",
    "unhealthy": "Show this to the admin. A machine takes jobs again as soon as it is well.",
    "start": "Change the job so that it meets the machines' policy, or ask the admin.",
}
_MAX_AGE = re.compile(r"CondorHooksHealthLastRun <= (\d+)")
_IN_WORDS = {"start": "its START is not true", "false": "it takes no jobs now"}
_HEALTH_NAMES = {"node_is_healthy", "condorhooksishealthy"}


class Reason(NamedTuple):
    cause: str
    text: str


def explain(match: Match) -> Finding:
    reasons = reasons_of(match, match.suited)
    count = len(match.slots.machines(match.suited))
    causes = list(dict.fromkeys(reason.cause for reason in reasons))
    clause = f"because all {count:,} machines that suit are" if count > 1 else "because the 1 machine that suits is"
    evidence = [*lines_of(reasons), *_job_values(match)]
    fix = " ".join(_FIXES[cause] for cause in causes)
    finding = Finding(IDLE, causes[0] if len(causes) == 1 else "refused", f"{clause} refusing", evidence, fix)
    # A policy that does not look at the job, such as one on the time of day, changes its mind by itself.
    if causes != ["start"] or not _job_values(match):
        finding.whose, finding.may_pass = MACHINE if "unhealthy" in causes else NOBODY, True
    if "unhealthy" in causes:
        finding.for_the_admin = ["These machines take no jobs:", *lines_of(reasons)]
    return finding


def reasons_of(match: Match, among: SlotSet) -> dict[Reason, list[str]]:
    """The machines that refuse for each reason, the commonest first."""
    found: dict[Reason, list[int]] = {}
    user = match.job.get("user", "").strip('"')
    for text, refusing in match.refusals:
        if refusing & among:
            names = frozenset(match.evaluator.reach(Clause(text, True), match.job).slot)
            for reason, slots in _by_reason(match.slots, text, names, refusing & among, user).items():
                found.setdefault(reason, []).extend(slots)
    machines = {reason: match.slots.machines_of(slots) for reason, slots in found.items()}
    return dict(sorted(machines.items(), key=lambda pair: -len(pair[1])))


def lines_of(reasons: dict[Reason, list[str]], most: int = _MOST_REASONS) -> list[str]:
    lines = [f"{on_machines(machines)}: {reason.text}" for reason, machines in list(reasons.items())[:most]]
    return [*lines, f"And {count_of(len(reasons) - most, 'rarer reason')}."] if len(reasons) > most else lines


@lru_cache(maxsize=256)
def _by_reason(slots: Slots, text: str, names: frozenset[str], refusing: SlotSet, user: str) -> dict[Reason, list[int]]:
    found: dict[Reason, list[int]] = {}
    is_gate = not names.isdisjoint((*_HEALTH_NAMES, "condorhooksblackhole"))
    by_policy = Reason("start", _IN_WORDS.get(text.lower(), f"its policy needs {shortened(text)}"))
    for slot in slots.members(refusing):
        reason = _closed(slots, slot) or (_by_gate(slots, slot, text, names, user) if is_gate else None)
        found.setdefault(reason or by_policy, []).append(slot)
    return found


def _closed(slots: Slots, slot: int) -> Reason | None:
    if slots.value(slot, "draining"):
        why = slots.value(slot, "drainreason")
        return Reason("draining", f"draining ({why})" if why else "draining")
    if broken := slots.value(slot, "slotbrokenreason"):
        return Reason("unhealthy", f"the slot is broken ({broken})")
    return None


def _by_gate(slots: Slots, slot: int, text: str, names: frozenset[str], user: str) -> Reason | None:
    """Only what the refusing clause looks at can be its reason."""

    def value(name: str) -> object:
        return slots.value(slot, name) if name in names else None

    if value("condorhooksblackhole") == "closed":
        return Reason("black_hole", f"closed as a black hole ({slots.value(slot, 'condorhooksblackholereason')})")
    if any(value(name) is False for name in _HEALTH_NAMES):
        status = slots.value(slot, "node_status")
        return Reason("unhealthy", f"unhealthy ({shortened(str(status), 300)})" if status else "unhealthy")
    if user in str(value("condorhooksbarreduser")).split(","):
        return Reason("black_hole", f"the jobs of {user} are barred for now, as they failed here and not elsewhere")
    until = value("condorhookssuspectuntil")
    if user in str(value("condorhookssuspect")).split(",") and isinstance(until, int) and until > time.time():
        return Reason("black_hole", f"{user} waits until {clock_time(until)}, as their jobs failed here within seconds")
    max_age, last_run = _MAX_AGE.search(text), value("condorhookshealthlastrun")
    if max_age and (not isinstance(last_run, int) or time.time() - last_run > int(max_age[1])):
        return Reason("unhealthy", "its health report is missing or too old")
    return None


def _job_values(match: Match) -> list[str]:
    """What the machines' own policies see of the job."""
    texts = [text for text, refusing in match.refusals if refusing & match.suited and "CondorHooks" not in text]
    names = [name for text in texts for name in names_in(text) if not name.is_call and name.scope != "my"]
    of_job = {name.key: name.spelled for name in names if name.scope == "target" or name.key not in match.slots.names}
    return [
        f"The job's {name} is {shortened(match.job.get(key, 'undefined'))}." for key, name in list(of_job.items())[:4]
    ]
