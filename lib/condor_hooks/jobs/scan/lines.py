"""Finds a block's lines and says which attribute each sets, without a Python step for any line.

Each line's name is hashed and looked up in a table of the spellings met so far, so letter case and
spacing cost nothing.
"""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_WINDOW = 32  # bytes of a line that are read at once
PADDING = b"\n" * (_WINDOW + 8)  # lets us read a window before and after any position
UNKNOWN, SEPARATOR, COMMENT, DAMAGED, FIRST_NAME = range(5)
_MAX_NAME_BYTES = 256
_USUAL_NAMES = 65_000  # numpy sorts 16-bit numbers fastest, and up to here the names fit in those
_TABLE_BITS = 18
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.tril(np.full((_WINDOW + 1, _WINDOW), 255, np.uint8), -1).view("<u8")  # masks, by how many they keep


def windows(text: bytes, starts: Indices, width: int) -> NDArray[np.uint8]:
    """A copy of `width` bytes from each start, as rows."""
    at_every_byte: NDArray[np.void] = np.ndarray(len(text) - width + 1, f"V{width}", text, strides=(1,))
    return at_every_byte[starts].view(np.uint8).reshape(-1, width)


def as_bits(rows: NDArray[np.bool_]) -> NDArray[np.uint32]:
    """Each row of 16 or 32 as one number, with its first column in the lowest bit."""
    return np.packbits(rows.ravel(), bitorder="little").view(f"<u{rows.shape[1] // 8}")


def lowest_bit(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Its place, read from a float's exponent. A huge number where no bit is set."""
    return ((bits & -bits).astype(np.float32).view(np.uint32) >> np.uint32(23)) - np.uint32(127)


def _hash_heads(text: bytes, starts: Indices, sizes: Indices, room: int) -> tuple[NDArray[np.uint64], Indices]:
    """Each line's hash and size up to its first "=" or its end, and at most `room`."""
    cells = windows(text, starts, _WINDOW)
    head_sizes = np.minimum(lowest_bit(as_bits(cells == ord("="))) + np.uint32(1), sizes)
    longer = np.flatnonzero(head_sizes > _WINDOW)
    head_sizes[longer] = _WINDOW
    words = cells.view("<u8")
    words &= _FIRST_BYTES.take(head_sizes, axis=0)
    hashes = words[:, 0] * _MIXER
    for column in words.T[1:]:
        _mix(hashes, column)
    if len(longer) and room > _WINDOW:
        rest, rest_sizes = _hash_heads(text, starts[longer] + _WINDOW, sizes[longer] - _WINDOW, room - _WINDOW)
        hashes[longer] = _mix(hashes[longer], rest)
        head_sizes[longer] += rest_sizes
    return hashes, head_sizes


def _mix(hashes: NDArray[np.uint64], words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    hashes += hashes >> np.uint64(29)
    hashes += words
    hashes *= _MIXER
    return hashes


class _Names:
    """Gives each attribute a number, and remembers it by the hash of each spelling."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._hashes = np.zeros(1 << _TABLE_BITS, np.uint64)
        self._kinds = np.zeros(1 << _TABLE_BITS, np.uint32)

    def kinds(self, text: bytes, starts: Indices, sizes: Indices, hashes: NDArray[np.uint64]) -> NDArray[np.uint32]:
        slots = (hashes >> np.uint64(64 - _TABLE_BITS)).view(np.intp)
        kinds = self._kinds.take(slots)
        new = np.flatnonzero(self._hashes.take(slots) != hashes)
        if len(new):
            _, firsts, which = np.unique(hashes[new], return_index=True, return_inverse=True)
            lines = new[firsts]
            places = zip(starts[lines].tolist(), sizes[lines].tolist())
            found = [self._kind(text[start : start + size]) for start, size in places]
            kinds[new] = np.array(found, np.uint32)[which]
            self._hashes[slots[lines]], self._kinds[slots[lines]] = hashes[lines], found
        return kinds

    def _kind(self, head: bytes) -> int:
        stripped = head.replace(b"\xef\xbb\xbf", b"").strip()
        if not stripped or stripped.startswith((b"***", b"--")):
            return SEPARATOR
        name = stripped[:-1].strip().decode("latin-1")
        if not (stripped.endswith(b"=") and name.isascii() and name.isidentifier()):
            return COMMENT if stripped.startswith(b"#") else DAMAGED
        return self.numbers.setdefault(name.lower(), FIRST_NAME + len(self.numbers))


_of_thread = threading.local()


def _known_names() -> _Names:
    """They are forgotten after an ad with very many, which so costs only its own block."""
    if not hasattr(_of_thread, "names") or len(_of_thread.names.numbers) > _USUAL_NAMES:
        _of_thread.names = _Names()
    names: _Names = _of_thread.names
    return names


class Lines:
    """The lines of a text between two paddings. A line is known by its index, and the last is a separator."""

    def __init__(self, text: bytes) -> None:
        self.text = text
        # From the padding's last line break to the second one after the text, which gives that separator.
        breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[len(PADDING) - 1 : 2 - len(PADDING)]
        self.line_breaks = len(breaks) - 3
        self._starts, self._ends = breaks[:-1] + 1, breaks[1:]
        hashes, self._head_sizes = _hash_heads(text, self._starts, np.diff(breaks), _MAX_NAME_BYTES)
        self._names = _known_names()
        kinds = self._names.kinds(text, self._starts, self._head_sizes, hashes)
        width = np.uint16 if len(self._names.numbers) <= _USUAL_NAMES else np.uint32
        self.kinds: NDArray[np.unsignedinteger] = kinds.astype(width)
        self._by_kind = np.argsort(self.kinds, kind="stable")
        all_kinds = np.arange(FIRST_NAME + len(self._names.numbers) + 1, dtype=self.kinds.dtype)
        self._kind_starts = np.searchsorted(self.kinds, all_kinds, sorter=self._by_kind).tolist()

    def of_kind(self, kind: int) -> Indices:
        if kind + 1 >= len(self._kind_starts):
            kind = UNKNOWN  # which no line is
        return self._by_kind[self._kind_starts[kind] : self._kind_starts[kind + 1]]

    def that_set(self, lower_case_name: str) -> Indices:
        return self.of_kind(self._names.numbers.get(lower_case_name, UNKNOWN))

    def whole(self, line: int) -> bytes:
        return self.text[self._starts[line] : self._ends[line]]

    def between(self, firsts: Indices, ends: Indices) -> list[bytes]:
        """The text from each first line up to each end line."""
        spans = zip(self._starts.take(firsts).tolist(), self._starts.take(ends).tolist())
        return [self.text[start:end] for start, end in spans]

    def value_spans(self, lines: Indices) -> tuple[Indices, Indices]:
        return self._starts.take(lines) + self._head_sizes.take(lines), self._ends.take(lines)

    def value_texts(self, lines: Indices) -> list[bytes]:
        text, (starts, ends) = self.text, self.value_spans(lines)
        return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist())]
