"""Drives the report: this process reads, workers scan, and the results are added up in order."""

from __future__ import annotations

import bisect
import ctypes
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .advice import advise
from .groups import Group, SeenJobs, Tally
from .input.problems import Problems
from .input.reader import BLOCK_BYTES, Block, Reader
from .jobs import Figures, job_figures
from .scan.ads import Ads
from .scan.lines import Indices
from .scan.workers import Workers
from .selection import Key, Selection

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BLOCKS_BEFORE_WORKERS = 1  # a small history needs none


@dataclass
class Report:
    groups: list[Group] = field(default_factory=list)
    ads: int = 0
    repeats: int = 0
    problems: Problems = field(default_factory=Problems)
    seconds: dict[str, float] = field(default_factory=Counter)  # type: ignore[arg-type]

    @property
    def jobs(self) -> int:
        return sum(group.jobs for group in self.groups)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


@dataclass
class _Scanned:
    line_breaks: int
    problems: list[tuple[int, str]]
    ids: NDArray[np.int64]
    keep: NDArray[np.bool_]
    jobs: tuple[list[Key], Indices, Figures] | None


def _keep_freed_memory() -> None:
    """Or glibc gives each block's arrays back to the kernel, and much of the time goes on faulting them in again."""
    with suppress(OSError, AttributeError):
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def _scan(selection: Selection, text: bytes, is_last: bool) -> _Scanned:
    ads = Ads(text, is_last)
    keep = selection.matches(ads)
    ids = np.array([hash(text.strip()) for text in ads.texts("GlobalJobId")], np.int64)  # b"" gives 0
    jobs = (*selection.groups(ads), job_figures(ads)) if keep.any() else None
    return _Scanned(ads.line_breaks, sorted(set(ads.problems)), ids, keep, jobs)


def _scan_all(reader: Reader, selection: Selection, report: Report) -> Iterator[tuple[Block, _Scanned]]:
    blocks = reader.blocks()
    given: deque[Block] = deque()
    with closing(Workers(partial(_scan, selection), 2 * BLOCK_BYTES)) as workers:
        for number in itertools.count():
            with report.timing("read"):
                block = next(blocks, None)
            if block:
                with report.timing("scan"):
                    if number == _BLOCKS_BEFORE_WORKERS:
                        workers.start()
                    workers.give(block.text, block.is_last)
                block.text = b""
                given.append(block)
            while given and (workers.is_full or not block):
                with report.timing("scan"):
                    scanned = workers.take()
                yield given.popleft(), scanned
            if not block:
                return


def build(report: Report, reader: Reader, selection: Selection, on_progress: Callable[[], None]) -> None:
    _keep_freed_memory()
    tally, seen = Tally(), SeenJobs()
    lines_before = 0
    for block, scanned in _scan_all(reader, selection, report):
        with report.timing("add up"):
            lines_before *= block.continues
            for line, what in scanned.problems:
                first, name = block.parts[bisect.bisect_right(block.parts, (line + 1,)) - 1]
                report.problems.add(name, lines_before + line - first + 1 if block.has_line_numbers else None, what)
            lines_before += scanned.line_breaks
            report.ads += len(scanned.ids)
            if scanned.jobs:
                keys, indices, figures = scanned.jobs
                rows = np.flatnonzero(scanned.keep)
                new = rows[seen.are_new(scanned.ids[rows])]
                report.repeats += len(rows) - len(new)
                if len(new):
                    tally.add(keys, indices[new], {name: values[new] for name, values in figures.items()})
        on_progress()
    with report.timing("percentiles and advice"):
        del seen
        report.groups = tally.groups()
        for group in report.groups:
            advise(group)
