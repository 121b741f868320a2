"""Jobs that ran out of memory or disk: at which limits, which were rescued, and how to release those that are held."""

from __future__ import annotations

from collections.abc import Iterator

from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.recommend import Basis, Recommendation, next_try
from ...sizing.run import JobId
from ...text import count_of, listed
from ..finding import Edit
from ..groups.details import held_places, ids_of, limits_of, rescued_places
from ..groups.group import Group
from ..remedy import commands_for
from .item import STOPS_A_JOB, Advice

MOST_RELEASED = 1000
_LIMITS_TOLD, _NAMED = 4, 3


def advice(group: Group) -> Iterator[Advice]:
    for resource in (MEMORY, DISK):
        found = recommendation_for(group, resource)
        held = held_places(group, resource.cause)
        if len(held) and not (found and found.basis is Basis.STOPS):  # or the advice on the request tells of them
            named = listed(ids_of(group, held, _NAMED), len(held))
            sentence = f"{count_of(len(held))} ({named}) {'is' if len(held) == 1 else 'are'} held for {resource.name}."
            yield Advice("trouble", sentence, STOPS_A_JOB * len(held), commands=commands_to_release(group, resource))
        if len(rescued := rescued_places(group, resource)):
            named = listed(ids_of(group, rescued, _NAMED), len(rescued))
            yield Advice("trouble", f"{count_of(len(rescued))} ({named}) {rescue_of(resource)}.")


def ran_out(group: Group, resource: Sized, count: int, otherwise: float = 0) -> str:
    """`7 jobs ran out of memory (6 at 1024 MB and 1 at 8192 MB)`. A limit that is not known is not named."""
    limits, start = limits_of(group, resource), f"{count_of(count)} ran out of {resource.name}"
    if len(limits) <= 1:
        limit = f"{limits[0][0]} MB" if limits else otherwise and resource.in_words(otherwise)
        return f"{start} at {limit}" if limit else start
    parts = [f"{count:,} at {mb} MB" for mb, count in limits]
    if len(limits) > _LIMITS_TOLD:
        lowest = limits[: -_LIMITS_TOLD + 1]
        parts[: len(lowest)] = [f"{sum(count for _, count in lowest):,} at {lowest[0][0]} to {lowest[-1][0]} MB"]
    return f"{start} ({listed(parts)})"


def why_this_try(group: Group, resource: Sized, found: Recommendation) -> str:
    where = f" at {resource.in_words(found.figure)}" if found.figure else ""
    what = "the most that a machine can give" if resource in group.largest else "the next to try"
    return f"A job ran out{where}, so the need is not known, and this is {what}."


def rescue_of(resource: Sized) -> str:
    """Completes "3 jobs …"."""
    return f"ran out of {resource.name}, and then succeeded on a later run"


def is_beyond_the_pool(group: Group, resource: Sized) -> bool:
    """Whether a job was stopped at all that any machine can give."""
    largest = group.largest.get(resource)
    return largest is not None and any(mb * 1024 >= largest * resource.kb for mb, _ in limits_of(group, resource))


def commands_to_release(group: Group, resource: Sized) -> list[str]:
    found, largest = recommendation_for(group, resource), group.largest.get(resource)
    by_amount: dict[int, list[JobId]] = {}
    for job in group.jobs(held_places(group, resource.cause), MOST_RELEASED):
        limit, used = (job.starved_at_mb, job.need_mb) if resource is MEMORY else (job.disk_stopped_at_kb, job.disk_kb)
        amount = found.amount if found and found.amount > (limit or 0) else next_try(resource, limit or 0, used or 0)
        amount = min(amount, largest or amount)
        if amount > (limit or 0) and (limit or found):
            by_amount.setdefault(amount, []).append((int(job.cluster), int(job.process)))
    return [
        command
        for amount, jobs in by_amount.items()
        for command in commands_for(jobs, [Edit(resource.attribute, str(amount))], True, group.schedd_flags)
    ]


def on_the_rest(held: int) -> str:
    if held <= MOST_RELEASED:
        return ""
    return f"The commands release the first {MOST_RELEASED:,}. `condor-hooks autosize watch` rescues all."


def recommendation_for(group: Group, resource: Sized) -> Recommendation | None:
    alike = group.memory if resource is MEMORY else group.disk
    return alike.recommendation if alike else None
