"""The job used more memory, disk or cores than its slot has."""

from __future__ import annotations

from ...jobs.holds import Cause, Stop, memory_limit_in
from .reasons import with_reason


def of_memory(stop: Stop) -> tuple[str, str] | None:
    if stop.cause is not Cause.MEMORY:
        return None
    if limit := memory_limit_in(stop.reason):
        clause = f"for going over the memory limit of {limit:.0f} MB"
    else:
        clause = "for using more memory than was requested" if stop.is_certain else with_reason("for memory", stop)
    return clause, "Raise request_memory."


def of_disk(stop: Stop) -> tuple[str, str] | None:
    if stop.cause is not Cause.DISK:
        return None
    clause = "for using more disk than was requested" if stop.is_certain else with_reason("for disk", stop)
    return clause, "Raise request_disk, or have the job delete the files that it is done with."


def of_cpus(stop: Stop) -> tuple[str, str] | None:
    if stop.cause is not Cause.CPUS:
        return None
    return "for using more cores than were requested", "Raise request_cpus, or limit the program's threads."
