"""The ads of a block, with the values that are wanted.

An expression is evaluated once for each distinct set of the values that it uses.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ...classads import ClassAdError, Expression, format_value, parse_value
from ...classads.evaluating import evaluate, parse_expression
from ...classads.expressions import references
from ..ad import AT_SUBMISSION, PRINTED, STAND_INS, SUBMITTED, Ad, Attributes, unix_time
from .digits import plain_numbers
from .lines import Indices
from .rows import Rows

_ABSURD = 1e13  # more than any time, count or size in KiB
_AT_SUBMISSION = {name: text.encode() for name, text in AT_SUBMISSION.items()}
_WITHOUT_RAW_SAMPLE = {"residentsetsize_raw": b"undefined"}
Convert = Callable[[object], object]
Scope = tuple[bytes, ...]  # the texts of the attributes that an expression uses


def ads_in(rows: Rows, attributes: Attributes, constraint: str | None = None) -> Iterator[Ad]:
    """Those that make the constraint, which is in new syntax, true. What is wrong goes to `rows.problems`."""
    if not rows.count:
        return iter(())
    columns = _number_columns(rows, (*attributes.numbers, *attributes.times))
    for name in columns.keys() & attributes.times:
        columns[name] = _as_times(columns[name])
    for name in filter(rows.has, attributes.texts):
        columns[name] = _values(rows, name, _as_optional_text)
    for name in filter(rows.has, attributes.values):
        columns[name] = _values(rows, name, lambda value: value)
    for name, expression in attributes.derived:
        columns[name] = [None if isinstance(value, ClassAdError) else value for value in _results(rows, expression)]
    if PRINTED in attributes.values:
        columns[PRINTED] = rows.printed()

    ads = _one_at_a_time(columns, attributes, rows.count)
    return itertools.compress(ads, _satisfy(rows, constraint)) if constraint else ads


def _one_at_a_time(columns: dict[str, list[Any]], attributes: Attributes, count: int) -> Iterator[Ad]:
    """An ad that is judged as soon as it is made is still in the processor's cache."""
    empty, names = dict.fromkeys(attributes.names), tuple(columns)
    for values in zip(*columns.values()) if columns else [()] * count:
        ad = empty.copy()
        ad.update(zip(names, values))
        yield ad


def _number_columns(rows: Rows, names: tuple[str, ...]) -> dict[str, list[Any]]:
    """A call of numpy costs more than a block's worth of one attribute, so all are read at once."""
    present = [name for name in names if any(map(rows.has, SUBMITTED.get(name, (name,))))]
    if not present:
        return {}
    lines = np.stack([_lines_of(rows, name) for name in present])
    numbers, is_plain = plain_numbers(rows.lines.text, *rows.lines.value_spans(lines.ravel()))
    is_plain &= numbers <= _ABSURD
    values, is_plain = numbers.astype(object).reshape(lines.shape), is_plain.reshape(lines.shape)
    values[~is_plain] = None
    is_other = ~is_plain & (lines >= 0)
    for index in np.flatnonzero(is_other.any(axis=1)).tolist():
        others = np.flatnonzero(is_other[index])
        values[index, others] = _other_numbers(rows, present[index], others, lines[index, others])
    return dict(zip(present, values.tolist()))


def _lines_of(rows: Rows, name: str) -> Indices:
    first, *others = STAND_INS.get(name, (name,))
    lines = rows.column(first)
    for other in others:
        lines = np.where(lines >= 0, lines, rows.column(other))
    return lines


def _other_numbers(rows: Rows, name: str, which: Indices, lines: Indices) -> list[float | None]:
    """Those that are not plain digits: expressions, negative numbers, and numbers that were saved as text."""
    if name in SUBMITTED:
        return _values_at(rows, SUBMITTED[name][-1], which, lines, _as_submitted, _AT_SUBMISSION)
    # Our metric rounds this sample, which differs for every job. We read it ourselves, and spare those evaluations.
    return _values_at(rows, name, which, lines, _as_number, _WITHOUT_RAW_SAMPLE if name == "MemoryUsage" else {})


def _as_number(value: object) -> float | None:
    number = _literal(value.encode()) if isinstance(value, str) else value
    if number is None:
        return None
    if not isinstance(number, (int, float)):
        raise ValueError("is no number")
    if not abs(number) <= _ABSURD:
        raise ValueError("is absurd")
    return float(number)


def _as_submitted(value: object) -> float:
    return _as_number(value) or 0.0


def _as_times(numbers: list[Any]) -> list[Any]:
    if None not in numbers and min(numbers, default=0) > 0 and unix_time(latest := max(numbers)) == latest:
        return numbers
    return [unix_time(number) if number and number > 0 else None for number in numbers]


def _as_optional_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else as_text(value)


def as_text(value: object) -> str:
    try:
        return value if isinstance(value, str) else format_value(value).decode("utf-8", "replace")
    except ClassAdError:
        return repr(value)


def _values(rows: Rows, name: str, convert: Convert) -> list[Any]:
    return _values_at(rows, name, np.arange(rows.count), _lines_of(rows, name), convert)


def _values_at(
    rows: Rows, name: str, which: Indices, lines: Indices, convert: Convert, instead: Mapping[str, bytes] = {}
) -> list[Any]:
    """Each distinct case is worked out once. A case is a text, or for expressions a text and what it refers to."""
    texts = rows.lines.value_texts(lines)
    literals = {text: _literal(text) for text in set(texts)}
    cases: list[Any] = texts
    values: dict[Any, object] = {**literals}
    if expressions := {text: value.text for text, value in literals.items() if isinstance(value, Expression)}:
        names, scopes = _scopes(rows, set(expressions.values()), which, instead)
        cases = list(zip(texts, scopes))
        values = {
            (text, scope): _evaluate(expressions[text], True, names, scope) if text in expressions else literals[text]
            for text, scope in set(cases)
        }
    faults = {}
    for case, value in values.items():
        try:
            if isinstance(value, ClassAdError):
                faults[case], values[case] = f"the value of {name} is damaged: {value}", None
            else:
                values[case] = convert(value)
        except ValueError as error:
            faults[case], values[case] = f"{name} = {value!r:.40} {error}, and is left out", None
    if faults:
        rows.problems += [(line, faults[case]) for line, case in zip(lines.tolist(), cases) if case in faults]
    return list(map(values.__getitem__, cases))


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


def _results(rows: Rows, expression: str) -> list[object]:
    names, scopes = _scopes(rows, {expression}, np.arange(rows.count), {})
    return [_evaluate(expression, False, names, scope) for scope in scopes]


def _satisfy(rows: Rows, constraint: str) -> list[bool]:
    results = _results(rows, constraint)
    for line, result in zip(rows.column("ClusterId").tolist(), results):
        if isinstance(result, ClassAdError):
            rows.problems.append((line, f"the constraint has no value for this job, which is left out: {result}"))
    return [isinstance(result, (int, float)) and result != 0 for result in results]
