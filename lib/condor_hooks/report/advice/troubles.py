"""Jobs that are held, were removed or failed. A stop for memory or disk is told with that resource."""

from __future__ import annotations

from collections.abc import Iterator

from ...jobs.holds import Cause
from ...jobs.outcome import State
from ..figures import Trouble
from ..groups import Group
from ..jobs import job_id
from .item import STOPS_A_JOB, Advice, count_of

_MOST_TOLD = 6
_NAMED = 3
_VERBS = {
    State.HELD: ("is held", "are held"),
    State.REMOVED: ("was removed", "were removed"),
    State.FAILED: ("failed", "failed"),
}


def advice(group: Group) -> Iterator[Advice]:
    told = [(trouble, places) for trouble, places in group.troubles.items() if _is_worth_telling(trouble)]
    for trouble, places in told[:_MOST_TOLD]:
        count = len(places)
        ids = [job_id(job) for job in group.jobs(places, _NAMED)]
        named = ", ".join([*ids, "..."] if count > _NAMED else ids)
        fix = trouble.fix if trouble.cause else f"`condor-hooks why {ids[0]}` looks into it."
        sentence = f"{count_of(count)} ({named}) {_VERBS[trouble.state][count > 1]} {trouble.clause}. {fix}"
        yield Advice("trouble", sentence.strip(), STOPS_A_JOB * count)
    if rest := sum(len(places) for _, places in told[_MOST_TOLD:]):
        yield Advice("trouble", f"{count_of(rest)} more went wrong in other ways, which `condor-hooks why` lists.")


def _is_worth_telling(trouble: Trouble) -> bool:
    was_removed_by_hand = trouble.state is State.REMOVED and trouble.cause is Cause.PERSON
    return trouble.cause not in (Cause.MEMORY, Cause.DISK) and not was_removed_by_hand
