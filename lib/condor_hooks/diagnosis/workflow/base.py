"""What every manager's workflow provides."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...sizing.run import JobId
from ...text import count_of, listed
from ..finding import FAILED, RUNNING, SUCCEEDED, Finding
from ..job import Job

STUCK = "stuck"  # it runs, but only a person can get it any further
MOST_WORKFLOWS = 20  # of a user's, the latest
Nodes = Mapping[JobId, "tuple[int, str]"]  # the jobs of DAGs, each with its DAGMan's cluster and its node's name
_VERBS = {SUCCEEDED: "has succeeded", RUNNING: "is running", STUCK: "is stuck", FAILED: "has failed"}
_PARTS = {"failed": "failed", "active": "under way", "blocked": "cannot run", "waiting": "to come"}


class Workflow:
    noun = "node"

    def __init__(self, name: str) -> None:
        self.name = name
        self.state = RUNNING
        self.total: int | None = None
        self.counts: dict[str, int] = {}  # of its nodes: done, failed, active, blocked and waiting
        self.notes: list[str] = []
        self.next_step = ""  # a sentence on how to go on, which `commands` follow
        self.commands: list[Sequence[str]] = []

    @property
    def has_ended(self) -> bool:
        return self.state in (SUCCEEDED, FAILED)

    @property
    def sentence(self) -> str:
        verdict = f"{self.name} {_VERBS[self.state]}"
        if not self.total:
            return f"{verdict}."
        done = self.counts.get("done", 0)
        names = {**_PARTS, "blocked": "never ran", "waiting": "never ran"} if self.has_ended else _PARTS
        others: dict[str, int] = {}
        for part, name in names.items():
            others[name] = others.get(name, 0) + self.counts.get(part, 0)
        parts = [f"{done:,} of {count_of(self.total, self.noun)} done"]
        parts += [f"{count:,} {name}" for name, count in others.items() if count]
        return f"{verdict}: {listed(parts).replace('under way', 'cut short' if self.has_ended else 'under way')}."

    def adopted(self, jobs: list[Job]) -> list[Job]:
        """All of them, with what it knows of its own: their files, and which failures no longer count."""
        raise NotImplementedError

    def findings(self, jobs: list[Job]) -> list[Finding]:
        """What went wrong that no job shows."""
        return []

    def annotate(self, findings: list[Finding], nodes: Nodes) -> None:
        """Say where in it the findings' jobs are, and what they hold up."""

    def note_if_stuck(self, stuck: Collection[JobId], moving: Collection[JobId], nodes: Nodes) -> None:
        """Both are jobs in the queue, of any workflow. Those that are `stuck` need a person."""
        raise NotImplementedError
