"""The job kept more cores busy than its slot has."""

from __future__ import annotations

from ..jobs.holds import Stop


def explain(_stop: Stop) -> tuple[str, str]:
    return "for using more cores than were requested", "Raise request_cpus, or limit the program's threads."
