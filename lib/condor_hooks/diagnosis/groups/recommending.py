"""Hands the report's jobs to sizing/, which sorts them into bands and recommends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import Quality, Sized
from ...sizing.past import REMEMBERED, Band, Past
from ...sizing.recommend import Recommendation, recommend
from ...sizing.sample import Sample
from .figures import STATES
from .jobs import Column, Jobs, Rows

# The columns for a Sample's first fields.
_COLUMNS = {
    MEMORY: ("submitted_mb", "request_mb", "need_mb", "quality", "starved_at_mb", "memory_stops"),
    DISK: (
        *("disk_submitted_kb", "disk_request_kb", "disk_kb"),
        *("disk_quality", "disk_stopped_at_kb", "was_stopped_for_disk"),
    ),
}
_QUALITIES = tuple(Quality)
_UNKNOWN = -1.0


class Alike(NamedTuple):
    """Jobs of one kind and one band."""

    rows: Rows  # in the order in which they ended
    submitted: float | None  # the median
    recommendation: Recommendation | None


def bands_of(jobs: Jobs, rows: Rows, resource: Sized) -> list[Alike]:
    """`rows` are the jobs of one kind, in the order in which they ended."""
    submitted = np.nan_to_num(jobs[_COLUMNS[resource][0]][rows].astype(np.float64), nan=_UNKNOWN)
    past = _past_of(jobs, rows, submitted, resource)
    requests, which = np.unique(submitted, return_inverse=True)
    bands = [_band_for(past, request) for request in requests.tolist()]
    numbers = {band: number for number, band in enumerate(dict.fromkeys(bands))}
    band_of_row = np.array([numbers[band] for band in bands])[which]
    found = []
    for number in numbers.values():
        is_member = band_of_row == number
        asked = _usual_request(submitted[is_member])
        found.append(Alike(rows[is_member], asked, recommend(resource, past, asked)))
    return found


def _band_for(past: Past, request: float) -> Band | None:
    """Jobs that have not run have no band yet. If their request is not known either, they go with the others."""
    return past.band_for(None if request == _UNKNOWN else request)


def _usual_request(submitted: Column) -> float | None:
    """The median, of the latest jobs that asked for about the same as the last: a submitter may have changed it."""
    known = submitted[submitted != _UNKNOWN][-REMEMBERED:]
    if not len(known):
        return None
    like_the_last = np.sort(known[(known <= 2 * known[-1]) & (2 * known >= known[-1])])
    return float(like_the_last[(len(like_the_last) - 1) // 2])


def _past_of(jobs: Jobs, rows: Rows, submitted: Column, resource: Sized) -> Past:
    names = (*_COLUMNS[resource][1:], "queued_at", "ended_at", "run", "started_at", "state", "lost_bet_mb")
    if len(rows) > REMEMBERED:
        matters = _matters(submitted, jobs[names[1]][rows], jobs[names[2]][rows], jobs["started_at"][rows])
        matters |= jobs["lost_bet_mb"][rows] > 0
        rows, submitted = rows[matters], submitted[matters]
    *figures, sizes = (jobs[name][rows].tolist() for name in (*names, "input_size"))
    past = Past()
    for row, asked, size, *values in zip(rows.tolist(), submitted.tolist(), sizes, *figures):
        requested, used, quality, limit, stops, queued, ended, seconds, started, state, lost_bet = (
            value if value == value else 0 for value in values
        )
        if started or used or limit:
            was_stopped = bool(stops) or quality == Quality.STOPPED
            sample = Sample(
                *(None if asked == _UNKNOWN else asked, requested, used, _QUALITIES[quality], limit, was_stopped),
                *(queued, ended, seconds, size if size == size else None),
                *(STATES[state], lost_bet if resource is MEMORY else 0),
            )
            past.learn(row, sample)
    return past


def _matters(submitted: Column, used: Column, quality: Column, started: Column) -> Column:
    """Of the runs that a band forgets, only the stops, and each request's first and largest, leave a trace."""
    matters: Column = quality == Quality.STOPPED
    have_run = np.flatnonzero((started > 0) | (used > 0))
    by_request = have_run[np.argsort(submitted[have_run], kind="stable")]
    for rows in np.split(by_request, np.flatnonzero(np.diff(submitted[by_request])) + 1):
        matters[rows[:1]] = matters[rows[-REMEMBERED:]] = True
        if len(rows) > REMEMBERED:
            matters[rows[np.nan_to_num(used[rows]).argmax()]] = True
    return matters
