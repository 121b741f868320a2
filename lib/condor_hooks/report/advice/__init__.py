"""What to tell the user: each change with its reason, its gain, and the lines that make it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from ...workflows.manager import Setting
from ..groups import Group
from . import disk, memory, processors, run_time, troubles
from .item import Advice

# What went wrong comes first.
_ADVISERS = (troubles.advice, memory.advice, disk.advice, processors.advice, run_time.advice)
_FOLDED = "These jobs are of many kinds, so no one request fits. Raise --max-groups to see them."


def advise(groups: Sequence[Group]) -> None:
    for group in groups:
        if group.is_folded:
            group.advice = [Advice("memory", _FOLDED)]
            continue
        _add_suggestions(group)
        group.advice = [advice for adviser in _ADVISERS for advice in adviser(group)]
    _add_lines(groups)
    for group in groups:
        # Two lines of YAML may share their headings, and every rule has the same one line for Snakemake.
        lines = dict.fromkeys(line for advice in group.advice for line in advice.lines)
        group.values["advice"] = [advice.sentence for advice in group.advice]
        group.values["paste"] = [*lines, *(command for advice in group.advice for command in advice.commands)]


def settings_of(group: Group) -> list[Setting]:
    """The requests that a line of its manager's can make without changing other jobs' too."""
    if group.shares_its_step and group.manager.names_steps:
        return []
    return [advice.setting for advice in group.advice if advice.setting]


def _add_suggestions(group: Group) -> None:
    if group.memory:
        group.values["submitted_mb"] = math.ceil(group.memory.submitted or 0) or None
        if found := group.memory.recommendation:
            group.values.update(suggested_request_mb=found.amount, confidence=found.confidence.value)
            group.values["basis"] = found.basis.value
    if group.disk and group.disk.recommendation:
        group.values["suggested_disk_kb"] = group.disk.recommendation.amount


def _add_lines(groups: Sequence[Group]) -> None:
    of_workflow: dict[tuple[str | None, str], list[Setting]] = defaultdict(list)
    for group in groups:
        of_workflow[group.owner, group.manager.name] += settings_of(group)
    one_line: dict[tuple[str | None, str], list[str]] = {}
    for group in groups:
        manager, workflow, settings = group.manager, (group.owner, group.manager.name), settings_of(group)
        if manager.has_one_line and workflow not in one_line:
            one_line[workflow] = manager.lines(of_workflow[workflow])
        for advice in group.advice:
            if advice.setting in settings:
                advice.lines = one_line[workflow] if manager.has_one_line else manager.lines([advice.setting])
        if not settings and any(advice.setting for advice in group.advice):
            sentence = "Other jobs of this step asked for another amount, so change it where these jobs get theirs."
            group.advice.append(Advice("memory", sentence))
