"""Steps' names: finding them in other names, and writing them safely."""

from __future__ import annotations

import re

LONGEST_NAME = 1000  # a step's name is cut here
_DIGIT = re.compile(r"\d")
_PLAIN = re.compile(r"[\w:.-]+")


def before_first_digit(name: str) -> str:
    """`sort` from `sort_12_b`."""
    digit = _DIGIT.search(name)
    return name[: digit.start()].rstrip("_-.:+ ") if digit else name


def stem(path: str | None) -> str:
    """`fit` from `/a/fit7.sub`."""
    return before_first_digit((path or "").rpartition("/")[2].partition(".")[0])[:LONGEST_NAME]


def is_plain(name: str) -> bool:
    """Whether it can stand in a command line or a config file as it is."""
    return bool(_PLAIN.fullmatch(name))


def yaml_quoted(text: str) -> str:
    escaped = "".join(char if " " <= char <= "~" and char not in '"\\' else f"\\U{ord(char):08x}" for char in text)
    return f'"{escaped}"'
