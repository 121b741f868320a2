"""Why a job was held or removed, in plain words and with the fix. The report and `why` share these sentences."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..jobs.holds import Cause, Stop, without_slot

_LONGEST_REASON = 300
_FIXES = {
    Cause.TIME: "Give each job less work, or ask for more time.",
    Cause.EXEC: "Check the executable's path, and that it can run on the workers.",
    Cause.INPUT: "Put the file in place, or mend transfer_input_files, and release the jobs.",
    Cause.OUTPUT: "A job that fails early often writes no output, so look at its standard error.",
}


class Explanation(NamedTuple):
    """Jobs that were stopped in the same way get equal explanations."""

    cause: Cause
    clause: str  # completes "9 jobs are held …" and "9 jobs were removed …"
    fix: str  # whole sentences, or nothing


@lru_cache(maxsize=4096)
def explain(stop: Stop) -> Explanation:
    reason = without_slot(stop.reason)[:_LONGEST_REASON].rstrip(". ")
    clause = f"for {stop.cause.value}: {reason}" if reason else f"for {stop.cause.value}"
    return Explanation(stop.cause, clause, _FIXES.get(stop.cause, ""))
