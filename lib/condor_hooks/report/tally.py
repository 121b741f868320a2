"""Keeps every job's figures, some 90 bytes of them, and adds them up by group once each job counts once."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..sizing.columns import Flags, Numbers
from .figures import Figures
from .scan.lines import Indices


class Jobs:
    """Columns that grow by a block at a time."""

    def __init__(self) -> None:
        self.keys: dict[str, int] = {}
        self._sizes: list[int] = []
        self._parts: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def add(self, keys: list[str], indices: Indices, figures: Figures) -> None:
        numbers = np.array([self.keys.setdefault(key, len(self.keys)) for key in keys], np.int32)[indices]
        self._sizes.append(len(numbers))
        for name, values in {**figures, "group": numbers}.items():
            is_empty = values.dtype.kind == "f" and np.isnan(values).all()
            self._parts[name].append(np.broadcast_to(np.float32("nan"), len(values)) if is_empty else values)

    def columns(self) -> tuple[Figures, int]:
        """Each job once, and the number of repeats. What was added is let go."""
        if not self._sizes:
            return {}, 0
        ids, rank = self._take("id"), self._take("rank")
        order = np.lexsort((rank, ids))  # of equals, the one read last comes last
        is_repeat = np.append((ids[order][:-1] == ids[order][1:]) & (ids[order][:-1] != 0), False)
        columns = {name: self._take(name) for name in list(self._parts)}
        columns["rank"] = rank
        if is_repeat.any():
            # An earlier run's peak is a lower bound for the job.
            repeats, kept = order[is_repeat], order[~is_repeat][np.cumsum(~is_repeat)[is_repeat]]
            is_earlier = rank[repeats] // 4 < rank[kept] // 4
            columns["need_kb"] = columns["need_kb"].copy()
            np.fmax.at(columns["need_kb"], kept[is_earlier], columns["need_kb"][repeats[is_earlier]])
            rows = np.sort(order[~is_repeat])
            for name, values in columns.items():
                columns[name] = values[rows]
        return columns, int(is_repeat.sum())

    def _take(self, name: str) -> NDArray[Any]:
        parts = self._parts.pop(name)
        if all(part.strides == (0,) for part in parts):
            return np.broadcast_to(parts[0][0], sum(self._sizes))
        return np.concatenate(parts)


def _order(groups: Indices, values: NDArray[Any]) -> Indices:
    """By group, then by value. Much faster than lexsort, as numpy sorts 16-bit numbers by radix."""
    by_value = np.argsort(values)
    small = groups.astype(np.min_scalar_type(groups.max(initial=0)))
    return by_value[np.argsort(small[by_value], kind="stable")]


class Tally:
    """Reductions by group. Each gives an array with a value for each group."""

    def __init__(self, columns: Figures, groups: int) -> None:
        self._columns = columns
        self.group = columns["group"].astype(np.intp)
        self.size = groups
        self._sorted: tuple[str, Numbers, Indices, Indices] | None = None

    def __getitem__(self, name: str) -> Any:
        return self._columns[name]

    def count(self, flags: Flags | None = None) -> NDArray[np.intp]:
        return np.bincount(self.group if flags is None else self.group[flags], minlength=self.size)

    def total(self, values: Numbers) -> Numbers:
        """NaN for a group in which no job has the figure."""
        is_known = ~np.isnan(values)
        sums = np.bincount(self.group[is_known], values[is_known], self.size)
        return np.where(self.count(is_known) > 0, sums, np.nan)

    def mean(self, values: Numbers) -> Numbers:
        return self.total(values) / np.maximum(self.count(~np.isnan(values)), 1)

    def percentile(self, name: str, rank: int) -> Numbers:
        """Nearest rank, so it is always a figure that some job had."""
        if not self._sorted or self._sorted[0] != name:
            is_known = ~np.isnan(self[name])
            values, counts = self[name][is_known], self.count(is_known)
            ordered = np.append(values[_order(self.group[is_known], values)].astype(np.float64), np.nan)
            self._sorted = name, ordered, np.cumsum(counts) - counts, counts
        _, ordered, firsts, counts = self._sorted
        return ordered[np.where(counts > 0, firsts - (-counts * rank // 100) - 1, -1)]

    def histogram(self, values: Numbers, top: Numbers, bins: int, flags: Flags) -> NDArray[np.intp]:
        rows = flags & ~np.isnan(values)
        groups = self.group[rows]
        places = np.clip(np.ceil(values[rows] / top[groups] * bins) - 1, 0, bins - 1).astype(np.intp)
        return np.bincount(groups * bins + places, minlength=self.size * bins).reshape(self.size, bins)

    def first_rows(self, flags: Flags, most: int, by: Numbers | None = None) -> list[list[int]]:
        """For each group, up to `most` of the rows in `flags`, the largest `by` first."""
        rows = np.flatnonzero(flags)
        rows = rows[_order(self.group[rows], rows if by is None else -by[rows])]
        counts = self.count(flags)
        return [
            rows[end - count : end][:most].tolist() for count, end in zip(counts.tolist(), np.cumsum(counts).tolist())
        ]
