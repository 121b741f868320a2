"""What to tell the user: each change with its reason, its gain, and the lines that make it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.recommend import Basis
from ..groups.details import held_places
from ..groups.group import Group
from ..groups.recommending import Alike
from ..remedy import LivePool
from . import disk, memory, processors, run_time, stops, troubles
from .item import Advice
from .pasting import add_lines, commands_of, lines_of, settings_of

__all__ = ["advise", "settings_of"]

# What went wrong comes first.
_ADVISERS = (troubles.advice, memory.advice, disk.advice, stops.advice, processors.advice, run_time.advice)
_FOLDED = "These jobs are of many kinds, so no one request fits. Raise --max-groups to see them."


def advise(groups: Sequence[Group], live: LivePool | None) -> None:
    for group in groups:
        if group.is_folded:
            group.advice = [Advice("memory", _FOLDED)]
            continue
        if live:
            group.schedd_flags = live.schedd.flags
            group.memory, group.disk = _runnable(group, MEMORY, live), _runnable(group, DISK, live)
        _add_suggestions(group)
        group.advice = [advice for adviser in _ADVISERS for advice in adviser(group)]
    add_lines(groups)
    for group in groups:
        group.values["advice"] = [advice.sentence for advice in group.advice]
        group.values["paste"] = [*lines_of(group), *commands_of(group)]


def _runnable(group: Group, resource: Sized, live: LivePool) -> Alike | None:
    """With a request that no machine could run, a job would only wait for ever."""
    alike = group.memory if resource is MEMORY else group.disk
    found = alike and alike.recommendation
    if not alike or not found or found.amount <= (alike.submitted or 0) or found.basis is not Basis.STOPS:
        return alike
    held = group.jobs(held_places(group, resource.cause), 1)
    largest = live.largest(resource, (int(held[0].cluster), int(held[0].process)) if held else None)
    if not largest or found.amount <= largest:
        return alike
    group.largest[resource] = largest
    return alike._replace(recommendation=found._replace(amount=largest))


def _add_suggestions(group: Group) -> None:
    if group.memory:
        group.values["submitted_mb"] = math.ceil(group.memory.submitted or 0) or None
        found = group.memory.recommendation
        # Lower bounds only say that a request should stay, which means nothing if that is not known.
        if found and not (found.basis is Basis.LOWER_BOUNDS and group.memory.submitted is None):
            group.values.update(suggested_request_mb=found.amount, confidence=found.confidence.value)
            group.values["basis"] = found.basis.value
    if group.disk and group.disk.recommendation:
        group.values["suggested_disk_kb"] = group.disk.recommendation.amount
