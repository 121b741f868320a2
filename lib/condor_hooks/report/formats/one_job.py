"""Single jobs in the terminal, each in a few lines."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TextIO

from ...diagnosis.advice.pasting import commands_of, joined, workflows_of
from ...diagnosis.groups.group import Group
from ...record.drawing import sparklines
from ...text import format_mb, visible
from ..build import Report
from .columns import SHELL
from .job_facts import facts_of

_BEFORE_THE_ADVICE = ("Job", "Step", "State")


def write_explanations(report: Report, output: TextIO) -> None:
    """Each group is one job."""
    is_unicode = (output.encoding or "utf").lower().startswith("utf")
    lines: dict[Group, list[str]] = {}
    for workflow in workflows_of(report.groups):  # its lines are given once, with its first job that has any
        if first := next((job for job in workflow if any(advice.lines for advice in job.advice)), None):
            lines[first] = joined(first, [advice for job in workflow for advice in job.advice])
    texts = (
        "".join(f"{label:<9} {visible(text)}\n" for label, text in _rows(job, lines.get(job, []), is_unicode))
        for job in report.groups
    )
    output.write("\n".join(texts))


def _rows(job: Group, lines: list[str], is_unicode: bool) -> Iterator[tuple[str, str]]:
    facts = facts_of(job)
    yield from ((label, facts.pop(label)) for label in _BEFORE_THE_ADVICE if label in facts)
    yield from _labelled("Advice", job["advice"])
    if lines:
        yield from _labelled("Paste", [f"{job.manager.place}:", *lines])
    if commands := commands_of(job):
        yield from _labelled("Run", [f"{SHELL}:", *commands])
    yield from facts.items()
    if job.timeline:
        request_kb = (job["request_mb"] or 0) * 1024
        yield from _labelled("Timeline", list(sparklines(job.timeline, request_kb, job.cores, is_unicode, format_mb)))


def _labelled(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if number else label, line) for number, line in enumerate(lines)]
