"""Job ads as columns, which is how this package takes them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..classads import Expression

Numbers = NDArray[np.float64]  # NaN is what is not known
Flags = NDArray[np.bool_]


class Columns(Protocol):
    count: int

    def numbers(self, name: str, where: Flags | None = None, inner: str | None = None) -> Numbers:
        """Each row's value, with 1 for true. NaN outside `where`. `inner` is an attribute of a nested ad."""

    def values(self, name: str, where: Flags | None = None) -> list[Any]:
        """Each row's value, or None."""

    def is_expression(self, name: str) -> Flags: ...


class Rows:
    """Columns over ads that are dicts, with names in lower case. An `Expression` counts as unknown."""

    def __init__(self, ads: Sequence[Mapping[str, object]]) -> None:
        self._ads = ads
        self.count = len(ads)

    def values(self, name: str, where: Flags | None = None) -> list[Any]:
        key, wanted = name.lower(), [True] * self.count if where is None else where.tolist()
        found = (ad.get(key) if is_wanted else None for ad, is_wanted in zip(self._ads, wanted))
        return [None if isinstance(value, Expression) else value for value in found]

    def numbers(self, name: str, where: Flags | None = None, inner: str | None = None) -> Numbers:
        values = self.values(name, where)
        if inner:
            values = [value.get(inner) if isinstance(value, dict) else None for value in values]
        return np.array(
            [value if isinstance(value, (int, float)) and math.isfinite(value) else np.nan for value in values], float
        )

    def is_expression(self, name: str) -> Flags:
        return np.array([isinstance(ad.get(name.lower()), Expression) for ad in self._ads], bool)


def first_known(ads: Columns, *names: str, where: Flags | None = None) -> Numbers:
    """Later attributes are read only for the jobs that lack the earlier ones."""
    numbers = ads.numbers(names[0], where)
    for name in names[1:]:
        missing = np.isnan(numbers) if where is None else np.isnan(numbers) & where
        if missing.any():
            numbers[missing] = ads.numbers(name, missing)[missing]
    return numbers


def positive(numbers: Numbers) -> Numbers:
    return np.where(numbers > 0, numbers, np.nan)
