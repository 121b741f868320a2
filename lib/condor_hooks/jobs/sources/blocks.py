"""Reads the history, and cuts it into blocks of whole ads in old ClassAd syntax."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ...system.errors import UserError
from ..problems import MAX_AD_BYTES, MAX_LINE_BYTES, Problems
from ..scan.lines import PADDING
from .event_log import EVENT, event_log_as_ads, names_by_cluster
from .excerpt import Excerpt
from .finding import Source
from .json_ads import json_as_ads
from .old_syntax import in_blocks
from .tools import Tool
from .xml_ads import xml_as_ads

BLOCK_BYTES = 3 << 20
_FIRST_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
_BOUNDARIES = (b"\n***", b"\n\n", b"\n\r\n")
_END_OF_AD = re.compile(rb"\n(\*\*\*[^\n]*|\r?)\n")
_ENDS_WITH_SEPARATOR = re.compile(rb"(^|\n)(\*\*\*[^\n]*\n?|[ \t\r]*\n)\s*\Z")
_STARTS_AS_JSON = re.compile(rb"\s*(\[\s*(\]\s*$|\{|$)|\{)|[^\n=]*condor-hooks(\[\d+\])?: ")
_RECORD = re.compile(rb'(^|\]: )\{"schema":', re.MULTILINE)  # after a title, or among syslog's other lines
_XML = re.compile(rb"\s*<(\?xml|classads>|c>)")
_ATTRIBUTE = re.compile(rb"^\s*[A-Za-z_]\w*[ \t]*=", re.MULTILINE)


@dataclass
class Block:
    text: bytes  # between two paddings
    parts: list[tuple[int, str]]  # where each source begins, as (line of the block from 0, name)
    continues: bool = False  # it follows the previous block of its source
    is_last: bool = False  # its source ends without a separator, so the last ad may be cut off
    has_line_numbers: bool = True


class Reader:
    """Reads the sources in order. `done` of `total` bytes is the progress, if `total` is known."""

    def __init__(self, sources: Sequence[Source], problems: Problems) -> None:
        self.problems = problems
        self._sources = sources
        sizes = [source.stat() if isinstance(source, Path) else None for source in self._sources]
        self.total = sum(size.st_size for size in sizes if size) if all(sizes) else None
        self.done = 0

    @cached_property
    def _names_of_logs(self) -> dict[str, str]:
        return names_by_cluster(
            source for source in self._sources if isinstance(source, Path) and source.suffix == ".log"
        )

    def blocks(self) -> Iterator[Block]:
        """Small files, as in a per-job history folder, share a block."""
        small: list[Block] = []
        size = 0
        for block in itertools.chain.from_iterable(map(self._blocks_of, self._sources)):
            is_small = (
                len(block.text) < _FIRST_BYTES and not block.continues and not block.is_last and block.has_line_numbers
            )
            if small and (not is_small or size > BLOCK_BYTES):
                yield _merge(small)
                small, size = [], 0
            if is_small:
                small.append(block)
                size += len(block.text)
            else:
                yield block
        if small:
            yield _merge(small)

    def _blocks_of(self, source: Source) -> Iterator[Block]:
        try:
            if isinstance(source, Path):
                with source.open("rb") as file:
                    before = self.done
                    for block in self._split(self._chunks(file, str(source)), str(source)):
                        self.done = before + (file.tell() if file.seekable() else 0)
                        yield block
            elif isinstance(source, (Tool, Excerpt)):
                with source.output(self.problems) as file:
                    yield from self._split(self._chunks(file, source.name), source.name)
            else:
                yield from self._split(self._chunks(sys.stdin.buffer, source), source)
        except OSError as error:
            raise UserError(f"cannot read {source}: {error.strerror or error}.") from error

    def _chunks(self, stream: Any, name: str) -> Iterator[bytes]:
        """The text as UTF-8, unpacked. The first chunk is small, so that a wrong file is refused at once."""
        chunks = self._read(gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == _GZIP else stream, name)
        first = next(chunks, b"")
        if b"\r" in first and b"\n" not in first:  # the line ends of an old Mac
            first, chunks = first.replace(b"\r", b"\n"), (chunk.replace(b"\r", b"\n") for chunk in chunks)
        if first:
            yield first.removeprefix(codecs.BOM_UTF8)
            yield from chunks

    def _read(self, stream: io.BufferedIOBase, name: str) -> Iterator[bytes]:
        size = _FIRST_BYTES
        while True:
            pieces, missing = [], size
            try:
                while missing and (piece := stream.read1(missing)):  # read() would lose what came before damage
                    pieces.append(piece)
                    missing -= len(piece)
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                self.problems.add(name, None, f"the rest cannot be unpacked ({error})")
            if pieces:
                yield b"".join(pieces)
            if missing:
                return
            size = BLOCK_BYTES

    def _split(self, chunks: Iterator[bytes], name: str) -> Iterator[Block]:
        first = next(chunks, b"")
        if not first.strip():
            first += next(chunks, b"")
        chunks = itertools.chain([first], chunks)
        forms: tuple[tuple[Callable[[Iterator[bytes], str, Problems], Iterator[bytes]], object], ...] = (
            (partial(event_log_as_ads, called=self._names_of_logs.get(name, name)), EVENT.search(first)),
            (xml_as_ads, _XML.match(first)),
            (json_as_ads, _STARTS_AS_JSON.match(first) or _RECORD.search(first)),
        )
        if first.count(b"\0") > len(first) / 3 or (
            first.strip() and not (_ATTRIBUTE.search(first) or any(found for _, found in forms))
        ):
            raise UserError(
                f"{name} is no job history in UTF-8. Give a history file, a job event log, our records, or what "
                "condor_history prints with -long, -json or -xml. Convert UTF-16 first: iconv -f UTF-16"
            )
        for convert in (convert for convert, found in forms if found):
            for text in in_blocks(convert(chunks, name, self.problems), BLOCK_BYTES // 4):
                yield Block(b"".join((PADDING, text, PADDING)), [(0, name)], has_line_numbers=False)
            return
        yield from self._at_ends_of_ads(chunks, name)

    def _at_ends_of_ads(self, chunks: Iterator[bytes], name: str) -> Iterator[Block]:
        rest, continues, has_line_numbers = b"", False, True
        pairs = _with_next(chunks)
        pair = next(pairs, None)
        while pair:
            chunk, following = pair
            if following is None:
                is_open = not _ENDS_WITH_SEPARATOR.search((rest + chunk)[-1000:])
                # A file of one ad that ends with its line is how the schedd writes a per-job file.
                is_lone_ad = not continues and chunk.endswith(b"\n") and not _last_boundary(chunk)
                text = b"".join((PADDING, rest, chunk, PADDING))
                yield Block(text, [(0, name)], continues, is_open and not is_lone_ad, has_line_numbers)
            elif cut := _last_boundary(chunk):
                text = b"".join((PADDING, rest, memoryview(chunk)[:cut], PADDING))
                yield Block(text, [(0, name)], continues, has_line_numbers=has_line_numbers)
                rest, continues = chunk[cut:], True
            else:
                rest += chunk
            if not (limit := _limit_passed(rest)):
                pair = next(pairs, None)
                continue
            rest, pair, has_line_numbers = b"", _after_its_end(pairs), False
            if pair is None and not continues:
                raise UserError(
                    f"{name} has {limit}, which is the limit. Is it a job history? Ads need a blank line or a banner "
                    "between them. For per-job history files, name their folder."
                )
            self.problems.add(name, None, f"a job is left out for {limit}, which is the limit")


def _with_next(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bytes | None]]:
    current = next(chunks)
    for following in chunks:
        yield current, following
        current = following
    yield current, None


def _last_boundary(chunk: bytes) -> int:
    """Just past the last whole line that separates ads, or 0."""
    end = chunk.rfind(b"\n")
    for boundary in _BOUNDARIES:
        if (found := chunk.rfind(boundary, 0, end + 1)) >= 0:
            return chunk.index(b"\n", found + 1) + 1
    spaced = [found.end() for found in re.finditer(rb"\n([ \t\r]+|--[^\n]*)\n", chunk)]
    return spaced[-1] if spaced else 0


def _limit_passed(unfinished: bytes) -> str | None:
    if len(unfinished) - unfinished.rfind(b"\n") > MAX_LINE_BYTES:
        return f"a line of over {MAX_LINE_BYTES >> 20} MiB"
    return f"an ad of over {MAX_AD_BYTES >> 20} MiB" if len(unfinished) > MAX_AD_BYTES else None


def _after_its_end(pairs: Iterator[tuple[bytes, bytes | None]]) -> tuple[bytes, bytes | None] | None:
    """Skips the rest of a huge ad, so that it does not cost the others. None if it does not end."""
    for chunk, following in pairs:
        if found := _END_OF_AD.search(chunk):
            return chunk[found.end() :], following
    return None


def _merge(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    texts = [block.text[len(PADDING) : -len(PADDING)] + b"\n\n" for block in blocks]
    firsts = itertools.accumulate((text.count(b"\n") for text in texts), initial=0)
    return Block(
        b"".join((PADDING, *texts, PADDING)), [(first, block.parts[0][1]) for first, block in zip(firsts, blocks)]
    )
