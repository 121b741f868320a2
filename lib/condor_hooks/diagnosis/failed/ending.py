"""Failed jobs by how they ended: an OOM kill, a signal or an exit code."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Iterator

from ...jobs.ad import Ad
from ...jobs.holds import Cause
from ...jobs.outcome import Outcome
from ...text import some_of
from ...workflows import MANAGERS
from ..causes import explain
from ..causes.executable import for_crlf
from ..files import has_crlf_first_line, to_unix_line_ends
from ..finding import FAILED, Finding
from ..job import Job

_BY_A_SHELL = {126: "could not be executed", 127: "was not found"}
_MEANINGS = {
    4: "an illegal instruction",
    6: "an abort",
    7: "a bus error",
    8: "an arithmetic fault",
    11: "a segmentation fault",
}
_SIGNALS = {number.value: number.name for number in signal.Signals if number < signal.SIGRTMIN}
_KILLED = (("signal", 9), ("exit_code", 137))


def findings(failed: list[Job]) -> Iterator[tuple[Finding, list[Job]]]:
    alike: dict[object, list[Job]] = {}
    for job in failed:
        ending = _ending(job)
        alike.setdefault((ending, job.run.kind if ending[0] == "oom" or _has_named_step(job) else None), []).append(job)
    for jobs in alike.values():
        cause, number = _ending(jobs[0])
        kind = jobs[0].run.kind
        where = f"the {MANAGERS[kind.manager].step_is} {kind.step}" if _has_named_step(jobs[0]) else jobs[0].workflow
        finding = Finding(FAILED, cause, f"in {where} {_in_words(cause, number)}", jobs=[job.id for job in jobs])
        if cause == "oom":
            finding.fix = explain(jobs[0].stop).fix
        elif (cause, number) in _KILLED:
            finding.evidence.append("The kernel's OOM killer ends a process so, but the ads do not say that it did.")
        elif cause == "exit_code" and number in _BY_A_SHELL:
            _look_at_script(finding, jobs, number)
        if cause == "exit_code" and (passed_on := number - 128) in _SIGNALS:
            meaning = f", {_MEANINGS[passed_on]}" if passed_on in _MEANINGS else ""
            finding.evidence.append(
                f"{number} is 128 + {passed_on}. A shell exits so when its program dies of "
                f"{_SIGNALS[passed_on]}{meaning}."
            )
        if len(jobs) == 1 and jobs[0].machine:
            finding.evidence.append(f"It ran on {jobs[0].machine}.")
        yield finding, jobs


def _has_named_step(job: Job) -> bool:
    """A rule or a label is a program of its own, though all of a workflow's end with the same exit code."""
    return MANAGERS[job.run.kind.manager].names_steps


def summary(jobs: list[Job]) -> str:
    endings = Counter(map(_ending, jobs)).most_common()
    return f"They ended {some_of([f'{_in_words(*ending)} ({count:,})' for ending, count in endings])}."


def _ending(job: Job) -> tuple[str, int]:
    return _ending_of(job.run.outcome, job.ad)


def _ending_of(outcome: Outcome, ad: Ad) -> tuple[str, int]:
    if outcome.was_stopped_for(Cause.MEMORY):
        return "oom", 0
    if ad["ExitBySignal"]:
        return "signal", int(ad["ExitSignal"] or 0)
    return "exit_code", int(ad["ExitCode"] or 0)


def ending_in_words(outcome: Outcome, ad: Ad) -> str:
    """Completes "9 jobs failed …"."""
    return _in_words(*_ending_of(outcome, ad))


def _in_words(cause: str, number: int) -> str:
    if cause == "oom":
        return "after the kernel killed a process for its memory"
    if cause == "signal":
        return f"on signal {number} ({_SIGNALS[number]})" if number in _SIGNALS else f"on signal {number}"
    return f"with exit code {number}"


def _look_at_script(finding: Finding, jobs: list[Job], number: int) -> None:
    """With `#!/usr/bin/env` or a job wrapper, CRLF line ends give an exit code and not a hold."""
    (script, *others) = {job.path("Cmd") for job in jobs}
    if script and not others and has_crlf_first_line(script, jobs[0].uid):
        clause, finding.fix, *_ = for_crlf(script)
        finding.clause += f", {clause}"
        finding.commands = to_unix_line_ends(script, jobs[0].uid)
    else:
        finding.evidence.append(f"A shell ends so when a command {_BY_A_SHELL[number]}.")
