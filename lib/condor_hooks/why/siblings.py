"""What the finished jobs of a kind needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..classads import format_value
from ..jobs.outcome import State
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing import run
from ..sizing.past import Past
from ..sizing.recommend import Confidence, recommend
from ..sizing.run import Run, run_of
from ..sizing.sample import sample_of
from ..system.units import format_size
from ..workflows import MANAGERS, kind_of
from ..workflows.manager import Kind, Setting
from .access_point import AccessPoint
from .words import count_of


class Need(NamedTuple):
    sentence: str
    request: int | None  # that fits them all, if their figures are good enough to say


def needs_of(kinds: Iterable[Kind], resource: Sized, schedd: AccessPoint) -> dict[Kind, Need]:
    """For those kinds that have succeeded with a figure. It reads the history once."""
    runs: dict[Kind, list[Run]] = {kind: [] for kind in kinds if not MANAGERS[kind.manager].mixes_steps}
    if not runs:
        return {}
    owners = format_value(sorted({kind.owner or "" for kind in runs})).decode(errors="replace")
    for ad in schedd.history(run.ATTRIBUTES, f"member(Owner, {owners})"):
        if (kind := kind_of(ad)) in runs:
            runs[kind].append(run_of(ad))
    return {kind: need for kind, finished in runs.items() if (need := _need(finished, resource))}


def amount_of(resource: Sized, amount: float) -> str:
    return f"{amount:,.0f} MB" if resource is MEMORY else format_size(amount)


def lines_for(kind: Kind, resource: Sized, amount: int) -> list[str]:
    """What to write where the kind's requests are written."""
    mb = amount if resource is MEMORY else -(-amount // 1024)
    return MANAGERS[kind.manager].lines([Setting(kind.step, resource.name, mb)])


def _need(runs: list[Run], resource: Sized) -> Need | None:
    past, good = Past(), []
    for each in sorted(runs, key=lambda each: each.phases.end or 0):
        if sample := sample_of(each, resource):
            past.learn(each.id, sample)
            if sample.used and each.outcome.state is State.SUCCEEDED:
                good.append(sample)
    if not good:
        return None
    largest = max(good, key=lambda sample: sample.used)
    siblings, peak = count_of(len(good), "finished sibling"), amount_of(resource, largest.used)
    if not all(sample.is_whole for sample in good):
        request = amount_of(resource, max(sample.requested for sample in good))
        return Need(
            f"{siblings} succeeded with up to {request}. The highest figure is {peak}, which may be too low.", None
        )
    advice = recommend(resource, past, largest.submitted)
    is_sure = advice is not None and advice.confidence is not Confidence.LOW
    return Need(f"{siblings} needed at most {peak}.", advice.amount if advice and is_sure else None)
