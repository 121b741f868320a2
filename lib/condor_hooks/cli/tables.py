"""Plain tables for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..text import shortened, table_lines

_WORDS = {"mb": "MB", "gib": "GiB", "percent": "%"}


def print_table(names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    words = (" ".join(_WORDS.get(word, word) for word in name.split("_")) for name in names)
    cells = ([shortened(str(row.get(name, "-")), 400) for name in names] for row in rows)
    print(*table_lines([[each[0].upper() + each[1:] for each in words], *cells]), sep="\n")
