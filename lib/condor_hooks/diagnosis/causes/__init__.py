"""Why a job was held, removed or evicted, in plain words and with the fix. `why`, `top` and the report all ask here.

A cause is one function, mostly in a module of its own, and one line in `_CAUSES`. It gives the clause and the fix, or
None for a stop that is not its own. `_CLOSER_LOOKS` add what only the jobs' ads and files can tell.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...jobs.holds import Cause, Stop, quoted_expression
from ...jobs.outcome import Outcome, State
from ..finding import Finding
from ..job import Job
from ..site_causes import SiteCause
from . import (
    container,
    credentials,
    eviction,
    executable,
    limits,
    other,
    person,
    policy,
    run_time,
    transfer,
    transfer_files,
    waiting,
)
from .reasons import Told

# By their names in the JSON. The first that knows a stop explains it, and the last knows them all.
_CAUSES: dict[str, Callable[[Stop], Told | None]] = {
    "memory": limits.of_memory,
    "disk": limits.of_disk,
    "cpus": limits.of_cpus,
    "time": run_time.explain,
    "exec": executable.explain,
    "input": transfer.of_input,
    "output": transfer.of_output,
    "container": container.explain,
    "credentials": credentials.explain,
    "person": person.explain,
    "waiting": waiting.explain,
    "policy": policy.explain,
    "eviction": eviction.explain,
    "other": other.explain,
}
_CLOSER_LOOKS = {
    "cpus": limits.look_at_cpus,
    "time": run_time.look_closer,
    "exec": executable.look_closer,
    "input": transfer_files.look_at_input,
    "output": transfer_files.look_at_output,
    "policy": policy.look_closer,
}
_NUMBER = re.compile(r"(\d+|\*)")


class Explanation(NamedTuple):
    name: str
    clause: str
    fix: str
    whose: str
    release_alone: bool
    likeness: str  # jobs that differ only in a number, as in in_1.dat and in_2.dat, have the same trouble


@lru_cache(maxsize=4096)
def explain(stop: Stop) -> Explanation:
    name, told = next((name, found) for name, of in _CAUSES.items() if (found := of(stop)))
    is_exact = stop.cause is Cause.PERSON or quoted_expression(stop.reason) is not None
    return Explanation(name, *told, told.clause if is_exact else _NUMBER.sub("0", told.clause))


def explain_outcome(outcome: Outcome, of_site: SiteCause | None = None) -> Explanation:
    """For a job that is held or was removed. One that was given up after a stop is told by that stop."""
    if of_site:
        return Explanation("site", of_site.clause, of_site.fix, of_site.whose, False, of_site.name)
    found = explain(outcome.told or Stop(Cause.OTHER))
    if outcome.state is not State.REMOVED or outcome.told == outcome.why:
        return found
    before = "after being held" if outcome.was_removed_while_held else "after being stopped"
    return found._replace(clause=f"{before} {found.clause}", likeness=f"{before} {found.likeness}")


def look_closer(finding: Finding, jobs: list[Job]) -> None:
    if look := _CLOSER_LOOKS.get(finding.cause):
        look(finding, jobs)


def folded(clauses: Sequence[str]) -> tuple[str, list[str]]:
    """Like clauses as one, with * for the numbers that differ, and what that stands for in each."""
    parts = [_NUMBER.split(clause) for clause in dict.fromkeys(clauses)]
    differing = [place for place, column in enumerate(zip(*parts)) if len(set(column)) > 1]
    clause = "".join("*" if place in differing else part for place, part in enumerate(parts[0]))
    return clause, ["/".join(each[place] for place in differing) for each in parts] if differing else []
