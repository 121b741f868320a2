"""What autosize gives a queued job.

A request in a submit file must fit every job. This one need not, as a job that runs out is run again. So it may rest
on the first peaks, and is never raised as a precaution.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

from ..jobs.outcome import State
from ..resources.usage import Quality, Sized
from .past import Band, Past
from .recommend import (
    AFTER_STOP,
    Basis,
    Needs,
    Recommendation,
    above_lost_bets,
    after_stops,
    from_peaks,
    has_figures,
    has_outgrown,
    with_room_for,
)
from .sample import Sample

FIRST_MARGINS = (0.5, 0.3)  # after one peak, and after two
COSTLY_MB_SECONDS = 20 * 1024 * 3600  # once a kind has taken more than this, its margin shrinks
# A request is cut to no less than this share of the smallest with which a job has succeeded.
FIRST_STEP, LATER_STEP = 1 / 2, 1 / 4
# Each bad ending of a lowered job costs a run, so none is lowered while more than this share of the latest end badly.
MOST_BAD, LATEST = 0.1, 50


def for_queued_job(
    resource: Sized, past: Past, submitted: float | None, input_size: float | None = None
) -> Recommendation | None:
    """None if no job like this one has left a figure."""
    band = past.band_for(submitted)
    if band is None:
        return None
    samples = band.fresh_samples()
    if not has_figures(samples):
        return None
    asked = math.ceil(submitted or 0)
    whole = [sample for sample in samples if sample.is_whole]
    is_measured = sum(sample.quality is not Quality.SAMPLED for sample in whole) >= len(whole) / 2
    found = from_peaks(resource, samples, asked, input_size, is_measured, _margin)

    if raised := _raised(resource, band, samples, found, asked):
        return raised
    if not asked:
        return None
    return _lowered(resource, band, samples, found, asked)


def _margin(usual: float, needs: Needs) -> float:
    margin = max(usual, FIRST_MARGINS[needs.runs - 1]) if needs.runs <= len(FIRST_MARGINS) else usual
    cost = needs.each[-1] * needs.seconds * needs.runs
    return margin * math.sqrt(COSTLY_MB_SECONDS / cost) if cost > COSTLY_MB_SECONDS else margin


def _raised(
    resource: Sized, band: Band, samples: Sequence[Sample], found: Recommendation, asked: int
) -> Recommendation | None:
    """A larger request makes a job wait longer, so it takes most of its siblings to show that it needs one."""
    outgrown = [sample for sample in samples if has_outgrown(asked, sample)]
    if found.basis is Basis.INPUT_SIZE:  # the job's own input is the evidence
        return found if len(outgrown) > 1 and found.amount > asked else None
    if len(outgrown) <= sum(_has_fitted(asked, sample) for sample in samples):
        return None
    if stops := band.open_stops():
        found = after_stops(resource, stops, found, asked)
    # One job may leak without end. So each is evidence for one doubling, and the usual one's need counts.
    by_count = max(asked, resource.step) * AFTER_STOP ** min(len(outgrown), 30)
    by_need = AFTER_STOP * statistics.median_low(map(_need_of, outgrown))
    amount = min(found.amount, resource.rounded_up(by_count), resource.rounded_up(by_need))
    return found._replace(amount=amount) if amount > asked else None


def _has_fitted(asked: int, sample: Sample) -> bool:
    is_known = sample.is_whole or not sample.was_raised
    return sample.state is State.SUCCEEDED and is_known and not has_outgrown(asked, sample)


def _need_of(sample: Sample) -> float:
    return sample.requested if sample.quality is Quality.FITTED else max(sample.used, sample.limit)


def _lowered(
    resource: Sized, band: Band, samples: Sequence[Sample], found: Recommendation, asked: int
) -> Recommendation:
    if found.amount >= asked:
        return found._replace(amount=asked)
    latest = samples[-LATEST:]
    if sum(sample.has_ended_badly for sample in latest) > MOST_BAD * len(latest):
        return found._replace(amount=asked, basis=Basis.BAD_ENDINGS)
    for stop in band.open_stops():
        if stop.was_lowered:
            found = with_room_for(stop.limit, resource, found)
    return above_lost_bets(resource, band, found._replace(amount=min(found.amount, asked)), asked)


def lowest_step(resource: Sized, samples: Sequence[Sample], asked: int) -> int:
    """How far a request may be cut now. A peak does not show what a program makes of a smaller slot."""
    proven = [min(sample.requested or asked, asked) for sample in samples if sample.is_whole]
    return resource.rounded_up((LATER_STEP if len(proven) > 1 else FIRST_STEP) * min(proven, default=asked))
