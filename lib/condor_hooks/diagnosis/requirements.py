"""A change to a job's requirements, for the jobs in the queue and for their submit file alike."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..classads import format_value
from ..classads.expressions import clauses
from ..pool.names import renamed


class Change(NamedTuple):
    added: str = ""
    dropped: str = ""
    misspelt: tuple[str, str] | None = None  # a name in lower case, and the one that was meant

    def applied_to(self, requirements: str | None) -> str | None:
        """None if that changes nothing, as where a macro hides the clause."""
        if self.added:
            return f"({requirements}) && {self.added}" if requirements else self.added
        if self.misspelt:
            changed = renamed(requirements or "", *self.misspelt)
            return changed if requirements and changed != requirements else None
        parts = clauses(requirements or "")
        kept = [part for part in parts if _bare(part) != _bare(self.dropped)]
        return (" && ".join(f"({part})" for part in kept) or "true") if len(kept) < len(parts) else None


def avoiding(machines: list[str]) -> Change:
    """A dollar sign would be taken for a macro, and no machine's name has one."""
    names = (format_value(machine.replace("$", "?")).decode(errors="replace") for machine in machines)
    return Change(added=" && ".join(f"TARGET.Machine =!= {name}" for name in names))


def _bare(clause: str) -> str:
    return re.sub(r"\s", "", clause.lower())
