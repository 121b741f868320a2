"""The report as tables, and one job in a few lines."""

from __future__ import annotations

import math
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...system.units import format_duration, format_size
from ..build import Report
from ..groups import Group
from .columns import MEMORY, MOST_SHOWN, TABLES, summary, visible

EXPLAINED_BY = (
    "ClusterId",
    "ProcId",
    "GlobalJobId",
    "Owner",
    "Cmd",
    "JobStatus",
    "ExitBySignal",
    "ExitCode",
    "ExitSignal",
    "LastRemoteHost",
)
_WIDTH_IN_A_FILE = 132


def write_tables(report: Report, output: TextIO) -> None:
    console = Console(
        file=output, width=None if output.isatty() else _WIDTH_IN_A_FILE, highlight=False, markup=False, emoji=False
    )
    bars = "·▁▂▃▄▅▆▇█" if console.encoding.startswith("utf") else " .:-=+*#@"
    groups = report.groups[:MOST_SHOWN]
    for line in summary(report):
        console.print(line)
    for title, columns in TABLES.items():
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=console.width < 100)
        table.add_column("Group", overflow="fold", min_width=12)
        for heading in columns:
            cells = [columns[heading](group) for group in groups]
            width = max(map(len, (*cells, *heading.split())))
            table.add_column(heading.replace(" ", "\n", 1), justify="right", min_width=width)
        if columns is MEMORY:
            table.add_column("Peaks, 0 to\nthe request", no_wrap=True)
        for group in groups:
            histogram = [_histogram(group, bars)] * (columns is MEMORY)
            table.add_row(Text(visible(group.name)), *(cell(group) for cell in columns.values()), *histogram)
        console.print(Text(f"\n{title}", "bold"))
        console.print(table)
    console.print(Text("\nAdvice", "bold"))
    for group in groups:
        console.print(Text.assemble((visible(group.name), "bold"), ": ", " ".join(group.advice)))


def _histogram(group: Group, bars: str) -> str:
    tallest = max(group.histogram, default=0)
    text = "".join(bars[math.ceil(count / tallest * (len(bars) - 1))] for count in group.histogram)
    overflows = group.request_mb and (group.peak_max_kb or 0) > group.request_mb * 1024
    return f"{text}>" if overflows else text


def write_explanations(report: Report, output: TextIO) -> None:
    """Each group is one job, keyed by EXPLAINED_BY."""
    texts = ("".join(f"{label:<9} {visible(text)}\n" for label, text in _explain(job)) for job in report.groups)
    output.write("\n".join(texts))


def _explain(job: Group) -> list[tuple[str, str]]:
    ad = dict(job.key)
    ended = f"signal {ad['ExitSignal']}" if ad["ExitBySignal"] == "true" else f"exit code {ad['ExitCode']}"
    state = {"3": "removed", "4": f"completed with {ended}"}.get(ad["JobStatus"] or "", "not finished")
    if ad["LastRemoteHost"]:
        state += f" on {ad['LastRemoteHost']}"
    extras = [
        f"{count} {what}{'s' * (count > 1)}"
        for count, what in ((job.reruns, "rerun"), (job.memory_holds, "memory hold"))
        if count
    ]
    name = f"{ad['ClusterId']}.{ad['ProcId']} of {ad['Owner'] or 'an unknown owner'}"
    phases = zip(
        ("queue", "input", "running", "output"),
        (job.queue_seconds, job.input_seconds, job.run_seconds, job.output_seconds),
    )
    times = [f"{phase} {format_duration(seconds)}" for phase, seconds in phases if seconds is not None]
    efficiency = job.cpu_efficiency_percent
    return [
        ("Job", f"{name}: {ad['Cmd']}" if ad["Cmd"] else name),
        ("State", ", ".join([state, *extras])),
        ("Memory", _explain_memory(job)),
        ("CPU", "not known" if efficiency is None else f"{efficiency:.0f}% of the requested cores"),
        ("Time", ", ".join(times) or "not known"),
        ("Advice", " ".join(job.advice)),
    ]


def _explain_memory(job: Group) -> str:
    if not job.peak_max_kb:
        return "not known"
    text = "at least " * (job.lower_bounds or job.sampled) + format_size(job.peak_max_kb)
    if job.request_mb:
        text += f" of {format_size(job.request_mb * 1024)} requested ({job.peak_max_kb / 1024 / job.request_mb:.0%})"
    text += ", measured" if job.measured else ", sampled by HTCondor"
    text += ", may include mapped files" * job.may_include_files
    if job.htcondor_error_percent is not None:
        text += f"; HTCondor's sample was off by {job.htcondor_error_percent:+.0f}%"
    return text
