"""Makes the plan's edits. Each names the state that the plan saw, so it may be killed at any point, or run twice."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ..classads.evaluating import is_expression
from ..pool.schedd import Refused
from .edits import Edit
from .plan import SEEN_OF_A_HOLD
from .scope import Scope, among
from .settings import RESCUED


@dataclass
class Applied:
    made: list[Edit] = field(default_factory=list)
    missed: list[Edit] = field(default_factory=list)  # some of its jobs had changed meanwhile
    refused: list[tuple[Edit, str]] = field(default_factory=list)  # with the schedd's words
    put_off: list[Edit] = field(default_factory=list)


def apply(scope: Scope, edits: Iterable[Edit], most_seconds: float = float("inf")) -> Applied:
    applied, deadline = Applied(), time.monotonic() + most_seconds
    for edit in edits:
        if time.monotonic() > deadline:
            applied.put_off.append(edit)
            continue
        try:
            (applied.made if _make(scope, edit) else applied.missed).append(edit)
        except Refused as error:
            applied.refused.append((edit, str(error)))
    return applied


def _make(scope: Scope, edit: Edit) -> bool:
    """True if it reached all of its jobs."""
    changed = 0
    for ids in among(edit.ids):
        if edit.values:
            changed += scope.edit(f"{ids} && {as_condition(edit.seen)}", edit.values)
        if edit.release:  # only a job that has been given the new request, and is still in the same hold
            hold = {name: edit.seen[name] for name in SEEN_OF_A_HOLD}
            scope.release(f"{ids} && {as_condition({**hold, RESCUED: hold['EnteredCurrentStatus']})}")
    return changed == len(edit.ids) or not edit.values


def as_condition(seen: Mapping[str, str | None]) -> str:
    parts = []
    for name, text in seen.items():
        if text is None or text.isdecimal() or text in ("true", "false", "undefined"):
            parts.append(f"{name} =?= {text or 'undefined'}")
        else:  # the schedd unparses both, as it spells an expression otherwise than condor_q does
            parts.append(f"unparse({name}) =?= [seen = {_checked(name, text)}; text = unparse(seen)].text")
    return " && ".join(parts)


def _checked(name: str, text: str) -> str:
    """condor_q prints a string that ends in a backslash as if it went on. That must not reach past its brackets."""
    if not is_expression(f"({text}) && true") or not is_expression(f"{{{text}}}"):
        raise Refused(f"its {name} cannot be quoted")
    return text
