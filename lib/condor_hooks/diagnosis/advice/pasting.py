"""The lines that make the advised requests, such that whatever is pasted together still works."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...workflows.manager import Setting
from ..groups.group import Group
from .item import Advice

SHARED_STEP = "Other jobs of this step need another amount, so change it where these jobs get theirs."


def settings_of(group: Group) -> list[Setting]:
    """The requests that a line of its manager's can make without changing other jobs' too."""
    if group.shares_its_step and group.manager.names_steps:
        return []
    return [advice.setting for advice in group.advice if advice.setting]


def workflows_of(groups: Iterable[Group]) -> list[list[Group]]:
    """The groups whose lines go into one file or one command."""
    of_manager: dict[str, list[Group]] = defaultdict(list)
    workflows = []
    for group in groups:
        if group.manager.names_steps:
            of_manager[group.manager.name].append(group)
        else:
            workflows.append([group])
    for steps in of_manager.values():
        # Where a group mixes owners, their workflows cannot be told apart.
        has_owners = all(step.owner for step in steps)
        of_owner: dict[str | None, list[Group]] = defaultdict(list)
        for step in steps:
            of_owner[step.owner if has_owners else None].append(step)
        workflows += of_owner.values()
    return workflows


def add_lines(groups: Sequence[Group]) -> None:
    _one_request_for_each_file(groups)
    for workflow in workflows_of(groups):
        manager, needs = workflow[0].manager, _largest_needs(workflow)
        for group in workflow:
            settings = [each for each in settings_of(group) if each.mb >= needs.get((each.step, each.resource), 0)]
            changes = [advice for advice in group.advice if advice.setting]
            for advice in changes:
                if advice.setting in settings:
                    advice.lines = manager.lines([advice.setting])
            if len(settings) < len(changes):
                group.advice.append(Advice("memory", SHARED_STEP))
        if manager.has_one_line:
            changes = [advice for group in workflow for advice in group.advice if advice.lines]
            one_line = joined(workflow[0], changes)
            for advice in changes:
                advice.lines = one_line


def _one_request_for_each_file(groups: Sequence[Group]) -> None:
    """Several steps of a DAG may have their request from one line, which must then suit the one that needs the most."""
    sharing: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        if group.kind and (file := group.all_jobs.submit_files.get(group.kind)):
            sharing[file, group["submitted_mb"]].append(group)
    for steps in (steps for steps in sharing.values() if len(steps) > 1):
        for resource in ("memory", "disk"):
            largest = max(steps, key=lambda group: _need_of(group, resource))
            for group in steps:
                for advice in group.advice:
                    if (
                        advice.setting
                        and advice.setting.resource == resource
                        and advice.setting.mb < _need_of(largest, resource)
                    ):
                        advice.sentence = (
                            f"It shares its submit file with {largest.name}, whose need of {resource} decides."
                        )
                        advice.setting, advice.weight, advice.gain = None, 0, ""


def _need_of(group: Group, resource: str) -> int:
    """In MB."""
    if resource == "memory":
        return int(group["suggested_request_mb"] or group["submitted_mb"] or 0)
    return math.ceil((group["suggested_disk_kb"] or 0) / 1024)


def joined(group: Group, changes: Iterable[Advice]) -> list[str]:
    """One text for changes to this group's workflow. Two pieces of YAML, for one, must share their headings."""
    changes = [advice for advice in changes if advice.lines]
    settings = list(dict.fromkeys(advice.setting for advice in changes if advice.setting))
    others = [line for advice in changes if not advice.setting for line in advice.lines]
    return [*group.manager.lines(settings), *others] if settings else others


def lines_of(group: Group) -> list[str]:
    if group.manager.has_one_line:
        return next((advice.lines for advice in group.advice if advice.lines), [])
    return joined(group, group.advice)


def commands_of(group: Group) -> list[str]:
    return [command for advice in group.advice for command in advice.commands]


def _largest_needs(workflow: Sequence[Group]) -> dict[tuple[str, str], int]:
    """--by may cut a step into several groups. A line sets the request of all, so only the largest may have one."""
    needs: dict[tuple[str, str], int] = defaultdict(int)
    for group in workflow:
        if group.kind and not group.shares_its_step:
            disk_mb = math.ceil((group["suggested_disk_kb"] or 0) / 1024)
            for resource, mb in (("memory", group["suggested_request_mb"] or 0), ("disk", disk_mb)):
                needs[group.kind.step, resource] = max(needs[group.kind.step, resource], mb)
    return needs
