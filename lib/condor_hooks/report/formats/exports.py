"""The report for programs: JSON, CSV, and YAML for a bps config."""

from __future__ import annotations

import csv
import json
from dataclasses import fields
from typing import TextIO

from ...system.errors import UserError
from ..build import Report
from ..groups import Group
from .columns import visible

_FIELDS = [field.name for field in fields(Group) if field.name not in ("key", "starved", "ran")]


def write_json(report: Report, output: TextIO) -> None:
    groups = [
        {
            "group": group.name,
            "by": dict(group.key),
            **{name: value for name in _FIELDS if (value := getattr(group, name)) is not None},
        }
        for group in report.groups
    ]
    problems = {"count": report.problems.count, "first": report.problems.first}
    json.dump(
        {"schema": 1, "jobs": report.jobs, "repeats": report.repeats, "problems": problems, "groups": groups},
        output,
        indent=2,
    )
    output.write("\n")


def write_csv(report: Report, output: TextIO) -> None:
    names = [name for name in _FIELDS if not name.startswith("histogram")]
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["group", "by", *names])
    for group in report.groups:
        cells = [" ".join(value) if isinstance(value := getattr(group, name), list) else value for name in names]
        writer.writerow([_as_cell(group.name), " / ".join(name for name, _ in group.key), *cells])


def _as_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_bps(report: Report, output: TextIO) -> None:
    labelled = {
        group.name: group
        for group in report.groups
        if [name.lower() for name, value in group.key if value is not None] == ["bps_job_label"] and len(group.key) == 1
    }
    if not labelled:
        raise UserError("--format bps needs jobs with a bps_job_label, grouped by that alone. Try --format table.")
    sure = {label: group for label, group in sorted(labelled.items()) if group.confidence in ("high", "medium")}
    lines = ["# Memory requests in MB, from condor-hooks report. List this file under includeConfigs."]
    lines += [
        f"# {_quoted(label)} is left out: too few of its peaks were measured."
        for label in sorted(labelled.keys() - sure.keys())
    ]

    def request(group: Group, indent: str) -> str:
        return (
            f"{indent}requestMemory: {group.suggested_request_mb}  # {group.jobs} jobs, {group.confidence} confidence"
        )

    if final := sure.pop("finalJob", None):  # bps sets this one up outside pipetask
        lines += ["finalJob:", request(final, "  ")]
    lines.append("pipetask:" if sure else "pipetask: {}")
    for label, group in sure.items():
        lines += [f"  {_quoted(label)}:", request(group, "    ")]
    output.write("\n".join(lines) + "\n")


def _quoted(text: str) -> str:
    escaped = "".join(char if " " <= char <= "~" and char not in '"\\' else f"\\U{ord(char):08x}" for char in text)
    return f'"{escaped}"'
