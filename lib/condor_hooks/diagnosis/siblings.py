"""What the other jobs of a kind needed."""

from __future__ import annotations

from collections.abc import Iterable

from ..classads import format_value
from ..jobs.outcome import State
from ..pool.schedd import Schedd
from ..resources.usage import Sized
from ..sizing import run
from ..sizing.past import Past
from ..sizing.recommend import Recommendation, recommend
from ..sizing.run import Run, run_of
from ..sizing.sample import sample_of
from ..text import count_of
from ..workflows import MANAGERS, kind_of
from ..workflows.manager import Kind, Setting


class Siblings:
    """The runs of one kind. They are learned as the report learns them, and so give its figure."""

    def __init__(self, runs: Iterable[Run], resource: Sized) -> None:
        self._resource, self._past = resource, Past()
        self._good = []
        for each in sorted(
            runs, key=lambda each: (each.outcome.is_in_queue, each.phases.end or each.phases.start or 0)
        ):
            if sample := sample_of(each, resource):
                self._past.learn(each.global_id or each.id, sample)
                self._good += [sample] if sample.used and sample.state is State.SUCCEEDED else []

    def recommendation(self, submitted: float | None) -> Recommendation | None:
        return recommend(self._resource, self._past, submitted)

    def used_at_most(self, amount: float, least_jobs: int) -> bool:
        """Whether enough whole runs show that."""
        return len(self._good) >= least_jobs and all(sample.is_whole and sample.used <= amount for sample in self._good)

    @property
    def for_the_largest(self) -> Recommendation | None:
        """For jobs like the one that needed the most, if every figure is of a whole run."""
        if not self._good or not all(sample.is_whole for sample in self._good):
            return None
        return self.recommendation(max(self._good, key=lambda sample: sample.used).submitted)

    @property
    def evidence(self) -> list[str]:
        if not self._good:
            return []
        siblings = count_of(len(self._good), "finished sibling")
        peak = self._resource.in_words(max(sample.used for sample in self._good))
        if all(sample.is_whole for sample in self._good):
            return [f"{siblings} needed at most {peak}."]
        request = self._resource.in_words(max(sample.requested for sample in self._good))
        return [f"{siblings} succeeded with up to {request}. The highest figure is {peak}, which may be too low."]


def runs_of(kinds: Iterable[Kind], known: Iterable[Run], schedd: Schedd | None) -> dict[Kind, list[Run]]:
    """Those that are known, and the rest of the schedd's history, which is read once."""
    runs: dict[Kind, dict[object, Run]] = {kind: {} for kind in kinds}
    asked = {kind for kind in runs if not MANAGERS[kind.manager].mixes_steps}
    if asked and schedd:
        owners = format_value(sorted({kind.owner or "" for kind in asked})).decode(errors="replace")
        for ad in schedd.history(run.ATTRIBUTES, f"member(Owner, {owners})"):
            if (kind := kind_of(ad)) in asked:
                finished = run_of(ad)
                runs[kind][finished.global_id or finished.id] = finished
    for each in known:
        if each.kind in runs:
            runs[each.kind][each.global_id or each.id] = each
    return {kind: list(of_kind.values()) for kind, of_kind in runs.items()}


def lines_for(kind: Kind, resource: Sized, amount: int) -> list[str]:
    """What to write where the kind's requests are written."""
    mb = -(-amount * resource.kb // 1024)
    return MANAGERS[kind.manager].lines([Setting(kind.step, resource.name, mb)])
