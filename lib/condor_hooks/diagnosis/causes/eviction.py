"""The job lost its slot, and went back to the queue."""

from __future__ import annotations

from ...jobs.holds import Cause, Stop
from ..finding import SITE
from .reasons import Told, with_reason

_CHECKPOINT = "Give each job less work, or have it write checkpoints (checkpoint_exit_code)."
_TELL_ADMIN = "Show this to the admin."
_ASK_FOR_START_LOG = "If that goes on, ask the admin to look in the machine's StartLog."
_BY_CODE = {
    1000: Told("by the submit file's periodic_vacate", "Change that expression."),
    1001: Told("by the access point's SYSTEM_PERIODIC_VACATE", _CHECKPOINT),
    **dict.fromkeys((1004, 1022), Told("by condor_vacate_job, or by the schedd", _CHECKPOINT)),
    1008: Told(
        "because the access point lost contact with the machine", f"Less work will not help. {_TELL_ADMIN}", SITE
    ),
    1010: Told("by condor_vacate", _CHECKPOINT),
    1011: Told("by the machine's PREEMPT policy", _CHECKPOINT),
    1013: Told("because HTCondor on the machine was shut down", _CHECKPOINT),
    1014: Told("because the machine was drained", _CHECKPOINT),
    1018: Told("for a job that the machine ranks higher", _CHECKPOINT),
    1019: Told("for a user with a better priority", _CHECKPOINT),
}
_FAULTS = (1002, 1003, 1007, 1012)  # of the shadow, the starter or the startd


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.EVICTION:
        return None
    if known := _BY_CODE.get(stop.code or 0):
        return known
    if stop.is_a_refusal:
        return Told(with_reason("because the machine refused to start the job", stop), _ASK_FOR_START_LOG, SITE)
    if stop.code in _FAULTS:
        return Told(with_reason("after an error in HTCondor", stop), _TELL_ADMIN, SITE)
    if stop.reason:
        return Told(with_reason("with the reason", stop), _CHECKPOINT)
    return Told("for a reason that HTCondor did not record", "The job's log, or the machine's StartLog, may say more.")
