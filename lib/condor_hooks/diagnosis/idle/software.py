"""The software that the job asks for is probed, and works nowhere."""

from __future__ import annotations

import re

from ...pool.match import Condition, Match
from ...pool.slots import literal
from ...text import count_of, shortened
from ..finding import IDLE, SITE, Finding
from .values import machines_by_text, on_machines

_MOST_ERRORS = 5


def explain(match: Match, condition: Condition) -> Finding | None:
    slots, names = match.slots, match.slot_names_in(condition)
    stems = {re.sub(r"^has_|^_(?=\d)|_version$", "", name) for name in names}
    flag = f"has_{min(stems, default='')}"
    # A clause such as `!has_numpy` fails for the opposite reason, and has_numpy is then true somewhere.
    if len(stems) != 1 or flag not in slots.names or slots.by_text(flag).keys() - {"false", None}:
        return None
    failing = slots.with_text(flag, "false")
    probed, in_all = len(slots.machines(failing)), len(slots.machines(slots.all))
    stem = min(stems)
    errors = machines_by_text(slots, f"{'_' if stem[0].isdigit() else ''}{stem}_error", failing)
    evidence = [
        f"On {on_machines(machines)} the probe says: {shortened(str(literal(text)), 300)}"
        for text, machines in list(errors.items())[:_MOST_ERRORS]
        if text
    ]
    if probed < in_all:
        evidence.append(f"It is not probed on {count_of(in_all - probed, 'other machine')}.")
    where = f"all {probed:,} machines" if probed > 1 else "the 1 machine"
    clause = f"because {slots.names[flag]} is false on {where} that {'define' if probed > 1 else 'defines'} it"
    fix = "Show this to the admin, or bring the software with the job and take it out of requirements."
    return Finding(
        IDLE,
        "software",
        clause,
        evidence,
        fix,
        whose=SITE,
        for_the_admin=[f"{clause.removeprefix('because ')}.", *evidence],
    )
