"""An expression as text: the names that it uses, its clauses, and a shape that HTCondor's library can take."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from .printing import ClassAdError

MAX_BYTES = 1 << 20
MAX_NESTING = 200
# The library recurses once for each operator in a row. It gives up near 400, and far beyond that it crashes.
MAX_DEPTH = 350
_RUN = 100  # terms that share a pair of brackets, when a long chain is regrouped
_MOST_TERMS = 20_000
_TOO_DEEP = (
    f"an expression has over {MAX_DEPTH} operators in a row, or over {_MOST_TERMS:,} terms joined by || or &&, "
    "which is the limit"
)

_STRING = r'"(?:[^"\\]|\\.)*"?'
_NAME = re.compile(rf"{_STRING}|([A-Za-z_]\w*)\s*(\()?", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|\|\||&&|=[?!]=|[=!<>]=|\s*\w[\w\s]*|\s+|.", re.DOTALL)
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_DIVIDERS = (",", ";", "?", ":")


@lru_cache(maxsize=4096)
def references(text: str) -> frozenset[str]:
    """The names, in lower case, that an expression may look up. Keywords among them do no harm."""
    return frozenset(name.lower() for name, is_call in _NAME.findall(text) if name and not is_call)


def with_names_replaced(text: str, texts: Mapping[str, str]) -> str:
    """`texts` are by names in lower case. Strings and the names of functions stay as they are."""

    def replaced(found: re.Match[str]) -> str:
        name, is_call = found.groups()
        return found[0].replace(name, texts.get(name.lower(), name)) if name and not is_call else found[0]

    return _NAME.sub(replaced, text)


@lru_cache(maxsize=1024)
def clauses(text: str) -> tuple[str, ...]:
    """The parts that `&&` joins, through any brackets around them. All must be true for the whole to be."""
    outermost = _unbracketed(text)
    if "&&" not in outermost or "||" in outermost or _has_condition(outermost):
        return ("".join(outermost),)
    return tuple(clause for part in _split(outermost, "&&") for clause in clauses("".join(part)))


def alternatives(text: str) -> tuple[str, ...]:
    """The same for `||`. One that is true is enough."""
    outermost = _unbracketed(text)
    if "||" not in outermost or _has_condition(outermost):
        return ("".join(outermost),)
    return tuple(each for part in _split(outermost, "||") for each in alternatives("".join(part)))


def _unbracketed(text: str) -> list[str]:
    """The outermost tokens, inside any brackets that hold the whole."""
    tokens = _TOKEN.findall(text.strip())
    for _ in range(MAX_NESTING):
        outermost = _outermost(tokens)
        if len(outermost) != 1 or tokens[0] != "(":
            break
        tokens = _TOKEN.findall("".join(tokens[1:-1]).strip())
    return outermost


def _has_condition(tokens: list[str]) -> bool:
    """`a ? b : c` binds more loosely than `&&`. So did `a ?: b` in older versions."""
    return "?" in tokens


def _outermost(tokens: list[str]) -> list[str]:
    """The tokens, with each pair of brackets and all between them as one."""
    groups: list[list[str]] = []
    nesting = 0
    for token in tokens:
        if not nesting:
            groups.append([])
        groups[-1].append(token)
        nesting += (token in _OPENERS) - (token in _CLOSERS)
    return ["".join(group) for group in groups]


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def shallow(text: str) -> str:
    """The same expression, with its long chains of `||` and `&&` regrouped. It refuses what is too deep even so."""
    if len(text) <= MAX_NESTING:
        return text
    if len(text) > MAX_BYTES:
        raise ClassAdError(f"an expression has over {MAX_BYTES >> 20} MiB, which is the limit")
    if text.count("||") + text.count("&&") > _MOST_TERMS:
        raise ClassAdError(_TOO_DEEP)
    levels = [_Level("")]
    for token in _TOKEN.findall(text):
        if token in _OPENERS:
            levels.append(_Level(token))
        elif token in _CLOSERS and len(levels) > 1:
            inner = levels.pop()
            levels[-1].add_brackets(inner.text() + token, inner.depth())
        else:
            levels[-1].add(token)
        if len(levels) > MAX_NESTING:
            raise ClassAdError(f"an expression has over {MAX_NESTING} brackets inside one another, which is the limit")
    if len(levels) > 1:
        raise ClassAdError(f"{text[:80]!r} is not a ClassAd expression")
    if levels[0].depth() > MAX_DEPTH:
        raise ClassAdError(_TOO_DEEP)
    return levels[0].text()


class _Level:
    """What stands between one pair of brackets, and how deep the library will have to go in it."""

    def __init__(self, opener: str) -> None:
        self._parts = [opener]
        self._chain: list[str] = []  # the tokens since the last comma, or the like
        self._operators = 0  # in the term that is being read
        self._deepest_term = 0
        self._deepest_chain = 0
        self._deepest_brackets = 0
        self._conditions = 0

    def add(self, token: str) -> None:
        if token in _DIVIDERS:
            self._conditions += token == "?"
            self._end_chain()
            self._parts.append(token)
            return
        self._chain.append(token)
        if token in ("||", "&&"):
            self._operators = 0
        elif not re.match(r'[\w\s"]', token):
            self._count_operator()

    def add_brackets(self, text: str, depth: int) -> None:
        self._chain.append(text)
        self._deepest_brackets = max(self._deepest_brackets, depth)
        self._count_operator()

    def text(self) -> str:
        self._end_chain()
        return "".join(self._parts)

    def depth(self) -> int:
        self._end_chain()
        return self._conditions + self._deepest_chain + self._deepest_term + self._deepest_brackets

    def _count_operator(self) -> None:
        self._operators += 1
        if self._operators > MAX_DEPTH:
            raise ClassAdError(_TOO_DEEP)
        self._deepest_term = max(self._deepest_term, self._operators)

    def _end_chain(self) -> None:
        alternatives = [["".join(term) for term in _split(part, "&&")] for part in _split(self._chain, "||")]
        self._parts.append(_joined([_joined(terms, "&&") for terms in alternatives], "||"))
        depth = _depth_of(len(alternatives)) + _depth_of(max(map(len, alternatives)))
        self._deepest_chain = max(self._deepest_chain, depth)
        self._chain, self._operators = [], 0


def _joined(terms: list[str], operator: str) -> str:
    """The first and the last term stay outside the new brackets, as they may belong to what stands beside them."""
    if len(terms) <= _RUN:
        return operator.join(terms)
    first, *inner, last = terms
    runs = [f"({operator.join(inner[start : start + _RUN])})" for start in range(0, len(inner), _RUN)]
    return operator.join([first, *runs, last])


def _depth_of(terms: int) -> int:
    return terms - 1 if terms <= _RUN else _RUN + terms // _RUN
