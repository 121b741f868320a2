"""What a job should request: the one answer behind the report, autosize and the replay. docs/report.md explains it."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from ..resources.usage import NEAR_LIMIT, Quality, Sized
from .input_size import curve_through
from .past import Past
from .sample import Sample

AFTER_STOP = 2  # times the limit at which a job was stopped
# What a figure that may have missed a spike is multiplied by.
UNSEEN = {Quality.FLAGGED: 1.2, Quality.SAMPLED: 1.5}
# Such figures justify a trial only if this many runs each had time to be seen, and it halves the request.
TRIAL_RUNS, TRIAL_SECONDS, TRIAL_SHARE = 8, 60, 0.5
SPREAD_MARGIN, LARGEST_MARGIN, LEAST_MARGIN_BY_SIZE = 4.0, 0.5, 0.03
LATELY = 50  # runs, over which a rise of the peaks is measured

# For jobs that will be rescued.
FIRST_MARGINS = (0.5, 0.3)  # after one peak, and after two
COSTLY_MB_SECONDS = 20 * 1024 * 3600  # once a kind has taken more than this, its margin shrinks
RARE = 0.03  # and this share of its jobs may be left to a retry
WORTH_RETRIES = 0.75  # if the rest then need less than this share of the request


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


class Recommendation(NamedTuple):
    amount: int
    confidence: Confidence
    basis: Basis
    figure: float  # the largest peak, or the highest limit at which a job was stopped
    runs: int  # that the basis counts


class _Needs(NamedTuple):
    each: list[float]  # what each run shows that this job may need, the smallest first
    median: float  # this and the rest are of the runs that succeeded
    growth: float
    runs: int
    seconds: float
    basis: Basis


def recommend(
    resource: Sized,
    past: Past,
    submitted: float | None,
    input_size: float | None = None,
    *,
    will_be_rescued: bool = False,
) -> Recommendation | None:
    """None if no job like this one has left a figure.

    A request in a submit file must fit every job. One that `will_be_rescued` need not: it may rest on the first
    peaks, cut closer where a kind is costly, and leave a rare large job to a retry. Nor is it raised as a precaution.
    """
    band = past.band_for(submitted)
    if band is None:
        return None
    since = band.stale_before if will_be_rescued else 0
    samples, stops = [sample for sample in band.samples.values() if sample.ended_at >= since], band.open_stops()
    if not stops and not any(sample.used or sample.quality is Quality.FITTED for sample in samples):
        return None

    asked = math.ceil(submitted or 0)
    found = _from_peaks(resource, samples, asked, input_size, will_be_rescued)
    must_rise = _needs_more_than(asked, resource, samples, will_be_rescued) if found.amount > asked else False
    if not will_be_rescued and band.largest_forgotten > found.figure:
        found = _with_room_for(band.largest_forgotten, resource, found)._replace(figure=band.largest_forgotten)
        must_rise = True
    are_stops_rare = will_be_rescued and len(stops) <= RARE * len(samples)
    if stops and not are_stops_rare:
        return _after_stops(resource, stops, found, asked)
    for stop in stops:
        if stop.was_lowered and stop.limit > found.figure:  # no job has needed that much before
            found = _with_room_for(stop.limit, resource, found)
    if found.amount > asked and not must_rise:
        return found._replace(amount=asked) if asked else None
    return found


def next_try(resource: Sized, limit: float, used: float) -> int:
    """For a job that was stopped at this limit."""
    return max(resource.rounded_up(AFTER_STOP * limit), resource.request_for(used))


def _with_room_for(need: float, resource: Sized, found: Recommendation) -> Recommendation:
    return found._replace(amount=max(found.amount, resource.request_for(need)))


def _from_peaks(
    resource: Sized, samples: Sequence[Sample], asked: int, input_size: float | None, will_be_rescued: bool
) -> Recommendation:
    whole = [sample for sample in samples if sample.is_whole]
    confidence = _confidence(sum(sample.quality is Quality.EXACT for sample in whole), len(samples))
    largest = max((sample.used for sample in samples), default=0)
    # A job that fitted after a stop, with no figure to show by how much, may need all that it then had.
    least = max((math.ceil(sample.requested) for sample in samples if sample.quality is Quality.FITTED), default=0)

    metered = sum(sample.quality is not Quality.SAMPLED for sample in whole)
    is_measured = metered >= len(whole) / 2 if will_be_rescued else confidence is not Confidence.LOW
    has_precedent = any(sample.submitted is None or sample.submitted >= asked for sample in whole)
    if has_precedent and (is_measured or _is_enough_for_a_trial(whole, samples)):
        needs = _needs(samples, whole, input_size)
        amount = max(_amount(resource, needs, asked, will_be_rescued), least)
        if is_measured:
            return Recommendation(amount, confidence, needs.basis, largest, len(whole))
        if amount <= TRIAL_SHARE * asked:
            return Recommendation(amount, confidence, Basis.SAMPLES, largest, len(whole))
    amount = max(resource.request_for(largest), least, asked)
    return Recommendation(amount, Confidence.LOW, Basis.LOWER_BOUNDS, largest, len(samples))


def _confidence(exact: int, runs: int) -> Confidence:
    if exact and exact >= 0.8 * runs:
        return Confidence.HIGH
    return Confidence.MEDIUM if exact and exact >= 0.5 * runs else Confidence.LOW


def _is_enough_for_a_trial(whole: Sequence[Sample], samples: Sequence[Sample]) -> bool:
    long_runs = sum(sample.seconds >= TRIAL_SECONDS for sample in whole)
    return long_runs >= max(TRIAL_RUNS, len(samples) / 2)


def _needs(samples: Sequence[Sample], whole: Sequence[Sample], input_size: float | None) -> _Needs:
    curve = None
    if input_size is not None:
        curve = curve_through([(sample.input_size, sample.used) for sample in whole if sample.input_size is not None])
    usual = curve(input_size) if curve and input_size is not None else 0

    def need(sample: Sample) -> float:
        seen = sample.used * UNSEEN.get(sample.quality, 1)
        return seen * usual / curve(sample.input_size) if curve and sample.input_size is not None else seen

    of_whole = [need(sample) for sample in whole]
    return _Needs(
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


def _amount(resource: Sized, needs: _Needs, asked: int, will_be_rescued: bool) -> int:
    """The largest need, and a margin for the next job to pass it. That grows with the spread, and shrinks with runs."""
    largest = needs.each[-1]
    spread = 1 - needs.median / largest
    least = resource.margin if needs.basis is Basis.PEAKS else LEAST_MARGIN_BY_SIZE
    margin = min(max(SPREAD_MARGIN * spread / math.sqrt(needs.runs), least), LARGEST_MARGIN)
    if will_be_rescued and needs.runs <= len(FIRST_MARGINS):
        margin = max(margin, FIRST_MARGINS[needs.runs - 1])
    cost = largest * needs.seconds * needs.runs
    if will_be_rescued and cost > COSTLY_MB_SECONDS:
        margin *= math.sqrt(COSTLY_MB_SECONDS / cost)
        rare = int(RARE * len(needs.each))
        for_the_rest = resource.request_for(needs.each[-1 - rare], 0)
        if rare and for_the_rest < WORTH_RETRIES * largest:
            return for_the_rest
    amount = resource.request_for(largest, max(margin, min(needs.growth, LARGEST_MARGIN)))
    # The spread is no reason to raise a request that has room for every peak.
    return min(amount, max(resource.request_for(largest), asked)) if asked else amount


def _after_stops(resource: Sized, stops: Sequence[Sample], from_peaks: Recommendation, asked: int) -> Recommendation:
    """The need is not known, so nothing is lowered."""
    # A job that autosize had lowered may well fit in what its submitter asked for.
    tries = [next_try(resource, stop.limit, stop.used) for stop in stops if not stop.was_lowered or stop.used > asked]
    amount = max(*tries, asked, from_peaks.amount if tries else 0)
    confidence = Confidence.LOW if from_peaks.confidence is Confidence.LOW else Confidence.MEDIUM
    return Recommendation(amount, confidence, Basis.STOPS, max(stop.limit for stop in stops), len(stops))


def _needs_more_than(asked: int, resource: Sized, samples: Sequence[Sample], will_be_rescued: bool) -> bool:
    if any(_has_outgrown(asked, sample) for sample in samples):
        return True
    if will_be_rescued:  # jobs that have all been succeeding are left as they are
        return False
    # A job that asked for more says nothing against the request of one that asks for less.
    return any((sample.submitted or 0) <= asked < resource.request_for(sample.used) for sample in samples)


def _has_outgrown(asked: int, sample: Sample) -> bool:
    if sample.quality is Quality.FITTED:
        return sample.requested > asked
    # Where the submitter asked for nothing, every request is HTCondor's own and shows no need.
    needed_more = sample.was_stopped or (sample.was_raised and asked > 0)
    return needed_more and max(sample.used, sample.limit) >= NEAR_LIMIT * asked
