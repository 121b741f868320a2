"""Advice on cores and GPUs."""

from __future__ import annotations

from collections.abc import Iterator

from ...sizing.trends import idle_share
from ..details import idle_gpu_job_ids
from ..groups import Group
from .item import GIB_A_CORE, Advice, count_of, hours

_CORES_A_GPU = 30
_NAMED = 5


def advice(group: Group) -> Iterator[Advice]:
    if count := group["idle_gpu_jobs"]:
        idle = count * (group["run_seconds"] or 0) / 3600
        ids = idle_gpu_job_ids(group)[:_NAMED]
        named = ", ".join([*ids, "..."] if count > _NAMED else ids)
        sentence = f"{count_of(count)} held a GPU and did not use it ({named}): drop request_gpus, or find out why."
        yield Advice("gpus", sentence, _CORES_A_GPU * GIB_A_CORE * idle + 1e-9, f"Frees {hours(idle)} GPU-hours.")
    yield from _on_efficiency(group)
    if group.timeline and (share := idle_share(group.timeline, group.cores)):
        yield Advice("cpus", f"The cores sat mostly idle for {share:.0%} of the run.")


def _on_efficiency(group: Group) -> Iterator[Advice]:
    efficiency = group["cpu_efficiency_percent"]
    # A run that was cut short may have lost its last CPU figure.
    if efficiency is None or (group["run_seconds"] or 0) < 60 or group["held"] > group["ran"] / 2:
        return
    use = f"CPU use is {efficiency:.0f}% of the requested cores"
    if efficiency < 50:
        idle = group["wasted_core_hours"]
        sentence = f"{use}: request fewer, or find what the work waits for."
        yield Advice("cpus", sentence, GIB_A_CORE * idle, f"Up to {hours(idle)} core-hours are idle.")
    elif efficiency > 120:
        yield Advice("cpus", f"{use}: request more, or limit the threads.", 1e-9, "Leaves other jobs their cores.")
