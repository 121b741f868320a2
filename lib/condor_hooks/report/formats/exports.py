"""The report for programs: JSON, CSV, and YAML for a bps config."""

from __future__ import annotations

import csv
import json
from typing import TextIO

from ...sizing.kinds import BPS_CLUSTER, BPS_TASK
from ...sizing.requests import LOW
from ...system.errors import UserError
from ..advice import changes_request, quoted
from ..build import Report
from ..fields import FIELDS
from ..groups import Group
from .columns import basis, visible


def write_json(report: Report, output: TextIO) -> None:
    groups = [
        {
            "group": group.name,
            "by": dict(group.key),
            "grouped_by": basis(group),
            **{field.name: group[field.name] for field in FIELDS if group[field.name] is not None},
            **group.details,
            **(
                {
                    "timeline": {
                        "step_seconds": line.step,
                        "memory_kb": line.memory_kb,
                        "cores": [round(cores, 2) for cores in line.cores()],
                    }
                }
                if (line := group.timeline)
                else {}
            ),
        }
        for group in report.groups
    ]
    problems = {"count": report.problems.count, "first": report.problems.first}
    totals = {"jobs": report.jobs, "repeats": report.repeats, "folded_groups": report.folded_groups}
    output.write(json.dumps({"schema": 1, **totals, "problems": problems, "groups": groups}, indent=2) + "\n")


def write_csv(report: Report, output: TextIO) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["group", "by", *(field.name for field in FIELDS)])
    for group in report.groups:
        texts = {"advice": as_cell(" ".join(group["advice"])), "paste": "\n".join(map(as_cell, group["paste"]))}
        cells = (texts.get(field.name, group[field.name]) for field in FIELDS)
        writer.writerow([as_cell(group.name), " / ".join(name for name, _ in group.key), *cells])


def as_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = visible(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_bps(report: Report, output: TextIO) -> None:
    labelled = [group for group in report.groups if group.form in (BPS_TASK, BPS_CLUSTER) and len(group.key) == 1]
    if not labelled:
        raise UserError("--format bps needs jobs with a bps_job_label, grouped by that alone. Try --format table.")
    lines = ["# Memory requests in MB, from condor-hooks report. List this file under includeConfigs."]
    sections: dict[str, list[str]] = {"finalJob": [], BPS_TASK: [], BPS_CLUSTER: []}
    for group in sorted(labelled, key=lambda group: group.name):
        if group["confidence"] in (None, LOW) and not changes_request(group):
            lines.append(f"# {quoted(group.name)} is left out: too few of its peaks were measured.")
        elif group.name == "finalJob":  # bps sets this one up outside pipetask
            sections["finalJob"].append(f"  {_request(group)}")
        else:
            sections[group.form] += [f"  {quoted(group.name)}:", f"    {_request(group)}"]
    for name, body in sections.items():
        lines += [f"{name}:", *body] if body else ["pipetask: {}"] * (name == BPS_TASK)
    output.write("\n".join(lines) + "\n")


def _request(group: Group) -> str:
    return f"requestMemory: {group['suggested_request_mb']}  # {group['jobs']} jobs, {group['confidence']} confidence"
