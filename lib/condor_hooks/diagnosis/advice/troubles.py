"""Jobs that are held, were removed or failed. stops.py tells of those that ran out of memory or disk."""

from __future__ import annotations

from collections.abc import Iterator

from ...jobs.holds import Cause
from ...jobs.outcome import State
from ...text import count_of, listed
from .. import finding
from ..groups.details import ids_of
from ..groups.figures import Trouble
from ..groups.group import Group
from .item import STOPS_A_JOB, Advice

_MOST_TOLD = 6
_NAMED = 3


def advice(group: Group) -> Iterator[Advice]:
    told = [(trouble, places) for trouble, places in group.troubles.items() if _is_worth_telling(trouble)]
    for trouble, places in told[:_MOST_TOLD]:
        count, ids = len(places), ids_of(group, places, _NAMED)
        sentence = f"{count_of(count)} ({listed(ids, count)}) {what_happened(trouble, count)}."
        yield Advice("trouble", f"{sentence} {fix_for(trouble, ids[0])}".strip(), STOPS_A_JOB * count)
    if rest := sum(len(places) for _, places in told[_MOST_TOLD:]):
        yield Advice("trouble", f"{count_of(rest)} more went wrong in other ways, which `condor-hooks why` lists.")


def what_happened(trouble: Trouble, count: int) -> str:
    """Completes "9 jobs …"."""
    return finding.what_happened(trouble.state.value, trouble.clause, count)


def fix_for(trouble: Trouble, job: str) -> str:
    return trouble.fix if trouble.cause else f"`condor-hooks why {job}` looks into it."


def was_removed_by_hand(trouble: Trouble) -> bool:
    return trouble.state is State.REMOVED and trouble.cause is Cause.PERSON


def _is_worth_telling(trouble: Trouble) -> bool:
    return trouble.cause not in (Cause.MEMORY, Cause.DISK) and not was_removed_by_hand(trouble)
