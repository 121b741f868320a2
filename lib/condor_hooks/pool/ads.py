"""Ads as text, and the values of expressions in them. HTCondor's own library evaluates."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..classads import ClassAdError, parse_ad
from ..classads.evaluating import as_classad, evaluate_in, parse_expression, scope_of
from ..classads.expressions import references
from ..htcondor.bindings import htcondor

AdText = Mapping[str, str]  # each value as it is written, by its name in lower case

_TIME = re.compile(r"\btime\s*\(\s*\)", re.IGNORECASE)


def ad_text(printed: bytes) -> dict[str, str]:
    """From one ad, as a tool prints it with `-long`."""
    ad = parse_ad(printed)
    return {name.lower(): ad.text(name) or "" for name in ad}


def part_used_by(expressions: Iterable[str], ad: AdText) -> dict[str, str]:
    """The attributes of the ad that these expressions use, directly or not."""
    return scope_of({name for text in expressions for name in references(text)}, ad.get)


def names_used_by(expressions: Sequence[str], ad: AdText) -> set[str]:
    """Their names, and also those that the ad lacks."""
    texts = [*expressions, *part_used_by(expressions, ad).values()]
    return {name for text in texts for name in references(text)}


def value_of(expression: str, ad: AdText) -> object:
    """None for undefined and error. If the ad has a `CurrentTime`, that is also what `time()` gives."""
    expression = _TIME.sub("CurrentTime", expression)
    scope = scope_of(references(expression), lambda name: _with_clock(ad.get(name)))
    return _value_of(expression, tuple(sorted(scope.items())))


def is_true(expression: str, ad: AdText) -> bool:
    value = value_of(expression, ad)
    return isinstance(value, (int, float)) and value != 0


@lru_cache(maxsize=4096)
def _with_clock(text: str | None) -> str | None:
    return text and _TIME.sub("CurrentTime", text)


@lru_cache(maxsize=1 << 14)
def _value_of(expression: str, scope: tuple[tuple[str, str], ...]) -> object:
    try:
        return evaluate_in(parse_expression(expression), classad_of(dict(scope)))
    except ClassAdError:
        return None


def classad_of(ad: AdText) -> Any:
    # Loading this library makes a bare name fall through to the other ad, and MY.Name work, as in the daemons.
    htcondor()
    return as_classad(ad.items())


def whole_number(name: str, ad: AdText) -> int:
    text = ad.get(name.lower(), "0")
    value = int(text) if text.isdecimal() and len(text) < 16 else value_of(name, ad)
    return math.ceil(value) if isinstance(value, (int, float)) and 0 < value < 1e15 else 0
