"""The cells and sentences that the terminal and the page share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...diagnosis.groups.fields import FIELDS, OTHER, TABLES, Field
from ...diagnosis.groups.group import Group
from ...text import clock_time, count_of, listed

if TYPE_CHECKING:
    from ..build import Report

SHELL = "in a shell on the jobs' access point"
TERMS = {
    "MB": "HTCondor's unit, of 1,024 KiB. Every size is in it.",
    "Median peak, 95% under": "Half of the jobs peaked below the one, and 95% of them below the other.",
    "Submitted, Requested": "What the submitter wrote, and what the median job had after autosize or a retry.",
    "Suggested": "With ? it is uncertain, and with ?? it rests on samples or lower bounds.",
    "Measured, Sampled": "A measured peak is the meter's. A sampled one is HTCondor's, which misses spikes.",
    "GiB-h": "A GiB-hour is 1,024 MB held for an hour. It is wasted if it was requested and not used.",
}
_BASES = {"JobBatchName": "batch name", "Cmd": "executable", "ClusterId": "cluster", "UserLog": "event log"}
_DOUBTS = {"low": "??", "medium": "?"}
_ONLY_WHERE_USED = ("autosize_saved_gib_hours", "unfinished", "lost_hours")
_NAMED = 3


def cell(field: Field, group: Group) -> str:
    if group[field.name] is None:
        return "-"
    doubt = _DOUBTS.get(group["confidence"], "") if field.name == "suggested_request_mb" else ""
    return field.show(group[field.name]) + doubt


def tables(groups: Sequence[Group]) -> dict[str, list[Field]]:
    found = {title: [field for field in FIELDS if field.table == title and _is_used(field, groups)] for title in TABLES}
    return {title: fields for title, fields in found.items() if fields}


def _is_used(field: Field, groups: Sequence[Group]) -> bool:
    """Some columns have figures only in some pools."""
    if field.name == "submitted_mb":
        return any(group["submitted_mb"] not in (None, group["request_mb"]) for group in groups)
    if field.table == OTHER or field.name in _ONLY_WHERE_USED:
        return any(group[field.name] for group in groups)
    return True


def name_of(group: Group) -> str:
    """A job that was asked for by its id goes by that."""
    key = dict(group.key)
    return f"{key['ClusterId']}.{key['ProcId'] or 0}" if list(key)[-2:] == ["ClusterId", "ProcId"] else group.name


def basis(group: Group) -> str:
    names = [name for name, _ in group.key]
    step_is = {group.kind.attribute: group.manager.step_is} if group.kind else {}
    return " and ".join(step_is.get(name) or _BASES.get(name, name) for name in names)


def owners_of(report: Report) -> list[str]:
    return sorted({label.kind.owner for label in report.groups[0].all_jobs.labels if label.kind.owner})


def heading(report: Report) -> str:
    """Whose jobs, and when."""
    text = count_of(report.jobs)
    if owners := owners_of(report):
        text += f" of {listed(owners)}" if len(owners) <= _NAMED else f" of {len(owners):,} owners"
    if len(report.groups) > 1:
        text += f" in {len(report.groups):,} groups"
    jobs = report.groups[0].all_jobs
    submitted = jobs["queued_at"][jobs["queued_at"] > 0]
    if len(submitted):
        first, last = float(submitted.min()), float(max(submitted.max(), jobs["ended_at"].max()))
        text += f", from {clock_time(first, '%Y-%m-%d %H:%M')} to {clock_time(last, '%Y-%m-%d %H:%M %Z')}"
    return f"{text}."


def summary(report: Report, shown: int) -> list[str]:
    """How the groups were made, and what the figures rest on."""
    groups = report.groups
    measured, sampled, bounds, with_files = (
        sum(group[name] for group in groups) for name in ("measured", "sampled", "lower_bounds", "may_include_files")
    )
    flags = [count_of(bounds, "lower bound")] if bounds else []
    if with_files:
        flags.append(f"{with_files:,} may include mapped files")
    bases = list(dict.fromkeys(basis(group) for group in groups if not group.is_folded))
    lines = [
        f"Jobs are grouped by {', by '.join(bases)}.",
        f"Peaks: {measured:,} measured{' (' + ', '.join(flags) + ')' if flags else ''}, {sampled:,} sampled by "
        f"HTCondor, {report.jobs - measured - sampled:,} unknown.",
    ]
    if report.folded_groups:
        lines.append(f"The {report.folded_groups:,} least wasteful groups are folded into one: see --max-groups.")
    if len(groups) > shown:
        lines.append(f"These are the {shown:,} groups with the most trouble or waste. --format csv has the rest.")
    if report.repeats:
        lines.append(
            f"Each job counts once, though the input had {count_of(report.repeats, 'more ad')} of the same jobs."
        )
    if report.problems.count:
        lines.append(f"The input had {count_of(report.problems.count, 'damaged place')}.")
    return lines
