"""The commands that give held jobs more, and release them."""

from __future__ import annotations

from ...resources.memory import MEMORY
from ...resources.usage import Sized
from ...sizing.recommend import next_try
from ..details import held_for
from ..groups import Group
from ..jobs import job_id

MOST_RELEASED = 100


def commands_to_release(group: Group, resource: Sized, suggested: int) -> list[str]:
    jobs = held_for(group, resource.cause, MOST_RELEASED)
    commands = []
    for job in jobs:  # one at a time, as condor_qedit takes one job before its attribute
        limit, used = (job.starved_at_mb, job.need_mb) if resource is MEMORY else (job.disk_stopped_at_kb, job.disk_kb)
        amount = max(next_try(resource, limit or 0, used or 0), suggested)
        commands.append(f"condor_qedit {job_id(job)} {resource.attribute} {amount}")
    return [*commands, f"condor_release {' '.join(map(job_id, jobs))}"] if jobs else []
