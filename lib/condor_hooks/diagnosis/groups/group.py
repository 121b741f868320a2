"""The report's groups: jobs of one owner and one kind that asked for about the same, or what --by says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...jobs.ad import Ad
from ...jobs.outcome import State, is_metered
from ...record.timeline import Timeline
from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.past import ALIKE_WITHIN
from ...workflows import MANAGERS, plain
from ...workflows.manager import Kind, Manager
from .fields import FIELDS, wasted_mb_seconds
from .figures import STATES, Figures, Trouble, told_as_one
from .jobs import Column, Jobs, Label, Numbered, Rows
from .recommending import Alike, bands_of
from .tally import Tally, in_order

if TYPE_CHECKING:
    from ..advice.item import Advice

FOLDED = "(smaller groups)"
Key = tuple[tuple[str, "str | None"], ...]  # (attribute, value) pairs
_QUEUED = (State.WAITING, State.RUNNING, State.HELD)
_IN_TROUBLE = 1e18  # outweighs any waste


@dataclass(eq=False)
class Group:
    name: str
    key: Key
    all_jobs: Jobs
    rows: Rows  # its jobs among those, in the order in which they ended
    kind: Kind | None = None  # None if its jobs are of several steps
    owner: str | None = None  # None if they have several, or none is known
    memory: Alike | None = None  # None if no one request fits them
    disk: Alike | None = None
    shares_its_step: bool = False  # other jobs of the step ask for another amount, so no line can name only these
    replaced_by_mb: float | None = None  # the request with which the step has been run since
    largest: dict[Sized, int] = field(default_factory=dict)  # all that a machine can give, if more would be advised
    schedd_flags: Sequence[str] = ()  # for commands on its jobs
    values: dict[str, Any] = field(default_factory=dict)  # by the names in fields.py, with None for not known
    advice: list[Advice] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name)

    @property
    def is_folded(self) -> bool:
        return not self.key

    @property
    def manager(self) -> Manager:
        return MANAGERS[self.kind.manager] if self.kind else plain.SUBMIT_FILE

    def column(self, name: str) -> Column:
        values: Column = self.all_jobs[name][self.rows]
        return values

    def jobs(self, which: Column | None = None, most: int | None = None) -> list[Figures]:
        """`which` is a mask over its columns, or places in them."""
        rows = self.rows if which is None else self.rows[which]
        return list(self.all_jobs.figures(rows[:most]))

    @cached_property
    def troubles(self) -> dict[Trouble, Rows]:
        """What went wrong, the commonest first, with the places of those jobs in its columns."""
        if not self["failures"] and not self["held"]:
            return {}
        numbers = self.column("trouble")
        order = np.argsort(numbers, kind="stable")
        alike: dict[tuple[State, str], list[tuple[Trouble, Rows]]] = {}
        for places in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
            if trouble := self.all_jobs.troubles[numbers[places[0]]]:
                alike.setdefault((trouble.state, trouble.likeness), []).append((trouble, places))
        joined = (
            (told_as_one([trouble for trouble, _ in same]), np.sort(np.concatenate([places for _, places in same])))
            for same in alike.values()
        )
        return dict(sorted(joined, key=lambda pair: -len(pair[1])))

    @cached_property
    def ad(self) -> Ad | None:
        """Of a group that is one job, if that was kept."""
        return self.all_jobs.ad_of(self.jobs()[0]) if len(self.rows) == 1 and self.all_jobs.has_ads else None

    @cached_property
    def timeline(self) -> Timeline | None:
        return Timeline.decode(self.ad["ChirpTimeline"]) if self.ad and is_metered(self.ad) else None

    @property
    def cpu_use(self) -> str:
        """The share of the requested cores that was busy, in words."""
        bound = "at least " if self.column("is_cpu_flagged").any() else ""
        return f"{bound}{self['cpu_efficiency_percent']:.0f}% of the requested cores"

    @property
    def cores(self) -> int:
        return max(int(self.ad["RequestCpus"] or 1), 1) if self.ad else 1


def groups_of(jobs: Jobs, by: Sequence[str], most: int) -> tuple[list[Group], int]:
    """The groups, the most jobs first, and the number of those that were folded into the last."""
    keys: Numbered[object] = Numbered()
    key_of_job = keys.numbers_of([label.by if by else label.kind for label in jobs.labels])[jobs["label"]]
    kept, folded = _worth_showing(jobs, key_of_job, most)
    order = in_order(key_of_job, _order_of_learning(jobs))
    ends = np.cumsum(np.bincount(key_of_job))
    groups: list[Group] = []
    for key in kept:
        rows = order[ends[key - 1] if key else 0 : ends[key]]
        groups += [_group_by_attributes(jobs, rows, by)] if by else _groups_of_kind(jobs, rows)
    _tell_apart(groups if not by else [])
    groups.sort(key=lambda group: (-len(group.rows), group.name))
    if folded:
        groups.append(Group(FOLDED, (), jobs, np.flatnonzero(~np.isin(key_of_job, kept))))
    del order, key_of_job
    _add_fields(jobs, groups)
    return groups, folded


def _order_of_learning(jobs: Jobs) -> Column:
    """As autosize meets them: the history, and then the queue."""
    return np.where(jobs.is_in(*_QUEUED), 2.0**40, 0) + jobs["ended_at"]  # type: ignore[no-any-return]


def _worth_showing(jobs: Jobs, key_of_job: Column, most: int) -> tuple[list[int], int]:
    """Those with a job that is held or ran out of memory first, and then by waste."""
    counts = np.bincount(key_of_job)
    present = np.flatnonzero(counts)
    if len(present) <= most:
        return present.tolist(), 0
    troubles = np.bincount(key_of_job, (jobs["starved_at_mb"] > 0) | jobs.is_in(State.HELD))
    weights = _IN_TROUBLE * troubles + np.bincount(key_of_job, np.nan_to_num(wasted_mb_seconds(jobs))) + counts
    return np.argsort(-weights, kind="stable")[:most].tolist(), len(present) - most


def _label_of(jobs: Jobs, rows: Rows) -> Label:
    return jobs.labels[int(jobs["label"][rows[0]])]


def _groups_of_kind(jobs: Jobs, rows: Rows) -> list[Group]:
    kind = _label_of(jobs, rows).kind
    groups = []
    for alike in bands_of(jobs, rows, MEMORY):
        group = Group(kind.step, ((kind.attribute, kind.step),), jobs, alike.rows, kind, kind.owner, alike)
        group.disk = _for_all(bands_of(jobs, alike.rows, DISK))
        groups.append(group)
    # A request that was changed between two runs is written in one place still, and the latest jobs show what it is.
    latest = max(groups, key=lambda group: group.column("queued_at").min())
    for group in groups:
        others = [other for other in groups if other is not group]
        is_sole = group is latest and all(_came_before(other, latest) for other in others)
        group.shares_its_step = not is_sole
        if group is not latest and _came_before(group, latest) and not _has_queued_jobs(group):
            group.replaced_by_mb = latest.memory.submitted if latest.memory else None
    return groups


def _has_queued_jobs(group: Group) -> bool:
    return bool(np.isin(group.column("state"), [STATES.index(state) for state in _QUEUED]).any())


def _came_before(earlier: Group, later: Group) -> bool:
    return bool(earlier.column("ended_at").max() <= later.column("queued_at").min())


def _group_by_attributes(jobs: Jobs, rows: Rows, by: Sequence[str]) -> Group:
    values = _label_of(jobs, rows).by
    name = " / ".join("(none)" if value is None else value for value in values)
    group = Group(name, tuple(zip(by, values)), jobs, rows)
    parts = list(_by_label(jobs, rows))
    kinds = [_label_of(jobs, part).kind for part in parts]
    if len({kind._replace(owner=None) for kind in kinds}) == 1:
        group.kind = kinds[0]
    if len({kind.owner for kind in kinds}) == 1:
        group.owner = kinds[0].owner
    group.memory = _for_all([alike for part in parts for alike in bands_of(jobs, part, MEMORY)])
    if group.memory:
        group.disk = _for_all([alike for part in parts for alike in bands_of(jobs, part, DISK)])
    return group


def _by_label(jobs: Jobs, rows: Rows) -> Iterator[Rows]:
    labels = jobs["label"][rows]
    order = np.argsort(labels, kind="stable")
    yield from np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1)


def _for_all(parts: list[Alike]) -> Alike | None:
    """The part that needs the most, if all are alike enough for one request."""
    with_figures = [(part.recommendation.amount, part) for part in parts if part.recommendation]
    if not with_figures:
        return parts[0]
    amounts = [amount for amount, _ in with_figures]
    if max(amounts) > ALIKE_WITHIN * min(amounts):
        return None
    return with_figures[amounts.index(max(amounts))][1]


def _tell_apart(groups: list[Group]) -> None:
    """A name gains the owner, or the request, only where two groups would share it."""
    owners = Counter(name for name, _ in {(group.name, group.owner) for group in groups})
    bands = Counter(group.kind for group in groups)
    for group in groups:
        details = []
        if owners[group.name] > 1:
            group.key += (("Owner", group.owner),)
            details.append(group.owner or "no owner")
        if bands[group.kind] > 1 and group.memory and group.memory.submitted is not None:
            group.key += (("RequestMemory", f"{group.memory.submitted:.0f}"),)
            details.append(f"{group.memory.submitted:.0f} MB" if group.memory.submitted else "no request")
        if details:
            group.name += f" ({', '.join(details)})"


def _add_fields(jobs: Jobs, groups: list[Group]) -> None:
    group_of_job = np.zeros(len(jobs), np.min_scalar_type(len(groups)))
    for number, group in enumerate(groups):
        group_of_job[group.rows] = number
    tally = Tally(jobs, group_of_job, len(groups))
    for column in FIELDS:
        for group, value in zip(groups, column.of(tally).tolist() if column.of else ()):
            group.values[column.name] = None if value != value else round(value, column.digits)
