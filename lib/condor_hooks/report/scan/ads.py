"""A block of history as columns. numpy visits every line, and Python only what is distinct.

An expression is evaluated once for each distinct set of the values that it uses.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...classads import ClassAdError, Expression, parse_value
from ...classads.evaluating import evaluate, parse_expression, references
from .digits import Numbers, plain_numbers
from .lines import DAMAGED, FIRST_NAME, PADDING, SEPARATOR, Indices, Lines

_TRANSFER_NAMES = (
    "epochadtype",
    "transferclass",
    "transferprotocol",
    "inputpluginresultlist",
    "outputpluginresultlist",
)
_ABSURD = 1e13  # more than any time, count or size in KiB
_wanted_as_numbers: dict[str, None] = {}  # in earlier blocks, and so likely in the next
_literal = lru_cache(maxsize=1 << 14)(parse_value)


@lru_cache(maxsize=1 << 14)
def _evaluate(expression: str, old_syntax: bool, names: tuple[str, ...], texts: tuple[bytes, ...]) -> object:
    scope = [(name, text.decode("utf-8", "replace")) for name, text in zip(names, texts) if text]
    return evaluate(parse_expression(expression, old_syntax), scope)


class Ads:
    """The job ads in a block, as rows. `problems` holds (line from 0, what is wrong)."""

    def __init__(self, text: bytes, may_be_cut_off: bool) -> None:
        self._lines = lines = Lines(text)
        self.line_breaks = lines.line_breaks
        self.problems: list[tuple[int, str]] = []
        self._columns: dict[str, Indices] = {}
        self._plain: dict[str, tuple[Numbers, NDArray[np.bool_] | None]] = {}
        self._separators = lines.of_kind(SEPARATOR)
        sizes = np.diff(self._separators, prepend=-1) - 1  # of the sections: what lies between separators
        sections = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes + 1)
        is_job = np.zeros(len(sizes), bool)
        is_job[sections[lines.that_set("clusterid")]] = True
        self._leave_out_damage(is_job, sizes, may_be_cut_off)
        is_transfer = np.zeros(len(sizes), bool)  # the epoch history has ads of those too
        for name in _TRANSFER_NAMES:
            is_transfer[sections[lines.that_set(name)]] = True
        is_transfer[sections[lines.that_set("jobstatus")]] = False
        is_job &= ~is_transfer
        self.count = int(is_job.sum())
        self._sections, self._rows = sections, np.where(is_job, np.cumsum(is_job) - 1, -1)

        ids = lines.that_set("globaljobid")
        for index in np.flatnonzero(np.diff(sections[ids]) == 0).tolist():
            if len({text.strip() for text in lines.value_texts(ids[index : index + 2])}) > 1:
                self.problems.append((ids[index], "this job runs into the next with no separator, and is left out"))

    def _leave_out_damage(self, is_job: NDArray[np.bool_], sizes: Indices, may_be_cut_off: bool) -> None:
        first_lines = self._separators - sizes
        damaged = self._lines.of_kind(DAMAGED)
        if may_be_cut_off and sizes.any() and self._is_cut_off(last := np.flatnonzero(sizes)[-1], sizes[is_job]):
            self.problems.append((first_lines[last], "the last ad is cut off, and is left out"))
            is_job[last], sizes[last], damaged = False, 0, damaged[damaged < first_lines[last]]
        for line in damaged.tolist():
            self.problems.append((line, f"a damaged line: {self._lines.whole(line)[:40]!r}"))
        for section in np.flatnonzero(~is_job & (sizes > 0)).tolist():
            if (self._lines.kinds[first_lines[section] : self._separators[section]] >= FIRST_NAME).any():
                self.problems.append((first_lines[section], "this ad has no ClusterId, and is left out"))

    def _is_cut_off(self, last: np.intp, job_sizes: Indices) -> bool:
        """Its source ends with no separator. An editor may have trimmed that, so compare it with the other ads."""
        if b" ClusterId = " in self._lines.whole(self._separators[0]):
            return True  # in a history file every ad has its banner
        kinds, end = self._lines.kinds, self._separators[last]
        if len(job_sizes) < 2:
            return bool(kinds[end - 1] == DAMAGED)
        size = end - (self._separators[last - 1] + 1 if last else 0)
        ends_mid_line = self._lines.text[-len(PADDING) - 1] != ord("\n")
        usual_last_names = kinds[self._separators[:last] - 1]
        return bool(size < 0.9 * job_sizes[:-1].min() or (ends_mid_line and kinds[end - 1] not in usual_last_names))

    def _column(self, name: str) -> Indices:
        """For each row, the line of the attribute's last mention, or -1: the last line, which is empty."""
        name = name.lower()
        if name not in self._columns:
            lines = self._lines.that_set(name)
            column = np.full(self.count + 1, -1, np.intp)  # the extra place takes the lines that are in no job
            column[self._rows.take(self._sections.take(lines))] = lines  # of repeats, numpy assigns the last
            self._columns[name] = column[:-1]
        return self._columns[name]

    def _place(self, name: str, where: NDArray[np.bool_] | None = None) -> tuple[Indices, Indices]:
        """The rows that have the attribute, and its line in each."""
        column = self._column(name)
        rows = (column >= 0 if where is None else where & (column >= 0)).nonzero()[0]
        return rows, column.take(rows)

    def texts(self, name: str) -> list[bytes]:
        """Each row's value as written, or b"" if it has none."""
        return self._lines.value_texts(self._column(name))

    def ids(self) -> NDArray[np.int64]:
        """The same for each ad of one job, and 0 for an ad without a GlobalJobId."""
        return np.fromiter(map(hash, map(bytes.strip, self.texts("GlobalJobId"))), np.int64, self.count)

    def is_expression(self, name: str) -> NDArray[np.bool_]:
        is_other = self._plain_numbers(name)[1]
        return np.zeros(self.count, bool) if is_other is None else is_other.copy()

    def _plain_numbers(self, name: str) -> tuple[Numbers, NDArray[np.bool_] | None]:
        """Each row's value if it is a plain number, and which rows have another, if any.

        A call of numpy costs more than a block's worth of one attribute, so all are read at once.
        """
        name = name.lower()
        if name not in self._plain:
            _wanted_as_numbers[name] = None
            names = [each for each in _wanted_as_numbers if each not in self._plain]
            self._plain.update(dict.fromkeys(names, (np.full(self.count, np.nan), None)))
            if names := [each for each in names if len(self._lines.that_set(each))]:
                lines = np.concatenate([self._column(each) for each in names])
                numbers, is_plain = plain_numbers(self._lines.text, *self._lines.value_spans(lines))
                is_plain &= numbers <= _ABSURD
                numbers[~is_plain] = np.nan
                shape = len(names), self.count
                others = (~is_plain & (lines >= 0)).reshape(shape)
                for each, row, is_other in zip(names, numbers.reshape(shape), others):
                    self._plain[each] = row, is_other if is_other.any() else None
        return self._plain[name]

    def values(self, name: str, where: NDArray[np.bool_] | None = None) -> list[Any]:
        """Each row's value, evaluated. None if it has none, or is outside `where`."""
        if not len(self._lines.that_set(name.lower())):
            return [None] * self.count
        rows, lines = self._place(name, where)
        found = self._values_at(name, rows, lines)
        if len(rows) == self.count:
            return found
        values: list[Any] = [None] * self.count
        for row, value in zip(rows.tolist(), found):
            values[row] = value
        return values

    def numbers(self, name: str, where: NDArray[np.bool_] | None = None, inner: str | None = None) -> Numbers:
        """Each row's value as a number, with 1 for true. NaN if it has none, or is outside `where`.

        With `inner`, the value is a nested ad, and the number is that attribute of it.
        """
        plain, is_other = self._plain_numbers(name)
        numbers = plain + np.nan if inner else plain.copy() if where is None else np.where(where, plain, np.nan)
        if is_other is None:
            return numbers
        rows, lines = self._place(name, is_other if where is None else is_other & where)
        values = self._values_at(name, rows, lines)
        if inner:
            values = [value.get(inner) if isinstance(value, dict) else None for value in values]
        if not set(map(type, values)) <= {int, float, bool}:
            values = [value if isinstance(value, (int, float)) else np.nan for value in values]
        numbers[rows] = values
        if (is_absurd := np.abs(numbers) > _ABSURD).any():
            for row in np.flatnonzero(is_absurd).tolist():
                self.problems.append(
                    (int(self._column(name)[row]), f"{name} = {numbers[row]:g} is absurd, and is left out")
                )
            numbers[is_absurd] = np.nan
        return numbers

    def _values_at(self, name: str, rows: Indices, lines: Indices) -> list[Any]:
        texts = self._lines.value_texts(lines)
        literals = {text: _literal(text) for text in set(texts)}
        expressions = {text: value.text for text, value in literals.items() if isinstance(value, Expression)}
        if not expressions:
            return [*map(literals.__getitem__, texts)]
        names, scopes = self._scopes(set(expressions.values()), rows)
        cases = [*zip(texts, scopes)]
        found: dict[tuple[bytes, tuple[bytes, ...]], Any] = {}
        for text, scope in set(cases):
            try:
                is_literal = text not in expressions
                found[text, scope] = literals[text] if is_literal else _evaluate(expressions[text], True, names, scope)
            except ClassAdError:
                problem = f"the value of {name} is damaged: {expressions[text][:40]!r}"
                self.problems += ((line, problem) for line, case in zip(lines.tolist(), cases) if case == (text, scope))
        return [*map(found.get, cases)]

    def _scopes(self, expressions: set[str], rows: Indices) -> tuple[tuple[str, ...], list[tuple[bytes, ...]]]:
        """The attributes that the expressions use, directly or not, and these rows' texts for them."""
        columns: dict[str, list[bytes]] = {}
        pending = set().union(*map(references, expressions))
        while pending:
            name = pending.pop()
            if name not in columns and ((lines := self._column(name)[rows]) >= 0).any():
                columns[name] = self._lines.value_texts(lines)
                for text in set(columns[name]):
                    if not text.strip().isdigit() and isinstance(value := _literal(text), Expression):
                        pending |= references(value.text)
        names = tuple(sorted(columns))
        return names, list(zip(*(columns[name] for name in names))) if names else [()] * len(rows)

    def satisfy(self, constraint: str, where: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which of the rows in `where` make a new-syntax expression true."""
        names, scopes = self._scopes({constraint}, np.flatnonzero(where))
        results = (_evaluate(constraint, False, names, scope) for scope in scopes)
        is_true = where.copy()
        is_true[where] = [isinstance(result, (int, float)) and result != 0 for result in results]
        return is_true
