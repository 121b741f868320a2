"""What became of autosize's bet that a job's first run would fit in less than its submitter asked for."""

from __future__ import annotations

from .ad import Ad, Attributes
from .holds import Cause
from .outcome import Outcome, State

# The schedd sets JobLastStartDate when a job starts for the second time, and not when it only reconnects.
ATTRIBUTES = Attributes(numbers=("AutoSizeBet",), times=("JobLastStartDate",))


def bet_of_last_run(ad: Ad) -> float | None:
    """Its request in MB, if that run was the lowered one."""
    is_first_run = ad["JobCurrentStartDate"] and not ad["JobLastStartDate"]
    return ad["AutoSizeBet"] if is_first_run else None


def lost_bet(ad: Ad, outcome: Outcome, exact_peak_mb: float | None) -> float | None:
    """The lowered request, if the run that had it ended badly."""
    bet: float | None = ad["AutoSizeBet"]
    if not bet or bet < 0 or not ad["JobCurrentStartDate"]:
        return None
    is_queued = outcome.state in (State.WAITING, State.HELD)
    if bet_of_last_run(ad) and not is_queued and not outcome.was_removed_while_held:
        return None
    hold = outcome.why.cause if outcome.why and outcome.state is State.HELD else outcome.earlier_hold
    if hold not in (None, Cause.PERSON):
        return bet
    # Some workers evict a job that is over its memory. Only a later run's peak can tell that from a preemption.
    was_evicted = (ad["NumJobStarts"] or 0) > (0 if is_queued else 1)
    has_fitted = exact_peak_mb is not None and exact_peak_mb < bet
    return bet if was_evicted and not has_fitted else None
