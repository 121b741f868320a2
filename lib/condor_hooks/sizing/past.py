"""What is remembered of a kind of job, for one resource."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from ..jobs.outcome import State
from ..resources.usage import Quality
from .sample import Sample

REMEMBERED = 500  # runs of a band
ALIKE_WITHIN = 2  # jobs are alike if their submitter's requests are within this factor


@dataclass(eq=False)
class Band:
    """The runs of a kind whose submitter asked for about the same. One who asks differently knows that jobs differ."""

    samples: dict[Hashable, Sample] = field(default_factory=dict)  # by job, the latest last
    largest_forgotten: float = 0.0
    stale_before: float = 0.0  # autosize does not go by the runs that ended earlier
    lost_bet: float = 0.0  # the largest request with which a job failed, though its peak as submitted fits in it

    def add(self, job: Hashable, sample: Sample) -> None:
        """A job's new run takes the place of its last."""
        earlier = self.samples.get(job)
        if earlier and earlier.ended_at > sample.ended_at and earlier.state is State.SUCCEEDED:
            return  # that is a look at the queue from before the job finished
        self.samples.pop(job, None)
        if earlier and earlier.used > sample.used:
            sample = sample._replace(used=earlier.used)
        self.samples[job] = sample
        if sample.state is State.SUCCEEDED and sample.used <= sample.lost_bet:
            self.lost_bet = max(self.lost_bet, sample.lost_bet)
        if len(self.samples) > REMEMBERED:
            oldest = self.samples.pop(next(iter(self.samples)))
            self.largest_forgotten = max(self.largest_forgotten, oldest.used)

    def fresh_samples(self) -> list[Sample]:
        return [sample for sample in self.samples.values() if sample.ended_at >= self.stale_before]

    def open_stops(self) -> list[Sample]:
        """A stop counts until a later job finishes above its limit, and so shows what such jobs need."""
        stops, largest_later = [], 0.0
        for sample in reversed(self.samples.values()):
            if sample.quality is Quality.STOPPED and sample.limit >= largest_later:
                stops.append(sample)
            elif sample.is_whole:
                largest_later = max(largest_later, sample.used)
            elif sample.quality is Quality.FITTED:
                largest_later = max(largest_later, sample.requested)
        return stops


@dataclass
class Span:
    """The requests that belong to a band."""

    low: float
    high: float
    band: Band

    def admits(self, submitted: float) -> bool:
        return max(self.high, submitted) <= ALIKE_WITHIN * min(self.low, submitted)


@dataclass
class Past:
    spans: list[Span] = field(default_factory=list)

    @property
    def bands(self) -> list[Band]:
        return list(dict.fromkeys(span.band for span in self.spans))

    def band_for(self, submitted: float | None) -> Band | None:
        """A job whose request is not known, as in an event log, goes with the latest band."""
        span = self._span_for(submitted)
        return span.band if span else None

    def learn(self, job: Hashable, sample: Sample) -> Band:
        """Runs are learned in the order in which they ended."""
        span = self._span_for(sample.submitted)
        if span is None:
            asked = sample.requested if sample.submitted is None else sample.submitted
            span = Span(asked, asked, self._band_that_ran_out_before(sample) or Band())
            self.spans.append(span)
        elif sample.submitted is not None:
            span.low, span.high = min(span.low, sample.submitted), max(span.high, sample.submitted)
        span.band.add(job, sample)
        return span.band

    def _span_for(self, submitted: float | None) -> Span | None:
        if submitted is None:
            return self.spans[-1] if self.spans else None
        for span in self.spans:
            if span.low <= submitted <= span.high:
                return span
        return next((span for span in self.spans if span.admits(submitted)), None)

    def _band_that_ran_out_before(self, sample: Sample) -> Band | None:
        """A submitter who asks for much more after a stop is running the same jobs again."""
        for span in reversed(self.spans):
            stops = span.band.open_stops() if span.high < (sample.submitted or 0) else []
            if any(stop.ended_at <= sample.queued_at for stop in stops):
                return span.band
        return None
