"""The job ran out of memory."""

from __future__ import annotations

from ..jobs.holds import Stop, memory_limit_in
from .reasons import with_reason

_FIX = "Raise request_memory."


def explain(stop: Stop) -> tuple[str, str]:
    if limit := memory_limit_in(stop.reason):
        return f"for going over the memory limit of {limit:,.0f} MB", _FIX
    if stop.is_certain:
        return "for using more memory than was requested", _FIX
    return with_reason("for memory", stop), _FIX
