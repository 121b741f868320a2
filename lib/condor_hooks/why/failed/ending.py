"""Failed jobs by how they ended: an OOM kill, a signal or an exit code."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Iterator

from ...causes import explain
from ...causes.executable import for_crlf
from ...jobs.holds import Cause
from ...resources.memory import MEMORY
from ...sizing.recommend import next_try
from ..files import has_crlf_first_line, to_unix_line_ends
from ..finding import FAILED, Finding
from ..job import Job
from ..siblings import amount_of, lines_for
from ..words import some_of

_BY_A_SHELL = {126: "could not be executed", 127: "was not found"}
_SIGNALS = {number.value: number.name for number in signal.Signals}
_KILLED = (("signal", 9), ("exit_code", 137))


def findings(failed: list[Job]) -> Iterator[tuple[Finding, list[Job]]]:
    alike: dict[object, list[Job]] = {}
    for job in failed:
        ending = _ending(job)
        alike.setdefault((ending, job.run.kind if ending[0] == "oom" else None), []).append(job)
    for jobs in alike.values():
        cause, number = _ending(jobs[0])
        finding = Finding(
            FAILED, cause, f"in {jobs[0].workflow} {_in_words(cause, number)}", jobs=[job.id for job in jobs]
        )
        if cause == "oom":
            _add_request(finding, jobs)
        elif (cause, number) in _KILLED:
            finding.evidence.append("The kernel's OOM killer ends a process so, but the ads do not say that it did.")
        elif cause == "exit_code" and number in _BY_A_SHELL:
            _look_at_script(finding, jobs, number)
        if len(jobs) == 1 and jobs[0].machine:
            finding.evidence.append(f"It ran on {jobs[0].machine}.")
        yield finding, jobs


def summary(jobs: list[Job]) -> str:
    endings = Counter(map(_ending, jobs)).most_common()
    return f"They ended {some_of([f'{_in_words(*ending)} ({count:,})' for ending, count in endings])}."


def _ending(job: Job) -> tuple[str, int]:
    if job.run.outcome.was_stopped_for(Cause.MEMORY):
        return "oom", 0
    if job.ad["ExitBySignal"]:
        return "signal", int(job.ad["ExitSignal"] or 0)
    return "exit_code", int(job.ad["ExitCode"] or 0)


def _in_words(cause: str, number: int) -> str:
    if cause == "oom":
        return "after the kernel killed a process for its memory"
    if cause == "signal":
        return f"on signal {number} ({_SIGNALS[number]})" if number in _SIGNALS else f"on signal {number}"
    return f"with exit code {number}"


def _add_request(finding: Finding, jobs: list[Job]) -> None:
    usages = [job.run.memory for job in jobs]
    finding.fix = explain(jobs[0].run.outcome.last_stop or jobs[0].stop).fix
    if limit := max(usage.limit or 0 for usage in usages):
        finding.evidence.append(f"The limit was {amount_of(MEMORY, limit)}.")
        finding.fix += " A job that was killed does not show its need, so try:"
        request = next_try(MEMORY, limit, max(usage.used or 0 for usage in usages))
        finding.lines = lines_for(jobs[0].run.kind, MEMORY, request)


def _look_at_script(finding: Finding, jobs: list[Job], number: int) -> None:
    """With `#!/usr/bin/env` or a job wrapper, CRLF line ends give an exit code and not a hold."""
    (script, *others) = {job.path("Cmd") for job in jobs}
    if script and not others and has_crlf_first_line(script, jobs[0].run.kind.owner):
        clause, finding.fix = for_crlf(script)
        finding.clause += f", {clause}"
        finding.commands = [to_unix_line_ends(script)]
    else:
        finding.evidence.append(f"A shell ends so when a command {_BY_A_SHELL[number]}.")
