"""What one run says of its kind's need of one resource."""

from __future__ import annotations

from typing import NamedTuple

from ..jobs.outcome import State
from ..resources.memory import MEMORY
from ..resources.usage import Quality, Sized
from .run import Run


class Sample(NamedTuple):
    """Amounts are in the resource's unit, and 0 stands for what is not known."""

    submitted: float | None  # 0 if the submitter left it to HTCondor
    requested: float
    used: float
    quality: Quality
    limit: float  # at which the run was stopped
    was_stopped: bool  # for this resource, in this run or an earlier one
    queued_at: float
    ended_at: float
    seconds: float
    input_size: float | None
    state: State
    lost_bet: float  # the request to which autosize had lowered a run that ended badly

    @property
    def is_whole(self) -> bool:
        """Whether the job succeeded, with a figure for all of its run."""
        return self.quality <= Quality.SAMPLED

    @property
    def has_ended_badly(self) -> bool:
        return self.state is State.FAILED or self.quality is Quality.STOPPED or self.lost_bet > 0

    @property
    def was_lowered(self) -> bool:
        return 0 < self.requested < (self.submitted or 0)

    @property
    def was_raised(self) -> bool:
        return self.submitted is not None and self.requested > self.submitted


def sample_of(run: Run, resource: Sized) -> Sample | None:
    """None for a job that has not run."""
    usage, phases = run.usage(resource), run.phases
    if not phases.start and not usage.used and not usage.limit:
        return None
    return Sample(
        usage.submitted,
        usage.requested or 0,
        usage.used or 0,
        usage.quality,
        usage.limit or 0,
        run.outcome.was_ever_stopped_for(resource.cause),
        phases.submitted or phases.start or 0,
        phases.end or phases.start or 0,
        phases.running or 0,
        run.input_size,
        run.outcome.state,
        (run.lost_bet or 0) if resource is MEMORY else 0,
    )
