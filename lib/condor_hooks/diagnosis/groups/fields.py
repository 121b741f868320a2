"""The report's figures for a group. JSON, CSV, the tables, the page and the docs all follow from these rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...jobs.outcome import State
from ...resources.usage import Quality
from ...system.units import format_duration
from ...text import format_mb
from .jobs import Column, Jobs
from .tally import Tally

MEMORY, WASTE, OUTCOMES, OTHER = TABLES = (
    "Peak memory",
    "Sources and waste",
    "Outcomes, and mean time a job",
    "Disk and GPU",
)
_GIB_HOUR = 1024 * 3600


@dataclass(frozen=True)
class Field:
    name: str
    meaning: str
    of: Callable[[Tally], Any] | None = None  # None for what advice/ works out
    table: str | None = None
    heading: str = ""
    show: Callable[[Any], str] = "{:,}".format
    digits: int | None = None  # None for a whole number


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def wasted_mb_seconds(jobs: Jobs) -> Column:
    unused_mb = np.maximum(jobs["request_mb"] - jobs["peak_kb"].astype(float) / 1024, 0)
    return unused_mb * jobs["run"]  # type: ignore[no-any-return]


def _saved_by_autosize(tally: Tally) -> Column:
    return tally.total(tally["saved_mb"].astype(float) * tally["run"]) / _GIB_HOUR


def _in(*states: State) -> Callable[[Tally], Column]:
    return lambda tally: tally.count(tally.jobs.is_in(*states))


def _known(values: Column) -> Column:
    """Without the 0 of a request that was left to HTCondor."""
    return np.where(values > 0, values, np.float32("nan"))


def _phase(name: str, heading: str, meaning: str) -> Field:
    return Field(f"{name}_seconds", meaning, lambda jobs: jobs.mean(jobs[name]), OUTCOMES, heading, format_duration, 1)


def _peak(name: str, rank: int, heading: str, meaning: str) -> Field:
    return Field(
        f"peak_{name}_kb", meaning, lambda jobs: jobs.percentile(jobs["peak_kb"], rank), MEMORY, heading, format_mb
    )


# The order is that of the CSV's columns, so new rows go last.
# fmt: off
FIELDS = (
    Field("jobs", "Jobs, each counted once", lambda jobs: jobs.count(), MEMORY, "Jobs"),
    Field("failures", "Removed, killed by a signal, or exited with other than 0 or their `success_exit_code`",
          _in(State.FAILED, State.REMOVED), OUTCOMES, "Failed"),
    Field("reruns", "Starts after the first",
          lambda jobs: jobs.total(jobs["reruns"]), OUTCOMES, "Reruns"),
    Field("memory_holds", "Times that a job was held, evicted or removed for its memory",
          lambda jobs: jobs.total(jobs["memory_stops"]), OUTCOMES, "Memory holds"),
    Field("measured", "Jobs with a `ChirpPeakRssKb` from their last run",
          lambda jobs: jobs.count(jobs["is_measured"]), WASTE, "Measured"),
    Field("lower_bounds", "Those of them whose peak is only a lower bound",
          lambda jobs: jobs.count((jobs["is_measured"] > 0) & ~jobs.jobs.have(Quality.EXACT))),
    Field("may_include_files", "Those of them with that flag", lambda jobs: jobs.count(jobs["may_include_files"])),
    Field("sampled", "Jobs with only HTCondor's sample: `ResidentSetSize_RAW`, `ResidentSetSize` or `MemoryUsage`",
          lambda jobs: jobs.count((jobs["is_measured"] == 0) & (jobs["peak_kb"] > 0)), WASTE, "Sampled"),
    _peak("p50", 50, "Median peak", "The median peak of measured and sampled jobs, by nearest rank"),
    _peak("p95", 95, "95% under", "Their 95th percentile"),
    _peak("max", 100, "Largest peak", "The largest"),
    Field("request_mb", "The median request of the last runs. For an expression, no more than the run's slot had",
          lambda jobs: np.ceil(jobs.percentile(jobs["request_mb"], 50)), MEMORY, "Requested", "{} MB".format),
    Field("request_max_mb", "The largest", lambda jobs: np.ceil(jobs.largest(jobs["request_mb"]))),
    Field("htcondor_error_percent", "The median error of HTCondor's sample, among measured jobs",
          lambda jobs: (jobs.percentile(jobs["sample_share"], 50) - 1) * 100,
          WASTE, "HTCondor off by", "{:+.0f}%".format, 1),
    Field("wasted_memory_gib_hours", "(request - peak) * running time. From samples and lower bounds it is too high",
          lambda jobs: jobs.total(wasted_mb_seconds(jobs.jobs)) / _GIB_HOUR, WASTE, "Wasted GiB-h", _amount, 3),
    Field("wasted_core_hours", "Requested cores * running time - CPU time",
          lambda jobs: jobs.total(np.maximum(jobs["core_seconds"].astype(float) - jobs["cpu_seconds"], 0)) / 3600,
          WASTE, "Wasted core-h", _amount, 3),
    Field("cpu_efficiency_percent", "CPU time against requested cores * running time",
          lambda jobs: 100 * jobs.total(jobs["cpu_seconds"]) / jobs.total(jobs["core_seconds"]),
          WASTE, "CPU used", "{:.0f}%".format, 1),
    _phase("queue", "Queue", "The mean time from submission to the first start"),
    _phase("input", "Input", "The mean input transfer"),
    _phase("run", "Running", "The mean running time, of removed and held jobs too"),
    _phase("output", "Output", "The mean output transfer"),
    Field("suggested_request_mb", "The request to make", None, MEMORY, "Suggested", "{} MB".format),
    Field("confidence", "`high`, `medium` or `low`"),
    Field("advice", "Sentences, each with its reason"),
    Field("paste", "The lines that put the advice into effect, in the form that the jobs' submitter takes"),
    Field("unfinished", "Jobs that are idle, running or held",
          _in(State.WAITING, State.RUNNING, State.HELD), OUTCOMES, "In queue"),
    Field("held", "Those of them that are held", _in(State.HELD)),
    Field("ran", "Jobs that have started", lambda jobs: jobs.count(jobs.jobs.have_run())),
    Field("exact", "Jobs that succeeded, and whose peak is the whole",
          lambda jobs: jobs.count(jobs.jobs.have(Quality.EXACT))),
    Field("starved", "Jobs whose last run was stopped for memory",
          lambda jobs: jobs.count(jobs["starved_at_mb"] > 0)),
    Field("starved_at_mb", "The highest limit that stopped one", lambda jobs: jobs.largest(jobs["starved_at_mb"])),
    Field("need_max_kb", "The most that any run needed: its peak and its swap",
          lambda jobs: jobs.largest(jobs["need_mb"]) * 1024),
    Field("autosize_saved_gib_hours", "(original request - slot) * running time, of the jobs that autosize changed",
          _saved_by_autosize, WASTE, "Autosize saved", _amount, 3),
    Field("disk_max_kb", "The largest `ChirpPeakDiskKb` or `DiskUsage`",
          lambda jobs: jobs.largest(jobs["disk_kb"]), OTHER, "Disk", format_mb),
    Field("disk_request_kb", "The median `RequestDisk`, of the jobs whose submitter gave one",
          lambda jobs: jobs.percentile(_known(jobs["disk_submitted_kb"]), 50), OTHER, "Disk request", format_mb),
    Field("suggested_disk_kb", "The disk to request",
          None, OTHER, "Suggested disk", format_mb),
    Field("disk_holds", "Jobs whose last hold was for disk",
          lambda jobs: jobs.count(jobs["was_stopped_for_disk"]), OTHER, "Disk holds"),
    Field("gpu_memory_max_kb", "The largest `ChirpPeakGpuMemoryKb`",
          lambda jobs: jobs.largest(jobs["gpu_memory_kb"]), OTHER, "GPU memory", format_mb),
    Field("idle_gpu_jobs", "Jobs that succeeded, and used under 1% of a GPU that they held",
          lambda jobs: jobs.count(jobs["left_gpu_idle"]), OTHER, "Idle GPU"),
    Field("submitted_mb", "What the submitter wrote, which the advice is against. Autosize may have changed it since",
          None, MEMORY, "Submitted", "{} MB".format),
    Field("basis", "What the suggestion rests on: `peaks`, `samples`, `stops`, `lower bounds` or `lost bet`"),
    Field("lost_hours", "The time of the runs whose work was thrown away: evicted, held or removed",
          lambda jobs: jobs.total(jobs["lost_seconds"]) / 3600, OUTCOMES, "Lost hours", _amount, 3),
)
# fmt: on
