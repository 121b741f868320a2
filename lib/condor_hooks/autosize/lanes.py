"""Autosize works in two lanes, each in its own thread, so that no amount of resizing can delay a rescue."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..htcondor import codes
from ..htcondor.site import Site
from ..jobs.outcome import State
from .job import Job
from .settings import MAY_LOWER

_HELD = b" JobStatus %d\n" % codes.HELD


class Lane(NamedTuple):
    name: str
    constraint: str  # for the jobs that it asks the schedd about
    takes: Callable[[Job], bool]  # those of them that it decides for
    reads_history: bool
    wakes_on: tuple[bytes, ...] = ()  # as the queue's log has them
    usual_lag: int = 0  # in seconds. Beyond this it has fallen behind

    def mark(self, site: Site) -> Path:
        """The site's daemon touches this file whenever the lane has nothing left to do."""
        return Path(site.get("LOCK", "SCHEDD"), f"condor-hooks-autosize.{self.name}")

    def lag(self, site: Site) -> float:
        """The seconds since then. OSError if the daemon has never started."""
        return max(time.time() - self.mark(site).lstat().st_mtime, 0)


def _may_need_a_rescue(job: Job) -> bool:
    return job.outcome.state is State.HELD and job.has_run and job.number("HoldReasonCode") != codes.BY_HAND


# Such holds come no faster than jobs run, however many jobs are queued.
_HELD_IN_A_RUN = f"JobStatus == {codes.HELD} && JobCurrentStartDate > 0 && HoldReasonCode =!= {codes.BY_HAND}"
RESCUES = Lane("rescues", _HELD_IN_A_RUN, _may_need_a_rescue, False, (_HELD,), 60)
RESIZING = Lane("resizing", "true", lambda job: not _may_need_a_rescue(job), True, (_HELD, MAY_LOWER.encode()), 600)
LANES = (RESCUES, RESIZING)
BOTH_AT_ONCE = Lane("both", "true", lambda job: True, True)  # for a command that makes one pass
