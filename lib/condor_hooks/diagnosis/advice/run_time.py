"""Advice on time: runs that were thrown away, a limit that is near, and slow transfers."""

from __future__ import annotations

from collections.abc import Iterator

from ...system.units import format_duration
from ...text import count_of, hours
from ..groups import facts
from ..groups.group import Group
from .item import GIB_A_CORE, RISKS_A_JOB, WORTH_A_FIGURE, Advice

_NEAR_LIMIT = 0.8
_LOST_SHARE = 0.1  # of the useful time, and an hour at least, before it is worth a word


def advice(group: Group) -> Iterator[Advice]:
    run_hours = (group["run_seconds"] or 0) * group["ran"] / 3600
    lost = group["lost_hours"] or 0
    if group["reruns"] and lost >= max(_LOST_SHARE * run_hours, 1):
        times = "once" if group["reruns"] == 1 else count_of(group["reruns"], "time")
        sentence = (
            f"{hours(lost)} hours were lost in runs that were evicted or stopped, and the jobs began again "
            f"{times}: let them checkpoint, or give each less work."
        )
        yield Advice("time", sentence, GIB_A_CORE * lost, f"Saves up to {hours(lost)} hours of work.")

    share, seconds = facts.nearest_to_time_limit(group)
    if share >= _NEAR_LIMIT:
        limit = format_duration(seconds)
        sentence = f"The longest run took {share:.0%} of its limit of {limit}: ask for more time, or do less."
        yield Advice("time", sentence, RISKS_A_JOB, "Keeps a slower run from being stopped.")

    transfer = (group["input_seconds"] or 0) + (group["output_seconds"] or 0)
    if transfer > max(group["run_seconds"] or 0, 30):
        spent = transfer * group["ran"] / 3600
        sentence = f"File transfer takes {format_duration(transfer)} a job, longer than it runs: give each more work."
        gain = f"Slots spend {hours(spent)} hours on transfers." if spent >= WORTH_A_FIGURE else ""
        yield Advice("time", sentence, GIB_A_CORE * spent, gain)
