"""The cells and sentences that the terminal and the page share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..fields import FIELDS, OTHER, TABLES, Field
from ..groups import Group

if TYPE_CHECKING:
    from ..build import Report

_BASES = {"JobBatchName": "batch name", "Cmd": "executable", "ClusterId": "cluster", "UserLog": "event log"}


def visible(text: str) -> str:
    """Control characters as escapes, so that a user's text cannot steer a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def cell(field: Field, group: Group) -> str:
    text = "-" if group[field.name] is None else field.show(group[field.name])
    return text + {"low": "??", "medium": "?"}.get(group["confidence"], "") * (field.name == "suggested_request_mb")


def tables(groups: list[Group]) -> dict[str, list[Field]]:
    """Without the columns that only some pools have figures for, where they are empty."""
    found: dict[str, list[Field]] = {title: [] for title in TABLES}
    for field in FIELDS:
        is_optional = field.table == OTHER or field.name in ("autosize_saved_gib_hours", "unfinished", "lost_hours")
        if field.table and (not is_optional or any(group[field.name] for group in groups)):
            found[field.table].append(field)
    return {title: fields for title, fields in found.items() if fields}


def basis(group: Group) -> str:
    names = [name for name, _ in group.key]
    step_is = {group.kind.attribute: group.manager.step_is} if group.kind else {}
    return " and ".join(step_is.get(name) or _BASES.get(name, name) for name in names)


def summary(report: Report, most_shown: int) -> list[str]:
    groups = report.groups
    measured, sampled, bounds, with_files = (
        sum(group[name] for group in groups) for name in ("measured", "sampled", "lower_bounds", "may_include_files")
    )
    flags = [
        f"{count:,} {what}"
        for count, what in ((bounds, "lower bounds"), (with_files, "may include mapped files"))
        if count
    ]
    bases = dict.fromkeys(basis(group) for group in groups if not group.is_folded)
    lines = [
        f"{report.jobs:,} jobs in {len(groups):,} group{'s' * (len(groups) != 1)}, by {', '.join(bases)}.",
        f"Peaks: {measured:,} measured{' (' + ', '.join(flags) + ')' if flags else ''}, {sampled:,} sampled by "
        f"HTCondor, {report.jobs - measured - sampled:,} unknown.",
    ]
    if any(group["confidence"] in ("low", "medium") for group in groups):
        lines.append("A suggestion with ? is uncertain, and one with ?? rests on lower bounds. The advice says why.")
    if report.folded_groups:
        lines.append(f"The {report.folded_groups:,} smallest groups are folded into one. --max-groups changes that.")
    if len(groups) > most_shown:
        lines.append(f"These are the {most_shown:,} largest groups. --format csv has the rest.")
    if report.repeats:
        lines.append(f"{report.repeats:,} repeats or earlier runs of a job were counted once.")
    if report.problems.count:
        lines.append(f"The input had {report.problems.count:,} damaged places.")
    return lines
