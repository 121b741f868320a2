"""One cause, and the jobs that it explains."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..sizing.run import JobId
from ..text import count_of, job_id

IDLE, PENDING, RUNNING, HELD, REMOVED, FAILED = "idle", "pending", "running", "held", "removed", "failed"
SUCCEEDED = "succeeded"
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


@dataclass
class Finding:
    state: str
    cause: str
    clause: str  # completes "9 jobs are idle" and "1 job is idle". It may begin with a comma or a colon
    evidence: list[str] = field(default_factory=list)
    fix: str = ""
    lines: Sequence[str] = ()  # for a submit file or a config file
    commands: Sequence[Sequence[str]] = ()  # each as its words
    edit: tuple[str, str] | None = None  # an attribute and its value, for condor_qedit
    releases: bool = False  # condor_release is the last step
    also: Sequence[str] = ()  # more evidence, by which findings are kept apart that would otherwise be merged
    jobs: list[JobId] = field(default_factory=list)
    pending: int = 0  # jobs that have no id yet
    noun: str = "job"
    machines: Sequence[str] | None = None  # on which idle jobs would start, once there is room

    @property
    def count(self) -> int:
        return len(self.jobs) + self.pending

    @property
    def sentence(self) -> str:
        return f"{count_of(self.count, self.noun)} {what_happened(self.state, self.clause, self.count)}."


def what_happened(state: str, clause: str, count: int) -> str:
    """Completes "9 jobs …"."""
    return f"{_VERBS[state][count > 1]}{'' if clause.startswith((',', ':')) else ' '}{clause}"


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Those that say the same, and have the same fix, become one. Where the evidence differs, it is the largest's."""
    alike: dict[object, list[Finding]] = {}
    for each in findings:
        words = each.state, each.cause, each.clause, each.fix, each.edit, tuple(each.lines), tuple(each.also)
        alike.setdefault((words, tuple(each.machines or ())), []).append(each)
    found = []
    for same in alike.values():
        largest = max(same, key=lambda each: each.count)
        if any(each.evidence != largest.evidence for each in same):
            largest.evidence.insert(0, f"The figures differ from job to job. These are for {job_id(largest.jobs[0])}.")
        largest.evidence += largest.also
        largest.jobs = [job for each in same for job in each.jobs]
        found.append(largest)
    return found
