"""Expressions are evaluated by classad2, HTCondor's own library. Per-job code does not import this."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from .printing import ClassAdError
from .reading import Ad

MAX_NESTING = 200  # classad2's parser recurses, and far deeper text overflows the stack
_TOKEN = re.compile(r'"(?:\\"|[^"])*"|([A-Za-z_]\w*)\s*(\()?')
_OF_HTCONDOR = re.compile(
    r"\b(split|stringList|userHome|userMap|evalInEachContext|countMatches)\w*\s*\(", re.IGNORECASE
)


@lru_cache(maxsize=2)
def _library(name: str = "classad") -> Any:
    try:
        return importlib.import_module(f"{name}2")
    except ImportError:  # the 23.0 LTS
        return importlib.import_module(name)


@lru_cache(maxsize=4096)
def references(text: str) -> frozenset[str]:
    """The names, in lower case, that an expression may look up. Keywords among them do no harm."""
    return frozenset(name.lower() for name, is_call in _TOKEN.findall(text) if name and not is_call)


def _to_new_syntax(text: str) -> str:
    """In old syntax a backslash is itself, unless it stands before a quote that is not the line's last."""
    return re.sub(r'\\(?!"(?!\s*$))', r"\\\\", text)


@lru_cache(maxsize=4096)
def parse_expression(text: str, old_syntax: bool = True) -> Any:
    classad2 = _library()
    if _OF_HTCONDOR.search(text):
        _library("htcondor")  # until that is loaded, these functions give an error
    if "\0" not in text and sum(map(text.count, "({[")) <= MAX_NESTING:
        clean = text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
        try:
            return classad2.ExprTree(_to_new_syntax(clean) if old_syntax else clean)
        except Exception:  # the class of the error differs between versions
            pass
    raise ClassAdError(f"{text[:80]!r} is not a ClassAd expression")


def evaluate(expression: Any, scope: Iterable[tuple[str, str]]) -> object:
    """The value of a parsed expression, given (name, old-syntax text) pairs. None for undefined and error."""
    classad2 = _library()
    ad = classad2.ClassAd()
    ad["MY"] = parse_expression("self")  # outside the daemons, classad2 does not know MY.Name
    for name, text in scope:
        try:
            ad[name] = parse_expression(text)
        except ClassAdError:
            continue
    ad["CondorHooksResult"] = expression
    return _to_python(ad.eval("CondorHooksResult"))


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


def evaluate_attribute(ad: Ad, name: str) -> object:
    """None too if classad2 is not installed, or the attribute is no valid expression."""
    scope: dict[str, str] = {}
    pending = {name.lower()}
    while pending:
        current = pending.pop()
        if current not in scope and (text := ad.text(current)) is not None:
            scope[current] = text
            pending |= references(text)
    try:
        return _evaluate_remembered(name.lower(), tuple(sorted(scope.items())))
    except (ImportError, ClassAdError):
        return None


@lru_cache(maxsize=4096)
def _evaluate_remembered(name: str, scope: tuple[tuple[str, str], ...]) -> object:
    return evaluate(parse_expression(name), scope)
