"""What to tell the user: each change with its reason, its gain, and the lines that make it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..groups import Group
from . import disk, memory, processors, run_time, stops, troubles
from .item import Advice
from .pasting import add_lines, commands_of, lines_of, settings_of

__all__ = ["advise", "settings_of"]

# What went wrong comes first.
_ADVISERS = (troubles.advice, memory.advice, disk.advice, stops.advice, processors.advice, run_time.advice)
_FOLDED = "These jobs are of many kinds, so no one request fits. Raise --max-groups to see them."


def advise(groups: Sequence[Group]) -> None:
    for group in groups:
        if group.is_folded:
            group.advice = [Advice("memory", _FOLDED)]
            continue
        _add_suggestions(group)
        group.advice = [advice for adviser in _ADVISERS for advice in adviser(group)]
    add_lines(groups)
    for group in groups:
        group.values["advice"] = [advice.sentence for advice in group.advice]
        group.values["paste"] = [*lines_of(group), *commands_of(group)]


def _add_suggestions(group: Group) -> None:
    if group.memory:
        group.values["submitted_mb"] = math.ceil(group.memory.submitted or 0) or None
        if found := group.memory.recommendation:
            group.values.update(suggested_request_mb=found.amount, confidence=found.confidence.value)
            group.values["basis"] = found.basis.value
    if group.disk and group.disk.recommendation:
        group.values["suggested_disk_kb"] = group.disk.recommendation.amount
