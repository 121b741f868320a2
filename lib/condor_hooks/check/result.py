"""What a check has found, and what it could not look at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..dags.file import Place
from ..text import count_of

ERROR, WARNING = "error", "warning"  # an error is certain to keep a job from running


@dataclass
class Mistake:
    level: str
    cause: str  # as `why` names it, where it has a name for it
    place: Place  # its line is 0 if no one line is to blame
    what: str  # a sentence. With a count, it completes "9 jobs …"
    evidence: Sequence[str] = ()
    fix: str = ""
    lines: Sequence[str] = ()
    commands: Sequence[Sequence[str]] = ()
    count: int = 0
    nodes: list[str] = field(default_factory=list)

    @property
    def sentence(self) -> str:
        return f"{count_of(self.count)} {self.what}." if self.count else self.what


@dataclass
class Result:
    jobs: int = 0
    machines: list[int] = field(default_factory=list)  # how many would take the jobs, for each sort of them
    left_out: list[str] = field(default_factory=list)
    _mistakes: dict[object, Mistake] = field(default_factory=dict)

    @property
    def mistakes(self) -> list[Mistake]:
        """The errors first."""
        return sorted(self._mistakes.values(), key=lambda mistake: (mistake.level, mistake.place))

    def add(self, mistake: Mistake) -> None:
        """One that says the same of the same line is counted with it."""
        place = mistake.place.file if mistake.nodes and not mistake.count else mistake.place  # each node has a line
        known = self._mistakes.setdefault((mistake.level, place, mistake.what), mistake)
        if known is not mistake:
            known.count += mistake.count
            known.nodes += mistake.nodes

    def leave_out(self, what: str) -> None:
        if what not in self.left_out:
            self.left_out.append(what)
