"""The cells that the terminal's tables and the page share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ...system.units import format_duration, format_size
from ..groups import Group

if TYPE_CHECKING:
    from ..build import Report

MOST_SHOWN = 200
Columns = dict[str, Callable[[Group], str]]


def visible(text: str) -> str:
    """Control characters as escapes, so that a user's text cannot steer a terminal."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _or_dash(value: float | None, show: Callable[[float], str]) -> str:
    return "-" if value is None else show(value)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def _suggestion(group: Group) -> str:
    return _or_dash(group.suggested_request_mb, str) + {"low": "??", "medium": "?"}.get(group.confidence or "", "")


MEMORY: Columns = {
    "Jobs": lambda group: f"{group.jobs:,}",
    "p50": lambda group: _or_dash(group.peak_p50_kb, format_size),
    "p95": lambda group: _or_dash(group.peak_p95_kb, format_size),
    "Max": lambda group: _or_dash(group.peak_max_kb, format_size),
    "Request MB": lambda group: _or_dash(group.request_mb, str),
    "Suggest MB": _suggestion,
}
WASTE: Columns = {
    "Measured": lambda group: f"{group.measured:,}",
    "Sampled": lambda group: f"{group.sampled:,}",
    "HTCondor off by": lambda group: _or_dash(group.htcondor_error_percent, "{:+.0f}%".format),
    "Wasted GiB-h": lambda group: _or_dash(group.wasted_memory_gib_hours, _amount),
    "Wasted core-h": lambda group: _or_dash(group.wasted_core_hours, _amount),
    "CPU used": lambda group: _or_dash(group.cpu_efficiency_percent, "{:.0f}%".format),
}
TIME: Columns = {
    "Failed": lambda group: f"{group.failures:,}",
    "Reruns": lambda group: f"{group.reruns:,}",
    "Memory holds": lambda group: f"{group.memory_holds:,}",
    "Queue": lambda group: _or_dash(group.queue_seconds, format_duration),
    "Input": lambda group: _or_dash(group.input_seconds, format_duration),
    "Running": lambda group: _or_dash(group.run_seconds, format_duration),
    "Output": lambda group: _or_dash(group.output_seconds, format_duration),
}
TABLES = {"Peak memory": MEMORY, "Sources and waste": WASTE, "Outcomes, and mean time a job": TIME}


def summary(report: Report) -> list[str]:
    groups = report.groups
    measured, sampled = sum(group.measured for group in groups), sum(group.sampled for group in groups)
    bounds, with_files = sum(group.lower_bounds for group in groups), sum(group.may_include_files for group in groups)
    flags = [
        f"{count:,} {what}"
        for count, what in ((bounds, "lower bounds"), (with_files, "may include mapped files"))
        if count
    ]
    lines = [
        f"{report.jobs:,} jobs in {len(groups):,} group{'s' * (len(groups) != 1)}. Peaks: {measured:,} measured"
        f"{' (' + ', '.join(flags) + ')' if flags else ''}, {sampled:,} sampled by HTCondor, "
        f"{report.jobs - measured - sampled:,} unknown."
    ]
    if any(group.confidence in ("low", "medium") for group in groups):
        lines.append("A suggestion with ? is uncertain, and one with ?? is not to be acted on. The advice says why.")
    if len(groups) > MOST_SHOWN:
        lines.append(f"These are the {MOST_SHOWN} largest groups. --format csv has them all.")
    if report.repeats:
        lines.append(f"{report.repeats:,} repeats of a job were counted once.")
    if report.problems.count:
        lines.append(f"The input had {report.problems.count:,} damaged places.")
    return lines
