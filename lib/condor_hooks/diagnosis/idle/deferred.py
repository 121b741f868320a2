"""The job is to start at a set time, by deferral_time or a cron schedule."""

from __future__ import annotations

import time

from ...pool.ads import value_of
from ...text import clock_time, duration
from ..finding import IDLE, NOBODY, Finding
from .queue import Group

_LATEST = 1e11  # beyond this, a number is no date


def explain(group: Group) -> Finding | None:
    def number(name: str) -> float:
        value = value_of(name, group.ad)
        return value if isinstance(value, (int, float)) and abs(value) < _LATEST else 0

    start, now = number("DeferralTime"), time.time()
    # It is the clause in Requirements that keeps such a job from being matched.
    if not start or "deferraltime" not in group.ad.get("requirements", "").lower():
        return None
    if now + number("ScheddInterval") < start - number("DeferralPrepTime"):
        evidence = [f"That is in {duration(start - now)}."]
        return Finding(IDLE, "deferred", f"by design: deferred until {clock_time(start)}", evidence, whose=NOBODY)
    if now >= start + number("DeferralWindow"):
        fix = "Submit again with a later deferral_time, or with a wider deferral_window."
        return Finding(IDLE, "missed", f"because the time to start, {clock_time(start)}, was missed", fix=fix)
    return None
