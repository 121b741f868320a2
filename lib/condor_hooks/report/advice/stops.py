"""Jobs that ran out of memory or disk: at which limits, which were rescued, and how to release those that are held."""

from __future__ import annotations

from collections.abc import Iterator

from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.recommend import Basis, Recommendation, next_try
from ..details import held_places, ids_of, limits_of, rescued_places
from ..groups import Group
from ..jobs import job_id
from .item import STOPS_A_JOB, Advice, count_of, listed

MOST_RELEASED = 100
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


def at_limits(group: Group, resource: Sized) -> str:
    """`at 1024 MB`, or `(6 at 1024 MB and 1 at 8192 MB)`."""
    limits = limits_of(group, resource)
    if len(limits) == 1:
        return f"at {limits[0][0]} MB"
    lowest, highest = limits[: -_LIMITS_TOLD + 1], limits[-_LIMITS_TOLD + 1 :]
    if len(limits) <= _LIMITS_TOLD:
        return f"({listed([f'{count:,} at {mb} MB' for mb, count in limits])})"
    rest = f"{sum(count for _, count in lowest):,} at {lowest[0][0]} to {lowest[-1][0]} MB"
    return f"({listed([rest, *(f'{count:,} at {mb} MB' for mb, count in highest)])})"


def rescue_of(resource: Sized) -> str:
    """Completes "3 jobs …"."""
    return f"ran out of {resource.name}, and then succeeded on a later run"


def commands_to_release(group: Group, resource: Sized) -> list[str]:
    found = recommendation_for(group, resource)
    commands, ids = [], []
    # One at a time, as condor_qedit takes one job before its attribute.
    for job in group.jobs(held_places(group, resource.cause), MOST_RELEASED):
        limit, used = (job.starved_at_mb, job.need_mb) if resource is MEMORY else (job.disk_stopped_at_kb, job.disk_kb)
        if limit or found:
            amount = max(next_try(resource, limit or 0, used or 0), found.amount if found else 0)
            commands.append(f"condor_qedit {job_id(job)} {resource.attribute} {amount}")
            ids.append(job_id(job))
    return [*commands, f"condor_release {' '.join(ids)}"] if ids else []


def on_the_rest(held: int) -> str:
    if held <= MOST_RELEASED:
        return ""
    return f"The commands release the first {MOST_RELEASED}. `condor-hooks autosize watch` rescues all."


def recommendation_for(group: Group, resource: Sized) -> Recommendation | None:
    alike = group.memory if resource is MEMORY else group.disk
    return alike.recommendation if alike else None
