"""The ads of a block, with the values that are wanted.

An expression is evaluated once for each distinct set of the values that it uses.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ...classads import ClassAdError, Expression, format_value, parse_value
from ...classads.evaluating import evaluate, parse_expression
from ...classads.expressions import references
from ..ad import AT_SUBMISSION, PRINTED, SUBMITTED, Ad, Attributes, unix_time
from .digits import plain_numbers
from .lines import Indices
from .rows import Rows

_ABSURD = 1e13  # more than any time, count or size in KiB
_AT_SUBMISSION = {name: text.encode() for name, text in AT_SUBMISSION.items()}
Scope = tuple[bytes, ...]  # the texts of the attributes that an expression uses


def ads_in(rows: Rows, attributes: Attributes, constraint: str | None = None) -> list[Ad]:
    """Those that make the constraint, which is in new syntax, true. What is wrong goes to `rows.problems`."""
    columns = _number_columns(rows, (*attributes.numbers, *attributes.times))
    for name in columns.keys() & attributes.times:
        columns[name] = _as_times(columns[name])
    for name in filter(rows.has, attributes.texts):
        columns[name] = _as_texts(_values(rows, name))
    for name in filter(rows.has, attributes.values):
        columns[name] = _values(rows, name)
    if PRINTED in attributes.values:
        columns[PRINTED] = rows.printed()

    empty, names = dict.fromkeys(attributes.names), tuple(columns)
    ads = []
    for values in zip(*columns.values()):
        ad = empty.copy()
        ad.update(zip(names, values))
        ads.append(ad)
    if constraint:
        return [ad for ad, is_true in zip(ads, _satisfy(rows, constraint)) if is_true]
    return ads


def _number_columns(rows: Rows, names: tuple[str, ...]) -> dict[str, list[Any]]:
    """A call of numpy costs more than a block's worth of one attribute, so all are read at once."""
    present = [name for name in names if any(map(rows.has, SUBMITTED.get(name, (name,))))]
    if not present:
        return {}
    lines = np.stack([_lines_of(rows, name) for name in present])
    numbers, is_plain = plain_numbers(rows.lines.text, *rows.lines.value_spans(lines.ravel()))
    is_plain &= numbers <= _ABSURD
    values = numbers.astype(object)
    values[~is_plain] = None
    columns = dict(zip(present, values.reshape(lines.shape).tolist()))
    is_other = ~is_plain.reshape(lines.shape) & (lines >= 0)
    for index in np.flatnonzero(is_other.any(axis=1)).tolist():
        name, others = present[index], np.flatnonzero(is_other[index])
        for row, number in zip(others.tolist(), _other_numbers(rows, name, others, lines[index][others])):
            columns[name][row] = number
    return columns


def _lines_of(rows: Rows, name: str) -> Indices:
    first, *others = SUBMITTED.get(name, (name,))
    lines = rows.column(first)
    for other in others:
        lines = np.where(lines >= 0, lines, rows.column(other))
    return lines


def _other_numbers(rows: Rows, name: str, which: Indices, lines: Indices) -> list[float | None]:
    """Those that are not plain digits: expressions, negative numbers, and numbers that were saved as text."""
    is_submitted = name in SUBMITTED
    shown = SUBMITTED[name][-1] if is_submitted else name
    values = _values_at(rows, shown, which, lines, _AT_SUBMISSION if is_submitted else {})
    numbers: list[float | None] = []
    for line, value in zip(lines.tolist(), values):
        number = _literal(value.encode() or b"undefined") if isinstance(value, str) else value
        if isinstance(number, (int, float)) and abs(number) <= _ABSURD:
            numbers.append(float(number))
        elif number is None:
            numbers.append(0.0 if is_submitted else None)
        else:
            fault = "is absurd" if isinstance(number, (int, float)) else "is no number"
            rows.problems.append((line, f"{shown} = {value!r:.40} {fault}, and is left out"))
            numbers.append(None)
    return numbers


def _as_times(numbers: list[Any]) -> list[Any]:
    if None not in numbers and min(numbers, default=0) > 0 and unix_time(latest := max(numbers)) == latest:
        return numbers
    return [unix_time(number) if number and number > 0 else None for number in numbers]


def _as_texts(values: list[Any]) -> list[Any]:
    return [value if value is None or isinstance(value, str) else as_text(value) for value in values]


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else format_value(value).decode("utf-8", "replace")
    except ClassAdError:
        return repr(value)


def _values(rows: Rows, name: str) -> list[Any]:
    return _values_at(rows, name, np.arange(rows.count), rows.column(name), {})


def _values_at(rows: Rows, name: str, which: Indices, lines: Indices, instead: Mapping[str, bytes]) -> list[Any]:
    texts = rows.lines.value_texts(lines)
    literals = {text: _literal(text) for text in set(texts)}
    expressions = {text: value.text for text, value in literals.items() if isinstance(value, Expression)}
    if not expressions:
        return [*map(literals.__getitem__, texts)]
    names, scopes = _scopes(rows, set(expressions.values()), which, instead)
    values = []
    for line, text, scope in zip(lines.tolist(), texts, scopes):
        value = _evaluate(expressions[text], True, names, scope) if text in expressions else literals[text]
        if isinstance(value, ClassAdError):
            rows.problems.append((line, f"the value of {name} is damaged: {value}"))
            value = None
        values.append(value)
    return values


def _literal(text: bytes) -> object:
    """The value, or an `Expression`. What is not UTF-8 is replaced, so that every text can be shown."""
    if text.startswith(b' "') and text.endswith(b'"') and text.count(b'"') == 2:
        return text[2:-1].decode("utf-8", "replace")
    return _other_literal(text) if text else None


@lru_cache(maxsize=1 << 12)
def _other_literal(text: bytes) -> object:
    return parse_value(text.decode("utf-8", "replace").encode())


def _scopes(
    rows: Rows, expressions: set[str], which: Indices, instead: Mapping[str, bytes]
) -> tuple[tuple[str, ...], list[Scope]]:
    """The attributes that the expressions use, directly or not, and these rows' texts for them."""
    columns: dict[str, list[bytes]] = {}
    pending = {name for text in expressions for name in references(text)}
    while pending:
        name = pending.pop()
        if name in instead:
            columns[name] = [instead[name]] * len(which)
        elif name not in columns and rows.has(name):
            columns[name] = rows.lines.value_texts(rows.column(name)[which])
            for text in set(columns[name]):
                if not text.strip().isdigit() and isinstance(value := _literal(text), Expression):
                    pending |= references(value.text)
    names = tuple(sorted(columns))
    return names, list(zip(*(columns[name] for name in names))) if names else [()] * len(which)


@lru_cache(maxsize=1 << 14)
def _evaluate(expression: str, old_syntax: bool, names: tuple[str, ...], texts: Scope) -> object:
    """The error is returned, so that it is remembered too."""
    scope = [(name, text.decode("utf-8", "replace")) for name, text in zip(names, texts) if text]
    try:
        return evaluate(parse_expression(expression, old_syntax), scope)
    except ClassAdError as error:
        return error


def _satisfy(rows: Rows, constraint: str) -> list[bool]:
    names, scopes = _scopes(rows, {constraint}, np.arange(rows.count), {})
    results = [_evaluate(constraint, False, names, scope) for scope in scopes]
    for line, result in zip(rows.column("ClusterId").tolist(), results):
        if isinstance(result, ClassAdError):
            rows.problems.append((line, f"the constraint has no value for this job, which is left out: {result}"))
    return [isinstance(result, (int, float)) and result != 0 for result in results]
