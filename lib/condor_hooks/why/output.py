"""The findings, for a terminal and as JSON."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Mapping, Sequence

from ..diagnosis.finding import Finding
from ..diagnosis.remedy import commands_for
from ..text import count_of, id_ranges, job_id, shell_line, some_of, visible

_MOST_FINDINGS, _MOST_EVIDENCE, _MOST_RANGES = 20, 14, 6


def commands_of(finding: Finding, flags: Sequence[str]) -> list[str]:
    """`flags` are -name and -pool."""
    return [*map(shell_line, finding.commands), *commands_for(finding.jobs, finding.edit, finding.releases, flags)]


def print_json(findings: Sequence[Finding], counts: Mapping[str, int], flags: Sequence[str]) -> None:
    causes = []
    for finding in findings:
        fields = {
            "state": finding.state,
            "cause": finding.cause,
            "count": finding.count,
            "sentence": finding.sentence,
            "evidence": finding.evidence,
            "jobs": [job_id(job) for job in sorted(finding.jobs)],
            "machines": finding.machines,
            "fix": finding.fix or None,
            "lines": finding.lines,
            "commands": commands_of(finding, flags),
        }
        causes.append({name: value for name, value in fields.items() if value is not None})
    print(json.dumps({"schema": 1, "jobs": counts, "causes": causes}))


def print_text(findings: Sequence[Finding], counts: Mapping[str, int], flags: Sequence[str], shows_all: bool) -> None:
    states = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    print(
        f"{count_of(sum(counts.values()))}: {states}." + ("" if findings else " Nothing is wrong that shows from here.")
    )
    shown = findings if shows_all else findings[:_MOST_FINDINGS]
    for finding in shown:
        print()
        _print_finding(finding, flags, shows_all)
    if rest := findings[len(shown) :]:
        jobs = count_of(sum(finding.count for finding in rest))
        print(f"\nAnd {count_of(len(rest), 'smaller cause')}, with {jobs}. --all shows them.")


def _print_finding(finding: Finding, flags: Sequence[str], shows_all: bool) -> None:
    _print_wrapped(finding.sentence, "")
    evidence = finding.evidence if shows_all else finding.evidence[:_MOST_EVIDENCE]
    for line in evidence:
        _print_wrapped(line, "  ")
    if rest := len(finding.evidence) - len(evidence):
        print(f"  And {count_of(rest, 'more line')}, which --all shows.")
    if finding.jobs:
        ranges = [
            f"{cluster}.{first}" + (f"-{last}" if last > first else "")
            for cluster, first, last in id_ranges(finding.jobs)
        ]
        _print_wrapped(f"Jobs: {some_of(ranges, len(ranges) if shows_all else _MOST_RANGES)}", "  ")
    if finding.fix:
        _print_wrapped(f"Fix: {finding.fix}", "  ")
    # What is to be pasted is never wrapped.
    for line in finding.lines:
        print(f"    {visible(line)}")
    commands = commands_of(finding, flags)
    if commands and finding.lines:
        print("  And for the jobs in the queue:")
    for command in commands:
        print(f"    {command}")


def _print_wrapped(text: str, indent: str) -> None:
    line = indent + visible(text)
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns, 40)
        line = textwrap.fill(
            line, width, subsequent_indent=f"{indent}  ", break_long_words=False, break_on_hyphens=False
        )
    print(line)
