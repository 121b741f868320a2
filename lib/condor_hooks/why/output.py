"""The answer, for a terminal and as JSON."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from ..diagnosis.finding import HELD, MACHINE, NOBODY, PENDING, SITE, USER, Finding
from ..diagnosis.remedy import commands_for
from ..diagnosis.workflow import Workflow
from ..text import count_of, id_ranges, job_id, shell_line, some_of, visible
from .answer import Answer

_MOST_FINDINGS, _MOST_EVIDENCE, _MOST_RANGES, _MOST_NODES = 20, 14, 6, 3
_WHOSE = {USER: "yours to mend", MACHINE: "a machine's fault", SITE: "the site's to mend", NOBODY: "nothing to mend"}


def queue_commands(finding: Finding, flags: Sequence[str]) -> list[str]:
    """`flags` are -name and -pool."""
    return commands_for(finding.jobs, finding.edits, finding.releases, flags)


def print_json(found: Answer, flags: Sequence[str]) -> None:
    causes = [as_json(finding, flags) for finding in found.findings]
    workflows = [workflow_as_json(workflow) for workflow in found.workflows]
    print(json.dumps({"schema": 1, "workflows": workflows, "jobs": found.counts, "causes": causes}))


def workflow_as_json(workflow: Workflow) -> dict[str, object]:
    fields = {
        "name": workflow.name,
        "state": workflow.state,
        "sentence": workflow.sentence,
        "total": workflow.total,
        **workflow.counts,
        "notes": workflow.notes,
        "next_step": workflow.next_step or None,
        "commands": list(map(shell_line, workflow.commands)),
    }
    return _known(fields)


def as_json(finding: Finding, flags: Sequence[str]) -> dict[str, object]:
    fields = {
        "state": finding.state,
        "cause": finding.cause,
        "count": finding.count,
        "sentence": finding.sentence,
        "evidence": finding.evidence,
        "jobs": [job_id(job) for job in sorted(finding.jobs)],
        "nodes": finding.nodes or None,
        "blocks": finding.blocks,
        "machines": finding.machines,
        "whose": finding.whose,
        "release_alone": finding.release_alone if finding.state == HELD else None,
        "automatic": finding.is_automatic and bool(finding.edits or finding.releases),
        "fix": finding.fix or None,
        "lines": finding.lines,
        "file": finding.file or None,
        "commands": [*map(shell_line, finding.commands), *queue_commands(finding, flags)],
        "for_the_admin": finding.for_the_admin or None,
    }
    return _known(fields)


def _known(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}


def print_text(found: Answer, flags: Sequence[str], shows_all: bool) -> None:
    findings = found.findings
    for workflow in found.workflows:
        print_wrapped(workflow.sentence, "")
        for note in workflow.notes:
            print_wrapped(note, "  ")
    if not found.workflows or not found.is_all_of_workflows:
        states = ", ".join(f"{count:,} {state}" for state, count in found.counts.items() if count)
        all_is_well = "" if findings or found.workflows else " Nothing is wrong that shows from here."
        print(f"{count_of(sum(found.counts.values()))}: {states}.{all_is_well}")
    if not shows_all and any(finding.blocks is not None for finding in findings):  # the verdict has counted those
        findings = [finding for finding in findings if (finding.state, finding.noun) != (PENDING, "DAG node")]
    shown = findings if shows_all else findings[:_MOST_FINDINGS]
    for finding in shown:
        print()
        _print_finding(finding, flags, shows_all)
    if rest := findings[len(shown) :]:
        jobs = count_of(sum(finding.count for finding in rest))
        print(f"\nAnd {count_of(len(rest), 'smaller cause')}, with {jobs}. --all shows them.")
    for workflow in (workflow for workflow in found.workflows if workflow.next_step):
        print()
        print_wrapped(f"{workflow.name}: {workflow.next_step}" if len(found.workflows) > 1 else workflow.next_step, "")
        print_pasted(map(shell_line, workflow.commands))


def _print_finding(finding: Finding, flags: Sequence[str], shows_all: bool) -> None:
    print_wrapped(finding.sentence, "")
    if finding.nodes:
        names = some_of(finding.nodes, len(finding.nodes) if shows_all else _MOST_NODES)
        blocks = f", blocking {finding.blocks:,} more" if finding.blocks else ""
        print_wrapped(f"{'Nodes' if len(finding.nodes) > 1 else 'Node'}: {names}{blocks}", "  ")
    evidence = finding.evidence if shows_all else finding.evidence[:_MOST_EVIDENCE]
    for line in evidence:
        print_wrapped(line, "  ")
    if rest := len(finding.evidence) - len(evidence):
        print(f"  And {count_of(rest, 'more line')}, which --all shows.")
    if finding.jobs:
        ranges = [
            f"{cluster}.{first}" + (f"-{last}" if last > first else "")
            for cluster, first, last in id_ranges(finding.jobs)
        ]
        print_wrapped(f"Jobs: {some_of(ranges, len(ranges) if shows_all else _MOST_RANGES)}", "  ")
    _print_remedy(finding, flags)


def _print_remedy(finding: Finding, flags: Sequence[str]) -> None:
    whose = _WHOSE[finding.whose]
    if finding.state == HELD and finding.whose != NOBODY and finding.release_alone is not None:
        whose += ", and a release alone will do" if finding.release_alone else ", and a release alone will not do"
    if finding.fix:
        print_wrapped(f"Fix ({whose}): {finding.fix}", "  ")
    elif finding.state != PENDING:
        print_wrapped(f"{'There' if finding.whose == NOBODY else 'This'} is {whose}.", "  ")
    print_pasted(map(shell_line, finding.commands))
    if commands := queue_commands(finding, flags):
        print(f"  For the jobs in the queue{', or with --fix' if finding.is_automatic else ''}:")
        print_pasted(commands)
    if finding.lines and finding.whose != SITE:
        print_wrapped(f"For the next run, {finding.file or 'in the submit file'}:", "  ")
    print_pasted(map(visible, finding.lines))
    if finding.for_the_admin:
        print("  To send to the admin:")
        print_pasted(map(visible, finding.for_the_admin))


def print_pasted(lines: Iterable[str]) -> None:
    """What is to be pasted is never wrapped."""
    for line in lines:
        print(f"    {line}")


def print_wrapped(text: str, indent: str) -> None:
    line = indent + visible(text)
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns, 40)
        line = textwrap.fill(
            line, width, subsequent_indent=f"{indent}  ", break_long_words=False, break_on_hyphens=False
        )
    print(line)
