"""The job filled its scratch folder."""

from __future__ import annotations

from ..jobs.holds import Stop
from .reasons import with_reason

_FIX = "Raise request_disk, or have the job delete the files that it is done with."


def explain(stop: Stop) -> tuple[str, str]:
    if stop.is_certain:
        return "for using more disk than was requested", _FIX
    return with_reason("for disk", stop), _FIX
