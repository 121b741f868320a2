"""The job ran for too long."""

from __future__ import annotations

from ..jobs.holds import Stop, time_limit_in
from ..system.units import format_duration
from .reasons import with_reason

_SUBMIT_COMMANDS = {46: "allowed_job_duration", 47: "allowed_execute_duration"}


def explain(stop: Stop) -> tuple[str, str]:
    if command := _SUBMIT_COMMANDS.get(stop.code or 0):
        return f"for running longer than {command}", f"Raise {command}, or give each job less work."
    if limit := time_limit_in(stop.reason):
        clause = f"for running longer than the machine's time limit of {format_duration(limit)}"
        return clause, "Give each job less work, or have it write checkpoints."
    return with_reason("for run time", stop), "Give each job less work, or ask for more time."
