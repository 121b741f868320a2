"""One thing that is wrong, with its fix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    level: str
    check: str
    problem: str
    fix: str


Findings = Iterator[Finding]
