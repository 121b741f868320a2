"""Plain tables for the terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence

from ..classads import clean_text
from ..system.dependencies import require

_WORDS = {"mb": "MB", "gib": "GiB", "percent": "%"}


def print_table(names: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    require("rich")
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for name in names:
        heading = " ".join(_WORDS.get(word, word) for word in name.split("_"))
        table.add_column(heading[0].upper() + heading[1:], overflow="fold")
    for row in rows:
        table.add_row(*(clean_text(str(row.get(name, "-")), 400) for name in names))
    Console(width=None if sys.stdout.isatty() else 200, highlight=False, markup=False, emoji=False).print(table)
