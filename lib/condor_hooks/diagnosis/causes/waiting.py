"""A policy gave up a job that had been idle or held for too long."""

from __future__ import annotations

from ...htcondor import codes
from ...jobs.holds import Stop
from .reasons import Told


def explain(stop: Stop) -> Told | None:
    if stop.waited_as == codes.IDLE:
        return Told(
            "for waiting too long to start", "Submit again, and ask `condor-hooks why` while the jobs are idle."
        )
    if stop.waited_as == codes.HELD:
        return Told("for staying held too long", "Mend the cause of the hold, and submit again.")
    return None
