"""The job's container did not start."""

from __future__ import annotations

from ..jobs.holds import Stop
from .reasons import with_reason


def explain(stop: Stop) -> tuple[str, str]:
    fix = "Check the image's name, that the machines can read or pull it, and that the executable is in it."
    return with_reason("because the container did not start", stop), fix
