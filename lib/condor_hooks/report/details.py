"""What only JSON and the page have room for."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..jobs.holds import Cause
from ..jobs.outcome import State
from ..resources.usage import Quality
from .figures import STATES, Figures
from .groups import Group
from .jobs import job_id

HISTOGRAM_BINS = 12
_WORST, _LISTED = 5, 20
_ENDINGS = {State.SUCCEEDED: "succeeded", State.FAILED: "failed", State.REMOVED: "failed"}


def details_of(group: Group) -> dict[str, Any]:
    details = {**histogram_of(group), "worst_jobs": [_describe(job) for job in _worst_jobs(group)]}
    lists = {
        "held_for_memory": [job_id(job) for job in held_for(group, Cause.MEMORY, _LISTED)],
        "idle_gpu_job_ids": idle_gpu_job_ids(group),
        "troubles": _troubles(group),
    }
    return {**details, **{name: items for name, items in lists.items() if items}}


def histogram_of(group: Group) -> dict[str, Any]:
    peaks = group.column("peak_kb")
    has_peak = peaks > 0
    if not has_peak.any():
        return {"histogram": []}
    top_kb = max(group["peak_max_kb"], 1024 * (group["request_mb"] or 0), 1)
    bins = np.clip(np.ceil(peaks[has_peak] / top_kb * HISTOGRAM_BINS) - 1, 0, HISTOGRAM_BINS - 1).astype(np.intp)
    is_cut_short = np.isin(group.column("quality")[has_peak], (Quality.AT_LEAST, Quality.STOPPED))
    is_cut_short &= (group.column("state") != STATES.index(State.SUCCEEDED))[has_peak]
    return {
        "histogram": np.bincount(bins, minlength=HISTOGRAM_BINS).tolist(),
        "histogram_top_kb": top_kb,
        "histogram_cut_short": np.bincount(bins[is_cut_short], minlength=HISTOGRAM_BINS).tolist(),
    }


def held_for(group: Group, cause: Cause, most: int | None = None) -> list[Figures]:
    places = [each for trouble, each in group.troubles.items() if (trouble.state, trouble.cause) == (State.HELD, cause)]
    return group.jobs(np.sort(np.concatenate(places)), most) if places else []


def idle_gpu_job_ids(group: Group) -> list[str]:
    return (
        [job_id(job) for job in group.jobs(group.column("left_gpu_idle") != 0, _LISTED)]
        if group["idle_gpu_jobs"]
        else []
    )


def _troubles(group: Group) -> list[dict[str, object]]:
    return [
        {
            "state": trouble.state.value,
            "cause": trouble.cause.name.lower() if trouble.cause else "exit",
            "jobs": len(places),
            "reason": trouble.clause,
            "job_ids": [job_id(job) for job in group.jobs(places, _LISTED)],
        }
        for trouble, places in list(group.troubles.items())[:_LISTED]
    ]


def _worst_jobs(group: Group) -> list[Figures]:
    """Those that were stopped for memory, and then those that needed the most."""
    limits = group.column("starved_at_mb").astype(np.float64)
    badness = np.where(limits > 0, 1e12 + limits, np.nan_to_num(group.column("need_mb")))
    worst = np.argsort(-badness, kind="stable")[:_WORST]
    return group.jobs(worst[badness[worst] > 0])


def _describe(job: Figures) -> dict[str, object]:
    ending = "stopped for memory" if job.starved_at_mb else _ENDINGS.get(STATES[job.state], "not finished")
    peak = {"peak_kb": math.floor(job.peak_kb)} if job.peak_kb else {}
    return {"job_id": job_id(job), "ending": ending, "is_exact": job.quality == Quality.EXACT, **peak}
