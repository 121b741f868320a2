"""What a submit file should request, and the steps that queued.py shares. docs/report.md explains it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from ..resources.usage import NEAR_LIMIT, Quality, Sized
from .input_size import curve_through
from .past import Band, Past
from .sample import Sample

AFTER_STOP = 2  # times the limit at which a job was stopped
# What a figure that may have missed a spike is multiplied by.
UNSEEN = {Quality.FLAGGED: 1.2, Quality.SAMPLED: 1.5}
# Such figures justify a trial only if this many runs each had time to be seen, and it halves the request.
TRIAL_RUNS, TRIAL_SECONDS, TRIAL_SHARE = 8, 60, 0.5
SPREAD_MARGIN, LARGEST_MARGIN, LEAST_MARGIN_BY_SIZE = 4.0, 0.5, 0.03
LATELY = 50  # runs, over which a rise of the peaks is measured


class Confidence(Enum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Basis(Enum):
    """What a recommendation rests on."""

    PEAKS = "peaks"
    INPUT_SIZE = "input size"
    SAMPLES = "samples"
    STOPS = "stops"
    LOWER_BOUNDS = "lower bounds"
    LOST_BET = "lost bet"
    BAD_ENDINGS = "bad endings"


class Recommendation(NamedTuple):
    amount: int
    confidence: Confidence
    basis: Basis
    figure: float  # the largest peak, or the highest limit at which a job was stopped or lost a bet
    runs: int  # that the basis counts


class Needs(NamedTuple):
    each: list[float]  # what each run shows that this job may need, the smallest first
    median: float  # this and the rest are of the runs that succeeded
    growth: float
    runs: int
    seconds: float
    basis: Basis


def recommend(
    resource: Sized, past: Past, submitted: float | None, input_size: float | None = None
) -> Recommendation | None:
    """A request that fits every job. None if no job like this one has left a figure."""
    band = past.band_for(submitted)
    samples = list(band.samples.values()) if band else []
    if band is None or not has_figures(samples):
        return None

    asked = math.ceil(submitted or 0)
    is_measured = _confidence(samples) is not Confidence.LOW
    found = from_peaks(resource, samples, asked, input_size, is_measured)
    must_rise = _needs_more_than(asked, resource, samples)
    if band.largest_forgotten > found.figure:
        found = with_room_for(band.largest_forgotten, resource, found)._replace(figure=band.largest_forgotten)
        must_rise = True
    if stops := band.open_stops():
        return after_stops(resource, stops, found, asked)
    if found.amount > asked and not must_rise:
        return found._replace(amount=asked) if asked else None
    return above_lost_bets(resource, band, found, asked)


def has_figures(samples: Sequence[Sample]) -> bool:
    return any(sample.used or sample.quality >= Quality.FITTED for sample in samples)


def above_lost_bets(resource: Sized, band: Band, found: Recommendation, asked: int) -> Recommendation:
    """A program may size itself by its slot, as Java does, and then fails in one that its peak would fit."""
    least = min(resource.rounded_up(AFTER_STOP * band.lost_bet), asked)
    if found.amount >= least:
        return found
    return found._replace(amount=least, basis=Basis.LOST_BET, figure=band.lost_bet)


def next_try(resource: Sized, limit: float, used: float) -> int:
    """For a job that was stopped at this limit."""
    return max(resource.rounded_up(AFTER_STOP * limit), resource.request_for(used))


def with_room_for(need: float, resource: Sized, found: Recommendation) -> Recommendation:
    return found._replace(amount=max(found.amount, resource.request_for(need)))


def from_peaks(
    resource: Sized,
    samples: Sequence[Sample],
    asked: int,
    input_size: float | None,
    is_measured: bool,
    margin_of: Callable[[float, Needs], float] = lambda usual, _: usual,
) -> Recommendation:
    whole = [sample for sample in samples if sample.is_whole]
    confidence = _confidence(samples)
    largest = max((sample.used for sample in samples), default=0)
    # A job that fitted after a stop, with no figure to show by how much, may need all that it then had.
    least = max((math.ceil(sample.requested) for sample in samples if sample.quality is Quality.FITTED), default=0)

    has_precedent = any(sample.submitted is None or sample.submitted >= asked for sample in whole)
    if has_precedent and (is_measured or _is_enough_for_a_trial(whole, samples)):
        needs = _needs(samples, whole, input_size)
        amount = max(_amount(resource, needs, margin_of(_margin(resource, needs), needs), asked), least)
        if is_measured:
            return Recommendation(amount, confidence, needs.basis, largest, len(whole))
        if amount <= TRIAL_SHARE * asked:
            return Recommendation(amount, confidence, Basis.SAMPLES, largest, len(whole))
    amount = max(resource.request_for(largest), least, asked)
    return Recommendation(amount, Confidence.LOW, Basis.LOWER_BOUNDS, largest, len(samples))


def _confidence(samples: Sequence[Sample]) -> Confidence:
    exact, runs = sum(sample.quality is Quality.EXACT for sample in samples), len(samples)
    if exact and exact >= 0.8 * runs:
        return Confidence.HIGH
    return Confidence.MEDIUM if exact and exact >= 0.5 * runs else Confidence.LOW


def _is_enough_for_a_trial(whole: Sequence[Sample], samples: Sequence[Sample]) -> bool:
    long_runs = sum(sample.seconds >= TRIAL_SECONDS for sample in whole)
    return long_runs >= max(TRIAL_RUNS, len(samples) / 2)


def _needs(samples: Sequence[Sample], whole: Sequence[Sample], input_size: float | None) -> Needs:
    curve = None
    if input_size is not None:
        curve = curve_through([(sample.input_size, sample.used) for sample in whole if sample.input_size is not None])
    usual = curve(input_size) if curve and input_size is not None else 0

    def need(sample: Sample) -> float:
        seen = sample.used * UNSEEN.get(sample.quality, 1)
        return seen * usual / curve(sample.input_size) if curve and sample.input_size is not None else seen

    of_whole = [need(sample) for sample in whole]
    return Needs(
        sorted(need(sample) for sample in samples if sample.used),
        statistics.median_low(of_whole),
        _growth(of_whole),
        len(whole),
        sum(sample.seconds for sample in whole) / len(whole),
        Basis.INPUT_SIZE if curve else Basis.PEAKS,
    )


def _growth(needs: Sequence[float]) -> float:
    """The share by which both the usual and the largest need have lately risen. It may go on so."""
    count = min(len(needs) // 2, LATELY)
    if count < 3:
        return 0
    latest, before = needs[-count:], needs[-2 * count : -count]
    return min(statistics.median(latest) / statistics.median(before), max(latest) / max(needs[:-count])) - 1


def _margin(resource: Sized, needs: Needs) -> float:
    """The room for the next job to pass the largest need. It grows with the spread, and shrinks with the runs."""
    spread = 1 - needs.median / needs.each[-1]
    least = resource.margin if needs.basis is Basis.PEAKS else LEAST_MARGIN_BY_SIZE
    return min(max(SPREAD_MARGIN * spread / math.sqrt(needs.runs), least), LARGEST_MARGIN)


def _amount(resource: Sized, needs: Needs, margin: float, asked: int) -> int:
    largest = needs.each[-1]
    amount = resource.request_for(largest, max(margin, min(needs.growth, LARGEST_MARGIN)))
    # The spread is no reason to raise a request that has room for every peak.
    return min(amount, max(resource.request_for(largest), asked)) if asked else amount


def after_stops(resource: Sized, stops: Sequence[Sample], by_peaks: Recommendation, asked: int) -> Recommendation:
    """The need is not known, so nothing is lowered."""
    # A job that autosize had lowered may well fit in what its submitter asked for.
    tries = [next_try(resource, stop.limit, stop.used) for stop in stops if not stop.was_lowered or stop.used > asked]
    amount = max(*tries, asked, by_peaks.amount if tries else 0)
    confidence = Confidence.LOW if by_peaks.confidence is Confidence.LOW else Confidence.MEDIUM
    return Recommendation(amount, confidence, Basis.STOPS, max(stop.limit for stop in stops), len(stops))


def _needs_more_than(asked: int, resource: Sized, samples: Sequence[Sample]) -> bool:
    if any(has_outgrown(asked, sample) for sample in samples):
        return True
    # A job that asked for more says nothing against the request of one that asks for less.
    return any((sample.submitted or 0) <= asked < resource.with_room(sample.used) for sample in samples)


def has_outgrown(asked: int, sample: Sample) -> bool:
    if sample.quality is Quality.FITTED:
        return sample.requested > asked
    # Where the submitter asked for nothing, every request is HTCondor's own and shows no need.
    needed_more = sample.was_stopped or (sample.was_raised and asked > 0)
    return needed_more and max(sample.used, sample.limit) >= NEAR_LIMIT * asked
