"""The report for programs: JSON, CSV, and YAML for a bps config or a Snakemake profile."""

from __future__ import annotations

import csv
import json
from collections.abc import Sequence
from typing import Any, TextIO

from ...diagnosis.advice import settings_of
from ...diagnosis.groups.details import details_of
from ...diagnosis.groups.fields import FIELDS
from ...diagnosis.groups.group import Group
from ...sizing.recommend import Basis
from ...system.errors import UserError
from ...text import escaped
from ...workflows import bps, snakemake
from ...workflows.manager import Manager, Setting
from ...workflows.names import yaml_quoted
from ..build import Report
from .columns import basis


def write_json(report: Report, output: TextIO) -> None:
    groups = [_as_json(group) for group in report.groups]
    problems = {"count": report.problems.count, "first": report.problems.first}
    totals = {"jobs": report.jobs, "repeats": report.repeats, "folded_groups": report.folded_groups}
    output.write(json.dumps({"schema": 1, **totals, "problems": problems, "groups": groups}, indent=2) + "\n")


def _as_json(group: Group) -> dict[str, Any]:
    found = {
        "group": group.name,
        "by": dict(group.key) or {"": group.name},
        "grouped_by": basis(group),
        "owner": group.owner,
        **{field.name: group[field.name] for field in FIELDS},
        **details_of(group),
    }
    if line := group.timeline:
        cores = [round(cores, 2) for cores in line.cores()]
        found["timeline"] = {"step_seconds": line.step, "memory_kb": line.memory_kb, "cores": cores}
    return {name: value for name, value in found.items() if value is not None}


def write_csv(report: Report, output: TextIO) -> None:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(["group", "by", *(field.name for field in FIELDS)])
    for group in report.groups:
        texts = {"advice": as_cell(" ".join(group["advice"])), "paste": "\n".join(map(as_cell, group["paste"]))}
        cells = (texts.get(field.name, group[field.name]) for field in FIELDS)
        writer.writerow([as_cell(group.name), " / ".join(name for name, _ in group.key), *cells])


def as_cell(text: str) -> str:
    """A spreadsheet would run what starts like a formula."""
    text = escaped(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_bps(report: Report, output: TextIO) -> None:
    groups = _run_by(report, bps.MANAGERS, "--format bps needs jobs with a bps_job_label")
    lines = ["# Requests in MB, from condor-hooks report. List this file under includeConfigs.", *_comments(groups)]
    for manager in bps.MANAGERS:
        lines += manager.lines(_settings([group for group in groups if group.manager is manager]))
    output.write("\n".join(lines if "pipetask:" in lines else [*lines, "pipetask: {}"]) + "\n")


def write_snakemake(report: Report, output: TextIO) -> None:
    groups = _run_by(report, snakemake.MANAGERS, "--format snakemake needs jobs that Snakemake submitted")
    heading = "# Requests in MB, from condor-hooks report. Save this as config.yaml in a profile's folder."
    profile = snakemake.profile(groups[0].manager.setting_names, _settings(groups))
    output.write("\n".join([heading, *_comments(groups), *profile]) + "\n")


def _run_by(report: Report, managers: Sequence[Manager], need: str) -> list[Group]:
    groups = [group for group in report.groups if group.manager in managers]
    if not groups:
        raise UserError(f"{need}, in groups of one step each. Try --format table.")
    return sorted(groups, key=lambda group: group.name)


def _settings(groups: Sequence[Group]) -> list[Setting]:
    """A request that fits is written too. Where several users ran a step, the largest counts."""
    largest: dict[tuple[str, str], int] = {}
    for group in groups:
        fitting = (
            [Setting(group.kind.step, "memory", group["suggested_request_mb"])]
            if group.kind and _is_sure(group)
            else []
        )
        for step, resource, mb in (*fitting, *settings_of(group)):
            largest[step, resource] = max(largest.get((step, resource), 0), mb)
    return [Setting(step, resource, mb) for (step, resource), mb in largest.items()]


def _is_sure(group: Group) -> bool:
    return group["confidence"] in ("high", "medium") and not group.shares_its_step


def _comments(groups: Sequence[Group]) -> list[str]:
    comments = []
    for group in groups:
        name = yaml_quoted(group.name)
        if group.shares_its_step:
            comments.append(f"# {name} is left out: other jobs of the step asked for another amount.")
        elif group["basis"] == Basis.SAMPLES.value:
            comments.append(f"# {name} rests on samples, which can miss a spike: try it on a few jobs first.")
        elif not _is_sure(group) and not settings_of(group):
            comments.append(f"# {name} is left out: too few of its peaks were measured.")
    return comments
