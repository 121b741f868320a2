"""Counts, sums and percentiles of the jobs' figures, by group."""

from __future__ import annotations

from typing import Any

import numpy as np

from .jobs import Column, Jobs, Rows


def in_order(groups: Column, values: Column) -> Rows:
    """By group, then by value. Much faster than lexsort, as numpy sorts 16-bit numbers by radix."""
    by_value = np.argsort(values, kind="stable")
    small = groups.astype(np.min_scalar_type(groups.max(initial=0)), copy=False)
    return by_value[np.argsort(small[by_value], kind="stable")]


class Tally:
    """Each method gives an array with a value for each group, and NaN for a group in which no job has the figure."""

    def __init__(self, jobs: Jobs, group: Column, groups: int) -> None:
        self.jobs = jobs
        self._group = group
        self._size = groups

    def __getitem__(self, name: str) -> Any:
        return self.jobs[name]

    def count(self, which: Column | None = None) -> Column:
        return np.bincount(self._group if which is None else self._group[which != 0], minlength=self._size)

    def total(self, values: Column) -> Column:
        is_known = ~np.isnan(values)
        sums = np.bincount(self._group[is_known], values[is_known], self._size)
        return np.where(self.count(is_known) > 0, sums, np.nan)

    def mean(self, values: Column) -> Column:
        means: Column = self.total(values) / np.maximum(self.count(~np.isnan(values)), 1)
        return means

    def largest(self, values: Column) -> Column:
        return self.percentile(values, 100)

    def percentile(self, values: Column, rank: int) -> Column:
        """Nearest rank, so it is always a figure that some job had."""
        is_known = ~np.isnan(values)
        known, counts = values[is_known], self.count(is_known)
        ordered = known[in_order(self._group[is_known], known)]
        places = np.cumsum(counts) - counts + np.ceil(counts * rank / 100).astype(np.intp) - 1
        found = np.full(self._size, np.nan)
        found[counts > 0] = ordered[places[counts > 0]]
        return found
