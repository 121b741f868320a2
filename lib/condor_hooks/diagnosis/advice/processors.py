"""Advice on cores and GPUs."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...sizing.trends import idle_share
from ...text import count_of, hours, listed
from ...workflows.manager import submit_lines
from ..groups import facts
from ..groups.details import idle_gpu_job_ids
from ..groups.group import Group
from .item import GIB_A_CORE, SLIGHT, WORTH_A_FIGURE, Advice

_CORES_A_GPU = 30
_NAMED = 5
_ROOM = 1.25  # above the busiest job's mean, as a mean hides the moments at which it used more


def advice(group: Group) -> Iterator[Advice]:
    if count := group["idle_gpu_jobs"]:
        idle = facts.idle_gpu_hours(group)
        named = listed(idle_gpu_job_ids(group)[:_NAMED], count)
        sentence = f"{count_of(count)} held a GPU and did not use it ({named}): request none, or find out why."
        gain = f"Frees {hours(idle)} GPU-hours." if idle >= WORTH_A_FIGURE else ""
        yield Advice("gpus", sentence, _CORES_A_GPU * GIB_A_CORE * idle + SLIGHT, gain)
    yield from _on_efficiency(group)
    if group.timeline and (share := idle_share(group.timeline, group.cores)):
        yield Advice("cpus", f"The cores sat mostly idle for {share:.0%} of the run.")


def _on_efficiency(group: Group) -> Iterator[Advice]:
    efficiency = group["cpu_efficiency_percent"]
    # A run that was cut short may have lost its last CPU figure.
    if efficiency is None or (group["run_seconds"] or 0) < 60 or group["held"] > group["ran"] / 2:
        return
    use = f"CPU use is {group.cpu_use}"
    if efficiency > 120:
        yield Advice("cpus", f"{use}: request more, or limit the threads.", SLIGHT, "Leaves other jobs their cores.")
    elif efficiency < 50:
        idle = group["wasted_core_hours"]
        gain = f"Up to {hours(idle)} core-hours are idle." if idle >= WORTH_A_FIGURE else ""
        advice = Advice("cpus", f"{use}: find what the work waits for.", GIB_A_CORE * idle + SLIGHT, gain)
        _offer_fewer_cores(group, advice, use)
        if facts.count_with(group, "is_cpu_flagged"):
            advice.sentence += " The meter may have missed work that ran in the background."
        yield advice


def _offer_fewer_cores(group: Group, advice: Advice, use: str) -> None:
    if not (cores := facts.core_use(group)):
        return
    old, busiest = cores.requested, cores.busiest_mean
    new = math.ceil(_ROOM * busiest) if busiest > 1 else 1
    if cores.busiest_moment > _ROOM * new:
        in_bursts = min(cores.busiest_moment, old)
        advice.sentence = f"{use}, but the jobs keep {in_bursts:.1f} busy in bursts, which fewer cores would slow."
        advice.weight, advice.gain = 0, ""
        return
    if new >= old:
        return
    advice.sentence = (
        f"{use}, and the busiest job kept {busiest:.1f} busy on average. "
        f"Try {count_of(new, 'core')} in place of {old}, and see that the jobs take no longer."
    )
    if group.kind and group.manager.lines is submit_lines:
        advice.lines = [f"request_cpus = {new}"]
