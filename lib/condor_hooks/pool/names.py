"""The names in an expression, with the ad in which each is looked up."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"?'
_NAME = re.compile(rf"{_STRING}|\d[\w.]*|(?:(my|target)\.)?([a-z_]\w*)(\s*\()?", re.IGNORECASE | re.DOTALL | re.ASCII)
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt", "my", "target"}
_BRACKET = re.compile(rf"{_STRING}|\w*\s*[(\[{{]|[)\]}}]", re.DOTALL)
_COMPARED_AFTER, _COMPARED_BEFORE = re.compile(r"\s*(<(?!<)|>(?!>))"), re.compile(r"(?<![<>])[<>]=?\s*$")
_TERM_BEGINS, _TERM_ENDS = re.compile(r"(^|\(|&&|\|\|)\s*$"), re.compile(r"\s*($|\)|&&|\|\|)")


class Name(NamedTuple):
    scope: str  # my, target, or nothing
    key: str  # in lower case
    spelled: str
    is_call: bool


@lru_cache(maxsize=1 << 14)
def names_in(text: str) -> tuple[Name, ...]:
    return tuple(Name((found[1] or "").lower(), found[2].lower(), found[2], bool(found[3])) for found in _matches(text))


def is_literal(text: str) -> bool:
    """A quick test, which knows only plain numbers and strings."""
    return text.replace(".", "").isdigit() or (text.count('"') == 2 and text[0] == text[-1] == '"')


def bare_name(text: str) -> str | None:
    """`start` for `START` and `MY.Start`. None for any other expression."""
    found = re.fullmatch(r"(?:my\.)?([a-z_]\w*)", text.strip().lower())
    return found[1] if found and found[1] not in _KEYWORDS else None


def renamed(text: str, key: str, new: str) -> str:
    for found in reversed([found for found in _matches(text) if found[2].lower() == key]):
        text = text[: found.start(2)] + new + text[found.end(2) :]
    return text


@lru_cache(maxsize=1024)
def is_only_compared(text: str, key: str) -> bool:
    """Whether the name is used once, outside any function, as one whole side of <, <=, > or >=.

    As its value grows, the expression's value then changes at most once.
    """
    uses = [found for found in _matches(text) if found[2].lower() == key]
    if len(uses) != 1:
        return False
    before, after = text[: uses[0].start()], text[uses[0].end() :]
    is_left = _TERM_BEGINS.search(before) and _COMPARED_AFTER.match(after)
    is_right = _COMPARED_BEFORE.search(before) and _TERM_ENDS.match(after)
    return bool(is_left or is_right) and all(bracket.strip() == "(" for bracket in _still_open(before))


def _still_open(text: str) -> list[str]:
    brackets: list[str] = []
    for token in _BRACKET.findall(text):
        if token in ")]}":
            del brackets[-1:]
        elif not token.startswith('"'):
            brackets.append(token)
    return brackets


def _matches(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _NAME.finditer(text) if found[2] and found[2].lower() not in _KEYWORDS)
