"""One cause, and the jobs that it explains."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..sizing.run import JobId
from ..text import count_of, job_id
from .requirements import Change

IDLE, PENDING, RUNNING, HELD, REMOVED, FAILED = "idle", "pending", "running", "held", "removed", "failed"
SUCCEEDED = "succeeded"
USER, MACHINE, SITE, NOBODY = "user", "machine", "site", "nobody"  # whose a finding is to mend
UNKNOWN = "unknown"  # the cause, when it is not known
_VERBS = {
    IDLE: ("is idle", "are idle"),
    PENDING: ("is not in the queue yet", "are not in the queue yet"),
    RUNNING: ("is running", "are running"),
    HELD: ("is held", "are held"),
    REMOVED: ("was removed", "were removed"),
    FAILED: ("failed", "failed"),
    SUCCEEDED: ("exited with success", "exited with success"),
}


class Edit(NamedTuple):
    """For condor_qedit."""

    attribute: str
    value: str
    jobs: tuple[JobId, ...] = ()  # or else all of the finding's


@dataclass
class Finding:
    state: str
    cause: str
    clause: str  # completes "9 jobs are idle" and "1 job is idle". It may begin with a comma or a colon
    evidence: list[str] = field(default_factory=list)

    # The remedy. A person does what `fix` says and runs `commands`. Then come the edits, and the release.
    fix: str = ""
    lines: Sequence[str] = ()  # for the next run, or for the site's configuration
    file: str = ""  # where those go, as in "in job.sub, in place of line 4"
    commands: Sequence[Sequence[str]] = ()  # each as its words
    edits: list[Edit] = field(default_factory=list)
    change: Change | None = None  # to the requirements, from which edits and a line are made
    releases: bool = False
    whose: str = USER
    release_alone: bool | None = False  # the cause has gone, or often passes. None if that cannot be told
    is_automatic: bool = False  # the edits and the release need no person first
    may_pass: bool = False  # something other than a person may end it
    for_the_admin: Sequence[str] = ()

    jobs: list[JobId] = field(default_factory=list)
    pending: int = 0  # jobs that have no id, as yet or at all
    noun: str = "job"
    subject: str = ""  # if it is about a whole workflow
    nodes: list[str] = field(default_factory=list)  # each with the sub-DAGs that lead to it
    blocks: int | None = None  # the nodes that wait for these
    machines: Sequence[str] | None = None  # on which idle jobs would start, once there is room
    also: Sequence[str] = ()  # more evidence, by which findings are kept apart that would otherwise be merged
    is_uniform: bool = False  # its jobs have the same requirements

    @property
    def count(self) -> int:
        return len(self.jobs) + self.pending

    @property
    def weight(self) -> int:
        return self.count + (self.blocks or 0)

    @property
    def is_stuck(self) -> bool:
        """Whether only a person can get these jobs going."""
        return self.state in (HELD, IDLE) and self.cause != UNKNOWN and self.whose != NOBODY and not self.may_pass

    @property
    def sentence(self) -> str:
        return (
            f"{self.subject or count_of(self.count, self.noun)} {what_happened(self.state, self.clause, self.count)}."
        )


def what_happened(state: str, clause: str, count: int) -> str:
    """Completes "9 jobs …"."""
    return f"{_VERBS[state][count > 1]}{'' if clause.startswith((',', ':')) else ' '}{clause}"


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Those that say the same, and have the same fix, become one. Where the evidence differs, it is the largest's."""
    alike: dict[object, list[Finding]] = {}
    for each in findings:
        words = each.state, each.cause, each.clause, each.fix, each.change, (*each.edits, *each.lines, *each.also)
        alike.setdefault((words, tuple(each.machines or ())), []).append(each)
    found = []
    for same in alike.values():
        largest = max(same, key=lambda each: each.count)
        if any(each.evidence != largest.evidence for each in same):
            largest.evidence.insert(0, f"The figures differ from job to job. These are for {job_id(largest.jobs[0])}.")
        largest.evidence += largest.also
        largest.is_uniform = len(same) == 1
        largest.jobs = [job for each in same for job in each.jobs]
        found.append(largest)
    return found
