"""Adds up jobs by group. It keeps 16 bytes a job, for exact percentiles, and 8 to know a repeat."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from .jobs import PHASES, Figures
from .scan.lines import Indices
from .selection import Key

HISTOGRAM_BINS = 12
_COUNTS = (
    "jobs",
    "failures",
    "reruns",
    "memory_holds",
    "starved",
    "ran",
    "measured",
    "lower_bounds",
    "may_include_files",
    "sampled",
)
_SUMMED = (*_COUNTS, "wasted_memory_gib_hours", "wasted_core_hours", "core_seconds", "cpu_seconds", *PHASES)
_KEPT = {"peak_kb": np.uint32, "request_mb": np.float32, "sample_share": np.float32}


@dataclass
class Group:
    """None is what is not known. Every field but `key`, `starved` and `ran` is public, in JSON and CSV."""

    key: Key
    jobs: int
    failures: int
    reruns: int
    memory_holds: int
    starved: int
    ran: int
    measured: int
    lower_bounds: int
    may_include_files: int
    sampled: int
    peak_p50_kb: int | None = None
    peak_p95_kb: int | None = None
    peak_max_kb: int | None = None
    request_mb: int | None = None
    request_max_mb: int | None = None
    htcondor_error_percent: float | None = None
    wasted_memory_gib_hours: float | None = None
    wasted_core_hours: float | None = None
    cpu_efficiency_percent: float | None = None
    queue_seconds: float | None = None
    input_seconds: float | None = None
    run_seconds: float | None = None
    output_seconds: float | None = None
    suggested_request_mb: int | None = None
    confidence: str | None = None
    advice: list[str] = field(default_factory=list)
    histogram: list[int] = field(default_factory=list)
    histogram_top_kb: int | None = None

    @property
    def name(self) -> str:
        return " / ".join("(none)" if value is None else value for _, value in self.key)


class SeenJobs:
    """A set of 64-bit ids as sorted runs: a Python set of millions would take ten times the memory."""

    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []

    def are_new(self, ids: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Also adds them. The id 0 stands for a job without one, which is always new."""
        distinct, firsts = np.unique(ids, return_index=True)
        for run in self._runs:
            unseen = run[np.minimum(np.searchsorted(run, distinct), len(run) - 1)] != distinct
            distinct, firsts = distinct[unseen], firsts[unseen]
        while self._runs and len(self._runs[-1]) <= len(distinct):
            distinct = np.concatenate((self._runs.pop(), distinct))
            distinct.sort(kind="stable")  # a merge of two sorted halves
        if len(distinct):
            self._runs.append(distinct)
        is_new: NDArray[np.bool_] = ids == 0
        is_new[firsts] = True
        return is_new


class Tally:
    def __init__(self) -> None:
        self._numbers: dict[Key, int] = {}
        self._sums = np.zeros((64, 2, len(_SUMMED)))  # by group: the sums, and how many jobs are in each
        self._kept: dict[str, list[NDArray[np.generic]]] = {name: [] for name in ("group", *_KEPT)}

    def add(self, keys: list[Key], indices: Indices, figures: Figures) -> None:
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys], np.int32)[indices]
        while len(self._numbers) > len(self._sums):
            self._sums = np.concatenate((self._sums, np.zeros_like(self._sums)))
        order = np.argsort(numbers, kind="stable")
        firsts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
        table = np.array([figures[name] for name in _SUMMED]).T[order]
        is_known = ~np.isnan(table)
        self._sums[numbers[order][firsts]] += np.add.reduceat(
            np.stack((np.where(is_known, table, 0), is_known), axis=1), firsts
        )
        self._kept["group"].append(numbers)
        for name, kind in _KEPT.items():
            values = np.clip(np.nan_to_num(figures[name]), 0, 2**32 - 1) if kind is np.uint32 else figures[name]
            self._kept[name].append(values.astype(kind))

    def groups(self) -> list[Group]:
        """The most jobs first."""
        if not self._kept["group"]:
            return []
        groups = [self._summary(key, *self._sums[number].tolist()) for key, number in self._numbers.items()]
        numbers = np.concatenate(self._kept.pop("group"))
        order, ends = np.argsort(numbers, kind="stable"), np.cumsum([group.jobs for group in groups]).tolist()
        del numbers

        def by_group(name: str) -> Iterator[tuple[Group, NDArray[np.float64]]]:
            values = np.concatenate(self._kept.pop(name))[order]
            for group, end in zip(groups, ends):
                own = values[end - group.jobs : end].astype(np.float64)
                own = own[own > 0] if name == "peak_kb" else own[~np.isnan(own)]
                if len(own):
                    own.sort()
                    yield group, own

        for group, requests in by_group("request_mb"):
            group.request_mb, group.request_max_mb = math.ceil(_percentile(requests, 50)), math.ceil(requests[-1])
        for group, shares in by_group("sample_share"):
            group.htcondor_error_percent = round((_percentile(shares, 50) - 1) * 100, 1)
        for group, peaks in by_group("peak_kb"):
            group.peak_p50_kb, group.peak_p95_kb, group.peak_max_kb = (
                int(_percentile(peaks, rank)) for rank in (50, 95, 100)
            )
            group.histogram_top_kb = max(int(peaks[-1]), (group.request_mb or 0) * 1024)
            edges = np.arange(1, HISTOGRAM_BINS + 1) * group.histogram_top_kb / HISTOGRAM_BINS
            group.histogram = np.diff(np.searchsorted(peaks, edges, side="right"), prepend=0).tolist()
        return sorted((group for group in groups if group.jobs), key=lambda group: (-group.jobs, group.name))

    @staticmethod
    def _summary(key: Key, sums: list[float], counts: list[float]) -> Group:
        total = dict(zip(_SUMMED, sums))
        known = dict(zip(_SUMMED, counts))
        group = Group(key, **{name: int(total[name]) for name in _COUNTS})  # type: ignore[arg-type]
        for name in ("wasted_memory_gib_hours", "wasted_core_hours"):
            setattr(group, name, round(total[name], 3) if known[name] else None)
        for name in PHASES:
            setattr(group, f"{name}_seconds", round(total[name] / known[name], 1) if known[name] else None)
        if total["core_seconds"]:
            group.cpu_efficiency_percent = round(100 * total["cpu_seconds"] / total["core_seconds"], 1)
        return group


def _percentile(ordered: NDArray[np.float64], rank: int) -> float:
    """Nearest rank, so it is always a figure that some job had."""
    return float(ordered[-(-len(ordered) * rank // 100) - 1])
