"""Every job's figures, as columns that take some 100 bytes a job."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...htcondor import codes
from ...jobs.ad import Ad
from ...jobs.outcome import State
from ...jobs.scan.ads import as_text
from ...resources.usage import Quality
from ...selection import Selection
from ...sizing.run import Run, run_of
from ...workflows.dagman import DAGMAN
from ...workflows.manager import Kind
from ..site_causes import SiteCause
from .figures import STATES, Figures, Trouble, figures_of, trouble_of

Column = NDArray[Any]
Rows = NDArray[np.intp]
SubmitFile = tuple[str, str]  # a DAG's log, and the file's name in that DAG
Item = TypeVar("Item", bound=Hashable)

_FEW = 50  # of so few jobs the whole ads are kept, to explain one
_MOST_TROUBLES = 100_000
# A float of 32 bits is precise enough for these. The rest are kept exactly.
_ROUGH = ("sample_share", "core_seconds", "cpu_seconds", "time_share", "lost_seconds", "busiest_cores")


class Wanted(NamedTuple):
    """Which jobs are summed up, and how they are grouped."""

    selection: Selection
    by: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    constraint: str | None = None  # the reader applies this one
    causes: tuple[SiteCause, ...] = ()

    def matches(self, ad: Ad) -> bool:
        if not self.selection.matches(ad):
            return False
        # DAGMan itself takes no slot.
        if ad["JobUniverse"] == codes.SCHEDULER and (ad["ClusterId"], ad["ProcId"]) not in self.selection.jobs:
            return False
        if self.since is None and self.until is None:
            return True
        ended = ad["CompletionDate"] or ad["EnteredCurrentStatus"]
        return bool(ended and ended >= (self.since or 0) and (self.until is None or ended < self.until))


class Label(NamedTuple):
    kind: Kind
    by: tuple[str | None, ...]  # the values of the attributes that --by names


class Numbered(Generic[Item]):
    """Gives each distinct item a number, which a column can hold."""

    def __init__(self) -> None:
        self._numbers: dict[Item, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def numbers_of(self, items: Sequence[Item]) -> Column:
        numbers = self._numbers
        found = [numbers.setdefault(item, len(numbers)) for item in items]
        return np.array(found, np.min_scalar_type(len(numbers)))

    def items(self) -> list[Item]:
        return list(self._numbers)


class Part(NamedTuple):
    """The jobs of one block of the input. Its columns `label` and `trouble` point into its two lists."""

    columns: dict[str, Column]
    labels: list[Label]
    troubles: list[Trouble | None]
    ads: list[Ad]
    submit_files: dict[Kind, SubmitFile | None]  # of a DAG's steps. None for one that has several


def part_of(wanted: Wanted, ads: Iterable[Ad]) -> tuple[Part | None, dict[int, float]]:
    """And by the cluster of each job that was named, the most that one of its other jobs needed, in MB."""
    named_clusters, of_siblings = {cluster for cluster, _ in wanted.selection.jobs}, dict[int, float]()
    figures, labels, troubles, identities, finalities, kept_ads = [], [], [], [], [], []
    submit_files: dict[Kind, SubmitFile | None] = {}
    for ad in ads:
        if not wanted.matches(ad):
            if ad["ClusterId"] in named_clusters:
                run = run_of(ad)
                of_siblings[run.id[0]] = max(of_siblings.get(run.id[0], 0), run.memory.used or 0, run.memory.limit or 0)
            continue
        run = run_of(ad)
        figures.append(figures_of(run, ad))
        labels.append(_label(run, ad, wanted.by))
        troubles.append(trouble_of(run, ad, wanted.causes))
        identities.append(hash(run.global_id) if run.global_id else 0)
        finalities.append(_finality(run))
        if run.kind.manager == DAGMAN.name and ad["JobSubmitFile"]:
            _note_file(submit_files, run.kind, (os.path.normpath(ad["DAGManNodesLog"] or ""), ad["JobSubmitFile"]))
        if wanted.selection.jobs or len(figures) <= _FEW:
            kept_ads.append(ad)
    if not figures:
        return None, of_siblings

    table = np.fromiter(itertools.chain.from_iterable(figures), np.float64).reshape(len(figures), -1)
    columns = {name: _compact(name, values) for name, values in zip(Figures._fields, table.T)}
    distinct_labels: Numbered[Label] = Numbered()
    distinct_troubles: Numbered[Trouble | None] = Numbered()
    columns["label"] = distinct_labels.numbers_of(labels)
    columns["trouble"] = distinct_troubles.numbers_of(troubles)
    columns["identity"] = np.array(identities, np.int64)
    columns["finality"] = np.array(finalities, np.uint8)
    has_all_ads = len(kept_ads) == len(figures)
    kept_ads = kept_ads if has_all_ads else []
    return Part(columns, distinct_labels.items(), distinct_troubles.items(), kept_ads, submit_files), of_siblings


def _note_file(known: dict[Kind, SubmitFile | None], kind: Kind, file: SubmitFile | None) -> None:
    known[kind] = file if known.get(kind, file) == file else None


def _label(run: Run, ad: Ad, by: Sequence[str]) -> Label:
    if not by:
        return Label(run.kind, ())
    return Label(run.kind, tuple(_shown(ad[name]) for name in by))


def _shown(value: object) -> str | None:
    """The rules read every number as a float."""
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}"
    return None if value is None else as_text(value)


def _finality(run: Run) -> int:
    """Of two ads of one run, the one that knows more of its end counts."""
    if not run.outcome.is_in_queue:
        return 3
    if run.outcome.state is State.HELD:
        return 2
    return 1 if run.outcome.last_stop else 0


def _compact(name: str, values: Column) -> Column:
    """In the smallest type that holds them. A column of equal values takes no room at all."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.uint16, np.float32, np.uint32, np.float64):
            small = values.astype(dtype)
            if np.array_equal(small, values, equal_nan=dtype is np.float32) or (dtype is np.float32 and name in _ROUGH):
                break
    is_constant = (small == small[0]).all() or np.isnan(values).all()
    return small[:1].copy() if is_constant else small


