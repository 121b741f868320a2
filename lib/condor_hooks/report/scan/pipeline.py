"""Takes the reader's blocks through the workers, and notes what was wrong with them."""

from __future__ import annotations

import bisect
import ctypes
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from typing import TypeVar

from ..input.reader import BLOCK_BYTES, Block, Reader
from .ads import Ads
from .workers import Workers

Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_BLOCKS_BEFORE_WORKERS = 1  # a small history needs none


def _keep_freed_memory() -> None:
    """Or glibc gives each block's arrays back to the kernel, and much of the time goes on faulting them in again."""
    with suppress(OSError, AttributeError):
        for option, size in ((_M_MMAP_THRESHOLD, 32 << 20), (_M_TRIM_THRESHOLD, 256 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def _scan(work: Callable[[Ads], Result], text: bytes, is_last: bool) -> tuple[int, int, Result, list[tuple[int, str]]]:
    ads = Ads(text, is_last)
    return ads.line_breaks, ads.count, work(ads), sorted(set(ads.problems))


def scan_all(
    reader: Reader,
    work: Callable[[Ads], Result],
    timing: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> Iterator[tuple[int, Result]]:
    """For each block in order, its number of ads and what `work` made of them."""
    _keep_freed_memory()
    blocks = reader.blocks()
    given: deque[Block] = deque()
    lines_before = 0
    with closing(Workers(partial(_scan, work), 2 * BLOCK_BYTES)) as workers:
        for number in itertools.count():
            with timing("read"):
                block = next(blocks, None)
            if block:
                with timing("scan"):
                    if number == _BLOCKS_BEFORE_WORKERS:
                        workers.start()
                    workers.give(block.text, block.is_last)
                block.text = b""
                given.append(block)
            while given and (workers.is_full or not block):
                with timing("scan"):
                    line_breaks, count, result, problems = workers.take()
                done = given.popleft()
                lines_before *= done.continues
                for line, what in problems:
                    first, name = done.parts[bisect.bisect_right(done.parts, (line + 1,)) - 1]
                    reader.problems.add(name, lines_before + line - first + 1 if done.has_line_numbers else None, what)
                lines_before += line_breaks
                yield count, result
            if not block:
                return
