"""The job asks for a version that no machine has."""

from __future__ import annotations

import re

from ...pool.match import Condition, Match
from ...pool.slots import literal
from ...text import shortened
from ..finding import IDLE, Finding
from ..requirements import Change
from .values import machines_by_text, on_machines

_MOST_VERSIONS = 8


def explain(match: Match, condition: Condition) -> Finding | None:
    slots = match.slots
    names = [name for name in match.slot_names_in(condition) if not name.startswith("has_")]
    if len(names) != 1 or not names[0].endswith(("version", "ver")) or names[0] not in slots.names:
        return None
    versions = {
        str(literal(text)): machines for text, machines in machines_by_text(slots, names[0], slots.all).items() if text
    }
    newest_first = sorted(
        versions, key=lambda text: [int(part) for part in re.findall(r"\d{1,18}", text)], reverse=True
    )
    evidence = [
        f"{slots.names[names[0]]} is {shortened(version, 60)} on {on_machines(versions[version])}."
        for version in newest_first[:_MOST_VERSIONS]
    ]
    if older := newest_first[_MOST_VERSIONS:]:
        evidence.append(f"Older ones go down to {shortened(older[-1], 60)}.")
    fix = "Ask for a version that there is, or bring your own with the job. If any will do, drop the clause."
    clause = f"because no machine has a version that meets {condition.shown}"
    return Finding(IDLE, "version", clause, evidence, fix, change=Change(dropped=condition.text))
