"""Ads from any source. Expressions are evaluated here, once."""

from __future__ import annotations

import bisect
import dataclasses
import gc
import itertools
import mmap
import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, NamedTuple, TypeVar

from ..system.errors import UserError
from .ad import Ad, Attributes
from .problems import Problems
from .scan.ads import ads_in
from .scan.rows import Rows
from .sources.blocks import BLOCK_BYTES, Block, Reader
from .sources.finding import Source

Result = TypeVar("Result")
_MOST_WORKERS = 6  # beyond this, they only wait for the process that reads
_TRAY_BYTES = 2 * BLOCK_BYTES
_trays: list[mmap.mmap] = []  # in a worker, the memory that it shares with the process that reads


class _Scanned(NamedTuple):
    block: Block  # without its text
    line_breaks: int
    ads: int
    result: Any
    problems: list[tuple[int, str]]


def read(
    sources: Sequence[Source], attributes: Attributes, problems: Problems, constraint: str | None = None
) -> Iterator[Ad]:
    """Each job's ad, in the order of the sources. A bad ad goes to `problems`, and never costs the rest."""
    blocks = Reader(sources, problems).blocks()
    scanned = map(partial(_scan, list, attributes, constraint), blocks)
    for _, ads in _with_problems_noted(scanned, problems):
        yield from ads


def read_in_parallel(
    reader: Reader, attributes: Attributes, work: Callable[[Iterator[Ad]], Result], constraint: str | None = None
) -> Iterator[tuple[int, Result]]:
    """The same for a large history: for each block in order, its number of ads and what `work` made of them."""
    scan = partial(_scan, work, attributes, constraint)
    blocks = reader.blocks()
    first = map(scan, itertools.islice(blocks, 2))  # a small history needs no workers
    return _with_problems_noted(itertools.chain(first, _by_workers(scan, blocks)), reader.problems)


def _scan(
    work: Callable[[Iterator[Ad]], Any], attributes: Attributes, constraint: str | None, block: Block
) -> _Scanned:
    rows = Rows(block.text, block.is_last)
    result = work(ads_in(rows, attributes, constraint))
    emptied = dataclasses.replace(block, text=b"")
    return _Scanned(emptied, rows.lines.line_breaks, rows.count, result, sorted(set(rows.problems)))


def _by_workers(scan: Callable[[Block], _Scanned], blocks: Iterator[Block]) -> Iterator[_Scanned]:
    """A pipe would copy a block's text five times, so it waits in a tray. Only what does not fit there is sent."""
    count = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
    trays = [mmap.mmap(-1, _TRAY_BYTES) for _ in range(count + 2)]
    waiting: deque[Future[_Scanned]] = deque()
    try:
        with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start_worker, (trays,)) as workers:
            # The executor's `map` would read the whole input at once.
            for block, tray in zip(blocks, itertools.cycle(range(len(trays)))):
                size = min(len(block.text), _TRAY_BYTES)
                trays[tray][:size] = block.text[:size]
                rest = dataclasses.replace(block, text=block.text[size:])
                waiting.append(workers.submit(_scan_from_tray, scan, tray, size, rest))
                if len(waiting) == len(trays):
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise UserError("a process that read the input was killed. Check this machine's free memory.") from error


def _start_worker(trays: list[mmap.mmap]) -> None:
    _trays.extend(trays)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the process that reads
    gc.disable()  # ads hold no cycles, and looking for them takes a fifth of the time


def _scan_from_tray(scan: Callable[[Block], _Scanned], tray: int, size: int, rest: Block) -> _Scanned:
    return scan(dataclasses.replace(rest, text=_trays[tray][:size] + rest.text))


def _with_problems_noted(scanned: Iterator[_Scanned], problems: Problems) -> Iterator[tuple[int, Any]]:
    lines_before = 0
    for block, line_breaks, count, result, found in scanned:
        if not block.continues:
            lines_before = 0
        for line, what in found:
            first_line, source = block.parts[bisect.bisect_right(block.parts, (line + 1,)) - 1]
            problems.add(source, lines_before + line - first_line + 1 if block.has_line_numbers else None, what)
        lines_before += line_breaks
        yield count, result