class _GrowingColumn:
    """It grows in place. Joining the parts at the end would hold every figure twice."""

    def __init__(self) -> None:
        self._values: Column = np.empty(0, np.uint8)  # just one, for as long as all are equal
        self._size = 0

    def extend(self, values: Column, count: int) -> None:
        """`values` holds `count` of them, or one that stands for all."""
        if not self._size and len(values) == 1:
            self._values = values.copy()  # only an array that owns its memory can be resized
        elif not self._all_equal(values):
            self._make_room(self._size + count, np.result_type(self._values, values))
            self._values[self._size :] = values
        self._size += count

    def _all_equal(self, values: Column) -> bool:
        return len(self._values) == len(values) == 1 and np.array_equal(self._values, values, equal_nan=True)

    def _make_room(self, size: int, dtype: np.dtype[Any]) -> None:
        if len(self._values) < self._size or dtype != self._values.dtype:
            self._values = self.whole().astype(dtype)
        self._values.resize(size, refcheck=False)

    def whole(self) -> Column:
        return np.broadcast_to(self._values, self._size)


class Jobs:
    """`jobs["peak_kb"]` is a column, with NaN for what is not known. Its names are those of `Figures`."""

    def __init__(self) -> None:
        self.labels: list[Label] = []
        self.troubles: list[Trouble | None] = []
        self.repeats = 0
        self.most_of_siblings: dict[int, float] = defaultdict(float)  # in MB, for the clusters of jobs that were named
        self.submit_files: dict[Kind, SubmitFile | None] = {}
        self.columns: dict[str, Column] = {}
        self._growing: dict[str, _GrowingColumn] = defaultdict(_GrowingColumn)
        self._labels: Numbered[Label] = Numbered()
        self._troubles: Numbered[Trouble | None] = Numbered()
        self._ads: dict[tuple[float, float], list[Ad]] = defaultdict(list)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self.columns.get("label", ()))

    @property
    def has_ads(self) -> bool:
        return bool(self._ads)

    def add(self, part: Part) -> None:
        troubles = part.troubles
        if len(self._troubles) > _MOST_TROUBLES:  # each names a file of its own, so only the cause is kept
            troubles = [trouble and trouble._replace(clause="for other reasons", likeness="") for trouble in troubles]
        columns = part.columns
        columns["label"] = self._labels.numbers_of(part.labels)[columns["label"]]
        columns["trouble"] = self._troubles.numbers_of(troubles)[columns["trouble"]]
        for name, values in columns.items():
            self._growing[name].extend(values, len(columns["identity"]))
        for kind, file in part.submit_files.items():
            _note_file(self.submit_files, kind, file)
        for ad in part.ads if len(self._ads) < 100 * _FEW else ():
            self._ads[ad["ClusterId"] or 0, ad["ProcId"] or 0].append(ad)

    def finish(self) -> None:
        """Make the columns ready, with each job once."""
        self.labels, self.troubles = self._labels.items(), self._troubles.items()
        self._labels = Numbered()
        self.columns = {name: column.whole() for name, column in self._growing.items()}
        self._growing.clear()
        if self.columns:
            self._leave_out_repeats(self.columns.pop("identity"), self.columns.pop("finality"))

    def _leave_out_repeats(self, identity: Column, finality: Column) -> None:
        """Of a job's ads the one from its latest run counts, and of equals the one that was read last."""
        order = np.lexsort((finality, self["started_at"], identity))
        ordered = identity[order]
        is_repeat = np.append((ordered[:-1] == ordered[1:]) & (ordered[:-1] != 0), False)
        self.repeats = int(is_repeat.sum())
        if not self.repeats:
            return
        repeats, kept = order[is_repeat], order[~is_repeat][np.cumsum(~is_repeat)[is_repeat]]
        is_earlier_run = self["started_at"][repeats] < self["started_at"][kept]
        for name in ("need_mb", "disk_kb"):  # an earlier run's peak is a lower bound for the job
            self.columns[name] = peaks = self[name].copy()
            np.fmax.at(peaks, kept[is_earlier_run], peaks[repeats[is_earlier_run]])
        rows = np.sort(order[~is_repeat])
        for name, values in self.columns.items():
            self.columns[name] = values[rows]

    def is_in(self, *states: State) -> Column:
        return np.isin(self["state"], [STATES.index(state) for state in states])

    def have(self, *qualities: Quality) -> Column:
        """Which jobs' memory figure is of one of these qualities."""
        return np.isin(self["quality"], qualities)

    def have_run(self) -> Column:
        result: Column = (self["started_at"] > 0) | (self["need_mb"] > 0) | (self["starved_at_mb"] > 0)
        return result

    def figures(self, rows: Rows) -> Iterator[Figures]:
        """These jobs, one at a time."""
        for row in zip(*(self[name][rows].tolist() for name in Figures._fields)):
            yield Figures(*(None if value != value else value for value in row))  # type: ignore[arg-type]

    def ad_of(self, job: Figures) -> Ad | None:
        """Ads are kept for jobs that were named, and where the input has only a few."""
        ads = self._ads.get((job.cluster, job.process), ())
        of_its_run = [ad for ad in ads if (ad["JobCurrentStartDate"] or 0) == job.started_at]
        return max(reversed(of_its_run), key=lambda ad: _finality(run_of(ad)), default=None)
