"""The last lines of the jobs' standard error, with like messages folded."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import NamedTuple

from ...system.files import open_regular
from ...text import count_of, job_id, short_path, shortened
from ...workflows.snakemake import own_words
from ..job import Job

_MOST_FILES, _MOST_MESSAGES, _LINES, _TAIL_BYTES = 200, 3, 3, 8192
_SLACK_SECONDS = 120  # for the output's transfer, and for a file server's clock
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Python's, Java's and R's.
_END_OF_TRACEBACK = re.compile(
    r"^ +\S.*\n[\w.]*(Error|Exception|Interrupt)\b.*\Z|^ +at \S+\(.*\)\Z|^Execution halted\Z", re.MULTILINE
)
_PARTICULARS = re.compile(r"'[^']*'|\"[^\"]*\"|\S*/\S*|\b[0-9a-f]{8,}\b|0x[0-9a-f]+|\d+")


class _Tail(NamedTuple):
    job: Job
    lines: list[str]


def evidence(jobs: list[Job], others: list[Job]) -> list[str]:
    """`others` are the jobs that may have written to the same files."""
    last_writer = {job.path("Err"): job.id for job in sorted(others, key=lambda job: job.run.phases.end or 0)}
    sample = jobs[:: -(-len(jobs) // _MOST_FILES)]
    alike: dict[str, list[_Tail]] = {}
    missing: Counter[str] = Counter()
    for job in sample:
        found = _tail_of(job, is_last_writer=last_writer.get(job.path("Err")) == job.id)
        if isinstance(found, str):
            missing[found] += 1
        else:
            alike.setdefault(_PARTICULARS.sub("*", found.lines[-1]), []).append(found)
    messages = sorted(alike.values(), key=lambda tails: -len(tails))
    lines = [f"The standard error of {len(sample):,} of them was looked at."] if len(sample) < len(jobs) else []
    for tails in messages[:_MOST_MESSAGES]:
        lines += _message(tails)
    if rest := sum(map(len, messages[_MOST_MESSAGES:])):
        lines.append(f"The standard error of {rest:,} more ends in other ways.")
    return [*lines, *(f"The standard error of {count_of(count)} {why}." for why, count in missing.most_common(3))]


def traceback_of(job: Job) -> list[str]:
    """As evidence, if that is how its standard error ends."""
    found = _tail_of(job, is_last_writer=True)
    is_traceback = not isinstance(found, str) and _END_OF_TRACEBACK.search("\n".join(found.lines))
    return _message([found]) if is_traceback and not isinstance(found, str) else []


def _message(tails: list[_Tail]) -> list[str]:
    job, lines = tails[0]
    how = "so" if len({tail.lines[-1] for tail in tails}) == 1 else "much like this"
    what, path = "rule's log" if job.own_log else "standard error", short_path(job.own_log or job.path("Err") or "")
    heading = f"The {what} of {count_of(len(tails))} ends {how} ({job_id(job.id)}, {path}):"
    return [heading, *(f"| {shortened(line)}" for line in lines)]


def _tail_of(job: Job, is_last_writer: bool) -> _Tail | str:
    """Or why there is none."""
    path, phases = job.own_log or job.path("Err"), job.run.phases
    if not path:
        return "is not kept: set error in the submit file" if job.ad["Err"] else "has no known file"
    try:
        with open_regular(path, job.uid) as file:
            status = os.fstat(file.fileno())
            file.seek(max(status.st_size - _TAIL_BYTES, 0))
            text = file.read(_TAIL_BYTES).decode("utf-8", "replace")
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    ended = max(phases.end or 0, job.ad["EnteredCurrentStatus"] or 0)
    if not is_last_writer or (ended and status.st_mtime > ended + _SLACK_SECONDS):
        return "is in a file that was written again since"
    if status.st_size and status.st_mtime < (phases.start or 0) - _SLACK_SECONDS:
        return "did not come back, as its file is older than the run"
    lines = [
        line.rstrip().expandtabs(4) for line in re.split(r"[\r\n]", own_words(_COLOUR.sub("", text))) if line.strip()
    ]
    return _Tail(job, lines[-_LINES:]) if lines else "is empty"
