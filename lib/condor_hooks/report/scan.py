"""A block of history as columns. numpy visits every line, and Python only what is distinct.

Each line's name is hashed and looked up in a table of the spellings met so far, so letter case and
spacing cost nothing. An expression is evaluated once for each distinct set of the values that it uses.
"""

from __future__ import annotations

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from ..classads import ClassAdError, Expression, parse_value
from ..classads.evaluating import evaluate, parse_expression, references
from ..errors import UserError

Numbers = NDArray[np.float64]
Indices = NDArray[np.intp]

PADDING = b"\n" * 24  # lets us read whole words before and after any position
_UNKNOWN, _SEPARATOR, _COMMENT, _DAMAGED, _FIRST_NAME = range(5)
_MAX_NAME_BYTES = 256
_MAX_NAMES = 65000
_MAX_DIGITS = 18
_TABLE_BITS = 18
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BYTE_MASKS = np.array([(1 << 8 * size) - 1 for size in range(8)] + [2**64 - 1] * _MAX_NAME_BYTES, np.uint64)
_POWERS = 10 ** np.arange(_MAX_DIGITS + 1, dtype=np.int64)
_CLASSAD2 = threading.Lock()


class _Names(threading.local):
    """Gives each attribute a number, and remembers it by the hash of each spelling."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._hashes = np.zeros(1 << _TABLE_BITS, np.uint64)
        self._kinds = np.zeros(1 << _TABLE_BITS, np.uint16)

    def kinds(self, text: bytes, starts: Indices, sizes: Indices) -> NDArray[np.uint16]:
        """`sizes` reach past the "=" or the end of the line, whichever comes first."""
        hashes = _hash(text, starts, sizes)
        slots = (hashes >> np.uint64(64 - _TABLE_BITS)).view(np.intp)
        kinds = self._kinds.take(slots)
        new = np.flatnonzero(self._hashes.take(slots) != hashes)
        if len(new):
            _, firsts, which = np.unique(hashes[new], return_index=True, return_inverse=True)
            lines = new[firsts]
            found = [
                self._kind(text[start : start + size])
                for start, size in zip(starts[lines].tolist(), sizes[lines].tolist())
            ]
            kinds[new] = np.array(found, np.uint16)[which]
            self._hashes[slots[lines]], self._kinds[slots[lines]] = hashes[lines], found
        return kinds

    def _kind(self, head: bytes) -> int:
        stripped = head.replace(b"\xef\xbb\xbf", b"").strip()
        if not stripped or stripped.startswith((b"***", b"--")):
            return _SEPARATOR
        name = stripped[:-1].strip().decode("latin-1")
        if not (stripped.endswith(b"=") and name.isascii() and name.isidentifier()):
            return _COMMENT if stripped.startswith(b"#") else _DAMAGED
        if len(self.numbers) >= _MAX_NAMES:
            raise UserError(
                f"the input has over {_MAX_NAMES:,} attribute names, which is the limit. Is it a job history?"
            )
        return self.numbers.setdefault(name.lower(), _FIRST_NAME + len(self.numbers))


_names = _Names()


def _hash(text: bytes, starts: Indices, sizes: Indices) -> NDArray[np.uint64]:
    words: NDArray[np.uint64] = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))  # one at every byte
    hashes = (words[starts] & _BYTE_MASKS.take(sizes)) * _MIXER
    longer = np.flatnonzero(sizes > 8)
    starts, sizes = starts.take(longer), sizes.take(longer)
    while len(longer):
        starts += 8
        sizes -= 8
        so_far = hashes.take(longer)
        hashes[longer] = ((so_far >> np.uint64(29)) + so_far + (words[starts] & _BYTE_MASKS.take(sizes))) * _MIXER
        still = np.flatnonzero(sizes > 8)
        longer, starts, sizes = longer.take(still), starts.take(still), sizes.take(still)
    return hashes


@lru_cache(maxsize=1 << 14)
def _literal(text: bytes) -> object:
    return parse_value(text)


@lru_cache(maxsize=1 << 14)
def _evaluate(expression: str, old_syntax: bool, names: tuple[str, ...], texts: tuple[bytes, ...]) -> object:
    scope = [(name, text.decode("utf-8", "replace")) for name, text in zip(names, texts) if text]
    with _CLASSAD2:
        return evaluate(parse_expression(expression, old_syntax), scope)


class Ads:
    """The job ads in a block, as rows. `problems` holds (line from 0, what is wrong)."""

    def __init__(self, text: bytes, may_be_cut_off: bool) -> None:
        self._text = text
        self._bytes = data = np.frombuffer(text, np.uint8)
        self.problems: list[tuple[int, str]] = []
        self._places: dict[str, tuple[Indices, Indices]] = {}

        is_mark = data == ord("\n")
        is_mark |= data == ord("=")
        marks = np.flatnonzero(is_mark)
        # From the padding's last line break to the second one after the text, which gives a last separator.
        breaks = np.flatnonzero(data.take(marks) == ord("\n"))[len(PADDING) - 1 : 2 - len(PADDING)]
        self.line_breaks = len(breaks) - 3
        line_ends = marks.take(breaks)
        self._starts, self._ends = line_ends[:-1] + 1, line_ends[1:]
        self._value_starts = marks.take(breaks[:-1] + 1) + 1
        self._kinds = _names.kinds(text, self._starts, np.minimum(self._value_starts - self._starts, _MAX_NAME_BYTES))
        self._numbers = _names.numbers

        self._separators = np.flatnonzero(self._kinds == _SEPARATOR)
        self._find_jobs(may_be_cut_off)

    def _find_jobs(self, may_be_cut_off: bool) -> None:
        sizes = np.diff(self._separators, prepend=-1) - 1
        first_lines = self._separators - sizes
        is_job = np.zeros(len(sizes), bool)
        is_job[self._sections(self._lines("clusterid"))] = True
        end = len(self._kinds)
        if may_be_cut_off and sizes.any() and self._is_cut_off(last := np.flatnonzero(sizes)[-1], sizes[is_job]):
            self.problems.append((first_lines[last], "the last ad is cut off, and is left out"))
            is_job[last], sizes[last], end = False, 0, first_lines[last]
        for line in np.flatnonzero(self._kinds[:end] == _DAMAGED).tolist():
            self.problems.append((line, f"a damaged line: {self._text[self._starts[line] : self._ends[line]][:40]!r}"))
        for section in np.flatnonzero(~is_job & (sizes > 0)).tolist():
            if (self._kinds[first_lines[section] : self._separators[section]] >= _FIRST_NAME).any():
                self.problems.append((first_lines[section], "this ad has no ClusterId, and is left out"))
        self.count = int(is_job.sum())
        self._rows = np.where(is_job, np.cumsum(is_job) - 1, -1)

        ids = self._lines("globaljobid")
        for index in np.flatnonzero(np.diff(self._sections(ids)) == 0).tolist():
            if len({text.strip() for text in self._cut(ids[index : index + 2])}) > 1:
                self.problems.append((ids[index], "this job runs into the next with no separator, and is left out"))

    def _is_cut_off(self, last: np.intp, job_sizes: Indices) -> bool:
        """Its source ends with no separator. An editor may have trimmed that, so compare it with the other ads."""
        if b" ClusterId = " in self._text[self._starts[self._separators[0]] : self._ends[self._separators[0]]]:
            return True  # in a history file every ad has its banner
        end = self._separators[last]
        if len(job_sizes) < 2:
            return bool(self._kinds[end - 1] == _DAMAGED)
        size = end - (self._separators[last - 1] + 1 if last else 0)
        ends_mid_line = self._text[-len(PADDING) - 1] != ord("\n")
        usual_last_names = self._kinds[self._separators[:last] - 1]
        return bool(
            size < 0.9 * job_sizes[:-1].min() or (ends_mid_line and self._kinds[end - 1] not in usual_last_names)
        )

    def _lines(self, name: str) -> Indices:
        number = self._numbers.get(name)
        return np.flatnonzero(self._kinds == number) if number else np.empty(0, np.intp)

    def _sections(self, lines: Indices) -> Indices:
        return np.searchsorted(self._separators, lines)

    def _place(self, name: str) -> tuple[Indices, Indices]:
        """The rows that have the attribute, and the line of its last mention in each."""
        name = name.lower()
        if name not in self._places:
            lines = self._lines(name)
            rows = self._rows.take(self._sections(lines))
            keep = rows >= 0
            keep[:-1] &= rows[:-1] != rows[1:]
            self._places[name] = rows[keep], lines[keep]
        return self._places[name]

    def _cut(self, lines: Indices) -> list[bytes]:
        text = self._text
        return [
            text[start:end]
            for start, end in zip(self._value_starts.take(lines).tolist(), self._ends.take(lines).tolist())
        ]

    def texts(self, name: str) -> list[bytes]:
        """Each row's value as written, or b"" if it has none."""
        rows, lines = self._place(name)
        if len(rows) == self.count:
            return self._cut(lines)
        texts = [b""] * self.count
        for row, text in zip(rows.tolist(), self._cut(lines)):
            texts[row] = text
        return texts

    def values(self, name: str) -> list[Any]:
        """Each row's value, evaluated. None if it has none."""
        rows, lines = self._place(name)
        found = self._values_at(name, rows, lines)
        if len(rows) == self.count:
            return found
        values: list[Any] = [None] * self.count
        for row, value in zip(rows.tolist(), found):
            values[row] = value
        return values

    def numbers(self, name: str, where: NDArray[np.bool_] | None = None) -> Numbers:
        """Each row's value as a number, with 1 for true. NaN if it has none, or is outside `where`."""
        numbers = np.full(self.count, np.nan)
        rows, lines = self._place(name)
        if where is not None:
            rows, lines = rows[where[rows]], lines[where[rows]]
        if len(rows):
            numbers[rows], is_plain = self._plain_numbers(lines)
            if not is_plain.all():
                values = self._values_at(name, rows[~is_plain], lines[~is_plain])
                numbers[rows[~is_plain]] = [value if isinstance(value, (int, float)) else np.nan for value in values]
                numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _plain_numbers(self, lines: Indices) -> tuple[Numbers, NDArray[np.bool_]]:
        """Digits with at most one point, true and false. Also says which values are of that kind."""
        starts, ends = self._value_starts.take(lines), self._ends.take(lines)
        starts += self._bytes.take(starts) == ord(" ")
        ends -= self._bytes.take(ends - 1) == ord("\r")
        sizes = ends - starts
        width = max(min(int(sizes.max()), _MAX_DIGITS), 1)
        cells = as_strided(self._bytes, (len(self._bytes) - width, width), (1, 1))[
            ends - width
        ].T.copy()  # right-aligned
        places = np.arange(width - 1, -1, -1)
        cells -= np.uint8(ord("0"))
        cells *= places[:, None] < sizes
        is_plain = (sizes > 0) & (sizes <= width)
        if cells.max() <= 9:
            return (_POWERS[places] @ cells).astype(np.float64), is_plain
        words: NDArray[np.uint64] = np.ndarray(len(self._text) - 7, "<u8", self._text, strides=(1,))
        word = words[starts] & _BYTE_MASKS.take(np.clip(sizes, 0, 8))
        is_true, is_false = (word == np.uint64(int.from_bytes(text, "little")) for text in (b"true", b"false"))
        is_point = cells == np.uint8(ord(".") - ord("0") + 256)
        cells *= ~is_point
        points = is_point.sum(axis=0)
        is_plain &= (cells.max(axis=0) <= 9) & (points <= 1) & (sizes > points)
        digits = _POWERS[places] @ cells
        scale = _POWERS[np.where(points == 1, places[is_point.argmax(axis=0)], 0)]
        whole = np.where(points == 1, digits // (scale * 10) * scale + digits % scale, digits)  # closes the point's gap
        return np.where(is_plain, whole / scale, is_true), is_plain | is_true | is_false

    def _values_at(self, name: str, rows: Indices, lines: Indices) -> list[Any]:
        texts = self._cut(lines)
        literals = {text: _literal(text) for text in set(texts)}
        values = [literals[text] for text in texts]
        expressions = {value.text for value in literals.values() if isinstance(value, Expression)}
        if expressions:
            names, scopes = self._scopes(expressions)
            for index, (row, value) in enumerate(zip(rows.tolist(), values)):
                if isinstance(value, Expression):
                    try:
                        values[index] = _evaluate(value.text, True, names, scopes[row])
                    except ClassAdError:
                        values[index] = None
                        self.problems.append(
                            (int(lines[index]), f"the value of {name} is damaged: {value.text[:40]!r}")
                        )
        return values

    def _scopes(self, expressions: set[str]) -> tuple[tuple[str, ...], list[tuple[bytes, ...]]]:
        """The attributes that the expressions use, directly or not, and each row's text for them."""
        columns: dict[str, list[bytes]] = {}
        pending = set().union(*map(references, expressions))
        while pending:
            name = pending.pop()
            if name not in columns and len(self._place(name)[0]):
                columns[name] = self.texts(name)
                for text in set(columns[name]):
                    if not text.strip().isdigit() and isinstance(value := _literal(text), Expression):
                        pending |= references(value.text)
        names = tuple(sorted(columns))
        return names, list(zip(*(columns[name] for name in names))) if names else [()] * self.count

    def satisfy(self, constraint: str, where: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the rows in `where` make a new-syntax expression true."""
        names, scopes = self._scopes({constraint})
        results = (
            wanted and _evaluate(constraint, False, names, scope) for wanted, scope in zip(where.tolist(), scopes)
        )
        return np.array([isinstance(result, (int, float)) and result != 0 for result in results], bool)
