"""Expressions are evaluated by classad2, HTCondor's own library. Per-job code does not import this."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from .expressions import references, shallow
from .printing import ClassAdError
from .reading import Ad

_OF_HTCONDOR = re.compile(
    r"\b(split|stringList|userHome|userMap|evalInEachContext|countMatches)\w*\s*\(", re.IGNORECASE
)


@lru_cache(maxsize=2)
def _library(name: str = "classad") -> Any:
    try:
        return importlib.import_module(f"{name}2")
    except ImportError:  # the 23.0 LTS
        return importlib.import_module(name)


def _to_new_syntax(text: str) -> str:
    """In old syntax a backslash is itself, unless it stands before a quote that is not the line's last."""
    return re.sub(r'\\(?!"(?!\s*$))', r"\\\\", text)


@lru_cache(maxsize=4096)
def parse_expression(text: str, old_syntax: bool = True) -> Any:
    classad2 = _library()
    if _OF_HTCONDOR.search(text):
        _library("htcondor")  # until that is loaded, these functions give an error
    clean = text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    source = shallow(_to_new_syntax(clean) if old_syntax else clean)
    if "\0" not in source:
        try:
            return classad2.ExprTree(source)
        except Exception:  # the class of the error differs between versions
            pass
    raise ClassAdError(f"{text[:80]!r} is not a ClassAd expression")


def is_expression(text: str) -> bool:
    """Whether it is one that can be evaluated."""
    try:
        parse_expression(text)
    except ClassAdError:
        return False
    return True


def as_classad(scope: Iterable[tuple[str, str]]) -> Any:
    """The library's ad of (name, old-syntax text) pairs. A value that is no expression is left out."""
    ad = _library().ClassAd()
    for name, text in scope:
        try:
            ad[name] = parse_expression(text)
        except ClassAdError:
            continue
    return ad


def evaluate(expression: Any, scope: Iterable[tuple[str, str]]) -> object:
    """The value of a parsed expression, given (name, old-syntax text) pairs. None for undefined and error."""
    ad = as_classad(scope)
    ad["MY"] = parse_expression("self")  # outside the daemons, classad2 does not know MY.Name
    return evaluate_in(expression, ad)


def evaluate_in(expression: Any, ad: Any) -> object:
    """The same, in an ad of the library's."""
    try:
        return _to_python(expression.eval(ad))
    except Exception as error:  # as for attributes that refer to each other
        raise ClassAdError("an expression refers to itself, or is too deep to evaluate") from error


def _to_python(value: Any) -> object:
    classad2 = _library()
    if isinstance(value, classad2.Value):
        return None
    if isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, list):
        return [_to_python(item) for item in value]
    if isinstance(value, classad2.ClassAd):
        return {name: _to_python(value.eval(name)) for name in value}
    return None


def scope_of(names: Iterable[str], text_of: Callable[[str], str | None]) -> dict[str, str]:
    """Those attributes and all that they use, directly or not. The names are in lower case."""
    scope: dict[str, str] = {}
    pending = set(names)
    while pending:
        name = pending.pop()
        if name not in scope and (text := text_of(name)) is not None:
            scope[name] = text
            pending |= references(text)
    return scope


def evaluate_attribute(ad: Ad, name: str, instead: Mapping[str, str] = {}) -> object:
    """None too if classad2 is not installed, or the attribute is no valid expression.

    `instead` has texts, by names in lower case, that take the place of the ad's own.
    """
    scope = scope_of([name.lower()], lambda each: instead.get(each) or ad.text(each))
    try:
        return _evaluate_remembered(name.lower(), tuple(sorted(scope.items())))
    except (ImportError, ClassAdError):
        return None


@lru_cache(maxsize=4096)
def _evaluate_remembered(name: str, scope: tuple[tuple[str, str], ...]) -> object:
    return evaluate(parse_expression(name), scope)
