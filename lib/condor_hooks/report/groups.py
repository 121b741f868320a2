"""The report's groups, from the tally of their jobs."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..record.timeline import Timeline
from ..sizing.trust import are_this_runs
from .fields import FIELDS
from .figures import Figures
from .selection import Key, decode_key, encode_key
from .tally import Tally

HISTOGRAM_BINS = 12
FOLDED = "(smaller groups)"
_WORST, _LISTED = 5, 20
About = dict[tuple[str, float], dict[str, "str | None"]]  # by job id and rank


@dataclass
class Group:
    key: Key
    form: str  # where its request is written: see sizing/kinds.py
    label: str  # its name there, if that is not its own
    values: dict[str, Any] = field(default_factory=dict)  # by the names in fields.py, with None for not known
    details: dict[str, Any] = field(default_factory=dict)  # what only JSON and the page have room for
    worth: list[tuple[float, str, str]] = field(default_factory=list)  # of each change: weight, sentence and gain
    hold_reason: str | None = None
    about: dict[str, str | None] = field(default_factory=dict)  # for a group that is one job, asked for by its id

    def __getitem__(self, name: str) -> Any:
        return self.values.get(name)

    @property
    def name(self) -> str:
        return " / ".join("(none)" if value is None else value for _, value in self.key)

    @property
    def is_about_this_run(self) -> bool:
        starts = (self.about.get(name) or "nan" for name in ("ChirpUsageRunStart", "JobCurrentStartDate"))
        with contextlib.suppress(ValueError):
            return bool(are_this_runs(*map(float, starts)))
        return False

    @property
    def timeline(self) -> Timeline | None:
        return Timeline.decode(self.about.get("ChirpTimeline")) if self.about and self.is_about_this_run else None

    @property
    def cores(self) -> int:
        text = self.about.get("RequestCpus") or ""
        return max(int(text), 1) if text.isdecimal() else 1

    @property
    def is_folded(self) -> bool:
        return self.form == FOLDED


def fold(columns: Figures, keys: list[str], most: int) -> list[str]:
    """Keep the `most` largest groups, and those with a job that was stopped for memory first. The rest become one."""
    weights = np.bincount(columns["group"], 1 + 1e9 * (columns["starved_at_mb"] > 0), len(keys))
    if np.count_nonzero(weights) <= most:
        return keys
    kept = np.argsort(-weights, kind="stable")[:most]
    numbers = np.full(len(keys), most, np.int32)
    numbers[kept] = np.arange(most)
    columns["group"] = numbers[columns["group"]]
    return [*(keys[number] for number in kept.tolist()), encode_key(FOLDED, "", (("", FOLDED),))]


def job_id(jobs: Any, row: int) -> str:
    return f"{jobs['cluster'][row]:.0f}.{np.nan_to_num(jobs['process'][row]):.0f}"


def groups_of(columns: Figures, keys: list[str], hold_reasons: dict[str, str], about: About) -> list[Group]:
    """The most jobs first."""
    jobs = Tally(columns, len(keys))
    groups = [Group(*decode_key(key)) for key in keys]
    for column in FIELDS:
        for group, value in zip(groups, column.of(jobs).tolist() if column.of else ()):
            group.values[column.name] = None if value != value else round(value, column.digits)
    _add_histograms(groups, jobs)
    _add_jobs(groups, jobs, hold_reasons)
    for row in range(len(jobs.group) if about else 0):
        groups[jobs.group[row]].about = about[job_id(jobs, row), jobs["rank"][row]]
    stopped_at, whole = jobs.percentile("disk_stopped_at_kb", 100), jobs.count(jobs["disk_is_whole"])
    stopped = jobs.count(jobs["disk_stopped_at_kb"] > 0)
    for group, limit, count, out in zip(groups, np.nan_to_num(stopped_at).tolist(), whole.tolist(), stopped.tolist()):
        group.values.update(disk_stopped_at_kb=limit, whole_disk_peaks=count, out_of_disk=out)
    present = (group for group in groups if group["jobs"])
    return sorted(present, key=lambda group: (group.is_folded, -group["jobs"], group.name))


def _add_histograms(groups: list[Group], jobs: Tally) -> None:
    tops = [max(group["peak_max_kb"] or 0, 1024 * (group["request_mb"] or 0), 1) for group in groups]
    everything, cut_short = (
        jobs.histogram(jobs["peak_kb"], np.array(tops, float), HISTOGRAM_BINS, flags).tolist()
        for flags in (jobs["ran"], ~jobs["is_exact"] & ~jobs["is_rough"])
    )
    for group, top, counts, cut in zip(groups, tops, everything, cut_short):
        group.details["histogram"] = counts if any(counts) else []
        if any(counts):
            group.details.update(histogram_top_kb=top, histogram_cut_short=cut)


def _add_jobs(groups: list[Group], jobs: Tally, hold_reasons: dict[str, str]) -> None:
    is_starved = jobs["starved_at_mb"] > 0
    badness = np.where(is_starved, 1e12 + jobs["starved_at_mb"].astype(float), jobs["need_kb"])
    for group, rows in zip(groups, jobs.first_rows(~np.isnan(badness), _WORST, badness)):
        group.details["worst_jobs"] = [_describe(jobs, row) for row in rows]
    for name, flag in (("held_for_memory", "is_held_for_memory"), ("idle_gpu_job_ids", "left_gpu_idle")):
        for group, rows in zip(groups, jobs.first_rows(jobs[flag], _LISTED)):
            if rows:
                group.details[name] = [job_id(jobs, row) for row in rows]
    for group, rows in zip(groups, jobs.first_rows(jobs["is_held"], 1, jobs["is_held_for_memory"].astype(float))):
        group.hold_reason = hold_reasons.get(job_id(jobs, rows[0])) if rows else None
    for group, count in zip(groups, jobs.count(jobs["is_held_for_memory"]).tolist()):
        group.values["held_for_memory"] = count


def _describe(jobs: Tally, row: int) -> dict[str, object]:
    endings = (("stopped for memory", jobs["starved_at_mb"][row] > 0), ("failed", jobs["failed"][row]))
    ending = next((name for name, applies in (*endings, ("not finished", jobs["is_unfinished"][row])) if applies), None)
    peak = {} if np.isnan(jobs["peak_kb"][row]) else {"peak_kb": int(jobs["peak_kb"][row])}
    return {
        "job_id": job_id(jobs, row),
        "ending": ending or "succeeded",
        "is_exact": bool(jobs["is_exact"][row]),
        **peak,
    }
