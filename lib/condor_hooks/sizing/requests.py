"""What a person should request for a kind of job. docs/report.md states the rule."""

from __future__ import annotations

import math
from typing import NamedTuple

HEADROOM = 1.1
METER_MB = 8  # the wrapper's memory counts against the job
STEP_MB = 128  # HTCondor rounds requests up to this
AFTER_STOP = 2  # times the limit at which a job was stopped
HIGH, MEDIUM, LOW = "high", "medium", "low"


class Suggestion(NamedTuple):
    request_mb: int | None
    confidence: str | None


def rounded_up(mb: float, step: int = STEP_MB) -> int:
    return math.ceil(mb / step) * step


def request_for(need_kb: float) -> int:
    return rounded_up(need_kb / 1024 * HEADROOM + METER_MB)


def suggest_memory(
    ran: int, exact: int, need_kb: float | None, starved_at_mb: float | None, request_mb: float | None
) -> Suggestion:
    """`need_kb` is the largest of any run, lower bounds included. Only exact peaks give the confidence to lower."""
    if not need_kb and not starved_at_mb:
        return Suggestion(None, None)
    wanted = max(request_for(need_kb or 0), rounded_up(AFTER_STOP * (starved_at_mb or 0)))
    if exact >= 0.8 * ran and not starved_at_mb:
        return Suggestion(wanted, HIGH)
    if exact >= 0.5 * ran and not starved_at_mb:
        return Suggestion(wanted, MEDIUM)
    return Suggestion(max(wanted, math.ceil(request_mb or 0)), MEDIUM if exact >= 0.5 * ran else LOW)


def suggest_disk_kb(
    peak_kb: float | None, stopped_at_kb: float | None, request_kb: float | None, is_sure: bool
) -> int | None:
    """Disk is sampled, so it gets more headroom than memory."""
    if not peak_kb and not stopped_at_kb:
        return None
    wanted = rounded_up(max((peak_kb or 0) * 1.25, AFTER_STOP * (stopped_at_kb or 0)), 16 * 1024)
    return wanted if is_sure and not stopped_at_kb else max(wanted, math.ceil(request_kb or 0))
