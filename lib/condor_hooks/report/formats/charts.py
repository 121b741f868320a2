"""The page's drawings. Each is left out where the group has nothing to show in it."""

from __future__ import annotations

import numpy as np

from ...diagnosis.groups.details import limits_of, stopped_at_mb
from ...diagnosis.groups.figures import STATES
from ...diagnosis.groups.group import Group
from ...diagnosis.groups.jobs import Column
from ...diagnosis.groups.patterns import drift_of, input_curve_of
from ...jobs.outcome import State
from ...resources.memory import MEMORY
from ...system.units import format_duration
from ...text import format_mb
from .job_facts import PHASES
from .plot import BASE, Plot, axis_of_dates, axis_of_duration, axis_to

_BINS = 40
_LOWEST_BAR = 6  # so that one job in many still shows
_FEWEST_OVER_TIME = 5
_LIMITS_DRAWN = 4
_CUT_SHORT = "stopped, cut short or still running: a lower bound"


def charts_of(group: Group) -> str:
    if group["jobs"] == 1:
        return _timeline(group) + _phases(group)
    return _peaks(group) + _by_input(group) + _over_time(group) + _phases(group)


def _marks(group: Group) -> list[tuple[float, str, str]]:
    """The request, and the advised one: each in MB, with its hue and its label."""
    marks = []
    if old := group["submitted_mb"] or group["request_mb"]:
        marks.append((old, "request", f"request {old} MB"))
    for advice in group.advice:
        if advice.setting and advice.setting.resource == "memory":
            marks.append((advice.setting.mb, "suggested", f"suggested {advice.setting.mb} MB"))
    return marks


def _peaks_mb(group: Group) -> tuple[Column, Column, Column]:
    """The peaks, which of them are of jobs that succeeded, and which are of the others."""
    # A run that is stopped for memory loses its last figures, so it is drawn at its limit.
    limits = stopped_at_mb(group, MEMORY)
    peaks = np.maximum(np.nan_to_num(group.column("peak_kb").astype(float)) / 1024, limits)
    has_succeeded = (group.column("state") == STATES.index(State.SUCCEEDED)) & (limits == 0)
    return peaks, (peaks > 0) & has_succeeded, (peaks > 0) & ~has_succeeded


def _peaks(group: Group) -> str:
    peaks, succeeded, cut_short = _peaks_mb(group)
    limits = limits_of(group, MEMORY)[-_LIMITS_DRAWN:]
    if not peaks.any() and not limits:
        return ""
    marks = [*_marks(group), *((mb, "bad", f"{count:,} stopped at {mb} MB") for mb, count in limits)]
    across = axis_to("peak memory, MB", max([peaks.max(), *(mb for mb, _, _ in marks)]))
    bins = np.minimum(peaks / across.high * _BINS, _BINS - 1).astype(np.intp)
    lower, upper = (np.bincount(bins[which], minlength=_BINS) for which in (succeeded, cut_short))
    plot = Plot("Jobs by peak memory.", across, axis_to("jobs", (lower + upper).max(), smallest_step=1))
    width, floors = (plot.x(across.high) - plot.x(0)) / _BINS, np.full(_BINS, float(BASE))
    for counts, hue, label in ((lower, "good", "succeeded"), (upper, "bad", _CUT_SHORT)):
        heights = np.where(counts > 0, np.maximum(BASE - plot.y(counts), _LOWEST_BAR), 0)
        bars = (
            f"M{plot.x(0) + number * width:.1f} {floors[number]:.1f}v-{heights[number]:.1f}h{width - 1:.1f}"
            f"V{floors[number]:.1f}z"
            for number in np.flatnonzero(counts)
        )
        plot.add("area", hue, label, "".join(bars))
        floors -= heights
    for mark in marks:
        plot.upright(*mark)
    return plot.html()


def _over_time(group: Group) -> str:
    peaks, succeeded, cut_short = _peaks_mb(group)
    starts = group.column("started_at")
    known = (peaks > 0) & (starts > 0)
    if known.sum() < _FEWEST_OVER_TIME or starts[known].min() == starts[known].max():
        return ""
    across = axis_of_dates("start of the job", float(starts[known].min()), float(starts[known].max()))
    plot = Plot("Peaks over time.", across, axis_to("MB", peaks.max()))
    for which, hue, label in ((succeeded & known, "good", "succeeded"), (cut_short & known, "bad", _CUT_SHORT)):
        plot.dots(starts[which], peaks[which], hue, label)
    drift = drift_of(group)
    if not drift:
        return plot.html()
    if drift.is_rising:
        return plot.html(f"They are rising, {drift}. The next run may need more.")
    return plot.html(f"They are falling, {drift}. A report with --since may advise less.")


def _by_input(group: Group) -> str:
    curve = input_curve_of(group)
    if not curve:
        return ""
    peaks, succeeded, _ = _peaks_mb(group)
    sizes = group.column("input_size")
    known = succeeded & ~np.isnan(sizes)
    line = [(size, curve(size)) for size in np.linspace(sizes[known].min(), sizes[known].max(), 20).tolist()]
    across = axis_to("AutoSizeInput, or else MB of input files", line[-1][0])
    plot = Plot("Peaks against input size.", across, axis_to("MB", max(peaks[known].max(), line[-1][1])))
    plot.dots(sizes[known], peaks[known], "good", "succeeded")
    plot.line(line, "suggested", "the usual peak")
    smallest, largest = (format_mb(mb * 1024) for _, mb in (line[0], line[-1]))
    finding = f"They follow it, from about {smallest} to {largest}. Autosize can give each job a request by its size."
    return plot.html(finding)


def _timeline(job: Group) -> str:
    """Memory and CPU over one job's run, each against its request."""
    line = job.timeline
    if not line or line.seconds <= 0:
        return ""
    series = (
        ("Memory over time.", "MB", [kb / 1024 for kb in line.memory_kb], job["request_mb"], "request {} MB"),
        ("Busy cores over time.", "cores", line.cores(), job.cores, "request {}"),
    )
    ends = np.cumsum(line.lengths()).tolist()
    charts = []
    for title, unit, values, request, label in series:
        plot = Plot(title, axis_of_duration(line.seconds), axis_to(unit, max(*values, request or 0)))
        steps = "".join(f"V{plot.y(value):.1f}H{plot.x(end):.1f}" for value, end in zip(values, ends))
        plot.add("area", "good", "used", f"M{plot.x(0):.1f} {BASE}{steps}V{BASE}z")
        if request:
            plot.level(request, "request", label.format(request))
        charts.append(plot.html())
    return "".join(charts)


def _phases(group: Group) -> str:
    parts = [(name, label, seconds) for name, label in PHASES.items() if (seconds := group[f"{name}_seconds"])]
    if len(parts) < 2:
        return ""
    bar = "".join(f'<i class="area {name}" style="flex:{seconds:.0f}"></i>' for name, _, seconds in parts)
    legend = " ".join(
        f'<span><i class="area {name}"></i>{label} {format_duration(seconds)}</span>' for name, label, seconds in parts
    )
    title = "Where the time went." if group["jobs"] == 1 else "Where the mean job's time went."
    return (
        f'<figure class="chart"><figcaption><b>{title}</b></figcaption>'
        f'<div class="phases">{bar}</div><small>{legend}</small></figure>'
    )
