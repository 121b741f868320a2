"""What was wrong with the input. All of it is counted, and the first of it is kept with its place."""

from __future__ import annotations

from dataclasses import dataclass, field

MAX_LINE_BYTES = 12 << 20
MAX_AD_BYTES = 16 << 20
_KEPT = 20


@dataclass
class Problems:
    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, source: str, line: int | None, what: str) -> None:
        self.count += 1
        if len(self.first) < _KEPT:
            self.first.append(f"{source}: {what}" if line is None else f"{source}:{line}: {what}")

    def lines(self) -> list[str]:
        more = self.count - len(self.first)
        return [*self.first, f"... and {more:,} more"] if more else self.first
