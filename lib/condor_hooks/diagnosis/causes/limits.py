"""The job used more memory, disk or cores than its slot has."""

from __future__ import annotations

import math

from ...jobs.holds import Cause, Stop, memory_limit_in
from ..finding import Edit, Finding
from ..job import Job
from .reasons import Told, with_reason


def of_memory(stop: Stop) -> Told | None:
    if stop.cause is not Cause.MEMORY:
        return None
    if limit := memory_limit_in(stop.reason):
        clause = f"for going over the memory limit of {limit:.0f} MB"
    else:
        clause = "for using more memory than was requested" if stop.is_certain else with_reason("for memory", stop)
    return Told(clause, "Raise request_memory.")


def of_disk(stop: Stop) -> Told | None:
    if stop.cause is not Cause.DISK:
        return None
    clause = "for using more disk than was requested" if stop.is_certain else with_reason("for disk", stop)
    return Told(clause, "Raise request_disk, or have the job delete the files that it is done with.")


def of_cpus(stop: Stop) -> Told | None:
    if stop.cause is not Cause.CPUS:
        return None
    return Told("for using more cores than were requested", "Raise request_cpus, or limit the program's threads.")


def look_at_cpus(finding: Finding, jobs: list[Job]) -> None:
    used = math.ceil(max(job.ad["CPUsUsage"] or 0 for job in jobs))
    if used > max(job.run.cpus.requested or 1 for job in jobs):
        finding.evidence.append(f"Up to {used} cores were seen in use.")
        finding.lines = [f"request_cpus = {used}"]
        if jobs[0].can_be_released:
            finding.edits, finding.releases = [Edit("RequestCpus", str(used))], True
