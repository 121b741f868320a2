"""The suggested request_memory, and what to tell the user. docs/report.md states the rule."""

from __future__ import annotations

import math

from ..system.units import format_duration, format_size
from .groups import Group

HEADROOM = 1.1
METER_MB = 8  # the wrapper's memory counts against the job
STEP_MB = 128  # HTCondor rounds requests up to this
ENOUGH_MEASURED = 0.8


def request_for(peak_kb: float) -> int:
    return _rounded_up(peak_kb / 1024 * HEADROOM + METER_MB)


def _rounded_up(mb: float) -> int:
    return math.ceil(mb / STEP_MB) * STEP_MB


def advise(group: Group) -> None:
    if group.peak_max_kb:
        group.suggested_request_mb = request_for(group.peak_max_kb)
        if group.measured < ENOUGH_MEASURED * group.ran:
            group.confidence = "low"
        else:
            is_exact = group.measured - group.lower_bounds >= ENOUGH_MEASURED * group.ran
            group.confidence = "high" if is_exact and not group.starved else "medium"
    if group.starved and group.request_max_mb:
        group.suggested_request_mb = max(group.suggested_request_mb or 0, _rounded_up(2 * group.request_max_mb))
        group.confidence = group.confidence or "low"
    group.advice = [text for text in (_on_memory(group), _on_spread(group), _on_cpu(group), _on_time(group)) if text]


def _on_memory(group: Group) -> str:
    suggested, request = group.suggested_request_mb, group.request_mb
    if group.starved and suggested:
        return (
            f"{_jobs(group.starved)} ran out of memory and never succeeded, so the need is not known. "
            f"Try request_memory = {suggested}."
        )
    if not suggested or not group.peak_max_kb:
        return "No job has a memory figure." if group.ran else "No job ran."
    largest = format_size(group.peak_max_kb)
    if group.confidence == "low":
        return (
            f"The largest figure is {largest}, but {_jobs(group.ran - group.measured)} of {group.ran:,} had no peak "
            "measured, and HTCondor's samples miss spikes. Do not lower the request on this: ask your admin to "
            "enable job-usage."
        )
    caution = " Many peaks are lower bounds, so try it on a few jobs first." if group.confidence == "medium" else ""
    if request is None:
        return f"Set request_memory = {suggested}: the largest peak was {largest}.{caution}"
    if suggested > request:
        return f"Raise request_memory from {request} to {suggested}: the largest peak was {largest}.{caution}"
    if suggested <= 0.8 * request:
        return f"Lower request_memory from {request} to {suggested}: the largest peak was {largest}.{caution}"
    return f"request_memory = {request} fits: the largest peak was {largest}."


def _on_spread(group: Group) -> str | None:
    if (
        group.confidence != "low"
        and group.peak_p95_kb
        and (group.suggested_request_mb or 0) >= 2 * request_for(group.peak_p95_kb)
    ):
        return f"95% of the jobs fit in {request_for(group.peak_p95_kb)}: request that, and retry the rest with more."
    return None


def _on_cpu(group: Group) -> str | None:
    efficiency = group.cpu_efficiency_percent
    if efficiency is None or (group.run_seconds or 0) < 60 or 50 <= efficiency <= 120:
        return None
    cure = "request fewer, or find what the work waits for" if efficiency < 50 else "request more, or limit the threads"
    return f"CPU use is {efficiency:.0f}% of the requested cores: {cure}."


def _on_time(group: Group) -> str | None:
    transfer = (group.input_seconds or 0) + (group.output_seconds or 0)
    if transfer > max(group.run_seconds or 0, 30):
        return f"File transfer takes {format_duration(transfer)} a job, longer than it runs: give each job more work."
    return None


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"
