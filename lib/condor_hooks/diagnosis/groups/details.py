"""A group's jobs one by one: which are held, were rescued or waste the most, and how their peaks are spread."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...jobs.holds import Cause
from ...jobs.outcome import State
from ...resources.memory import MEMORY
from ...resources.usage import Quality, Sized
from ...text import job_id
from .figures import STATES, Figures
from .group import Group
from .jobs import Column, Rows

HISTOGRAM_BINS = 12
_WORST, _LISTED = 5, 20
_NO_JOBS = np.zeros(0, np.intp)
_ENDINGS = {State.SUCCEEDED: "succeeded", State.FAILED: "failed", State.REMOVED: "failed"}


def details_of(group: Group) -> dict[str, Any]:
    details = {**histogram_of(group), "worst_jobs": [_describe(job) for job in largest_jobs(group)]}
    lists = {
        "held_for_memory": ids_of(group, held_places(group, Cause.MEMORY), _LISTED),
        "rescued_job_ids": ids_of(group, rescued_places(group, MEMORY), _LISTED),
        "most_wasteful_jobs": [
            {**_describe(job), "wasted_memory_gib_hours": round(wasted, 3)} for job, wasted in most_wasteful_jobs(group)
        ],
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


def ids_of(group: Group, places: Rows, most: int) -> list[str]:
    rows = group.rows[places[:most]]
    pairs = zip(group.all_jobs["cluster"][rows].tolist(), group.all_jobs["process"][rows].tolist())
    return [f"{cluster:.0f}.{process:.0f}" for cluster, process in pairs]


def held_places(group: Group, cause: Cause) -> Rows:
    places = [each for trouble, each in group.troubles.items() if (trouble.state, trouble.cause) == (State.HELD, cause)]
    return np.sort(np.concatenate(places)) if places else _NO_JOBS


def stopped_at_mb(group: Group, resource: Sized) -> Column:
    """For each job, the limit at which its last run was stopped, or else 0."""
    if resource is MEMORY:
        return np.nan_to_num(group.column("starved_at_mb"))
    return np.nan_to_num(group.column("disk_stopped_at_kb")) / 1024  # type: ignore[no-any-return]


def stopped_places(group: Group, resource: Sized) -> Rows:
    if not group["starved" if resource is MEMORY else "disk_holds"]:
        return _NO_JOBS
    return np.flatnonzero(stopped_at_mb(group, resource))


def limits_of(group: Group, resource: Sized) -> list[tuple[int, int]]:
    """Each limit that stopped a job, in MB and the lowest first, with the number of those jobs."""
    places = stopped_places(group, resource)
    if not len(places):
        return []
    limits, counts = np.unique(np.ceil(stopped_at_mb(group, resource)[places].astype(float)), return_counts=True)
    return list(zip(map(int, limits), counts.tolist()))


def rescued_places(group: Group, resource: Sized) -> Rows:
    """The jobs that were stopped for this once, and have since succeeded."""
    if not group["memory_holds" if resource is MEMORY else "disk_holds"]:
        return _NO_JOBS
    was_stopped = group.column("memory_stops" if resource is MEMORY else "was_stopped_for_disk") > 0
    has_succeeded = group.column("state") == STATES.index(State.SUCCEEDED)
    return np.flatnonzero(was_stopped & has_succeeded & (stopped_at_mb(group, resource) == 0))


def idle_gpu_job_ids(group: Group) -> list[str]:
    return ids_of(group, np.flatnonzero(group.column("left_gpu_idle")), _LISTED) if group["idle_gpu_jobs"] else []


def _troubles(group: Group) -> list[dict[str, object]]:
    return [
        {
            "state": trouble.state.value,
            "cause": trouble.name,
            "jobs": len(places),
            "reason": trouble.clause,
            "job_ids": ids_of(group, places, _LISTED),
        }
        for trouble, places in list(group.troubles.items())[:_LISTED]
    ]


def largest_jobs(group: Group) -> list[Figures]:
    """Those that were stopped for memory, and then those that needed the most."""
    limits = group.column("starved_at_mb").astype(np.float64)
    badness = np.where(limits > 0, 1e12 + limits, np.nan_to_num(group.column("need_mb")))
    worst = np.argsort(-badness, kind="stable")[:_WORST]
    return group.jobs(worst[badness[worst] > 0])


def most_wasteful_jobs(group: Group) -> list[tuple[Figures, float]]:
    """With the GiB-hours that each held and did not use."""
    unused_mb = group.column("request_mb") - group.column("peak_kb").astype(np.float64) / 1024
    wasted = np.nan_to_num(unused_mb * group.column("run")) / 1024 / 3600
    worst = np.argsort(-wasted, kind="stable")[:_WORST]
    worst = worst[wasted[worst] > 0]
    return list(zip(group.jobs(worst), wasted[worst].tolist()))


def ending_of(job: Figures) -> str:
    return "stopped for memory" if job.starved_at_mb else _ENDINGS.get(STATES[job.state], "not finished")


def _describe(job: Figures) -> dict[str, object]:
    peak = {"peak_kb": math.floor(job.peak_kb)} if job.peak_kb else {}
    return {"job_id": job_id(job), "ending": ending_of(job), "is_exact": job.quality == Quality.EXACT, **peak}
