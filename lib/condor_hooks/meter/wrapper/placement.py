"""Some starters move a job's first process into its cgroups as it runs. What it forks earlier stays outside."""

from __future__ import annotations

import os

from ...chirp import Chirp, ChirpError
from ...htcondor.hazards import cgroup_may_come_late
from ...usage.sources.locate import shares_a_cgroup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..context import Job

_LONGEST_WAIT = 3.0


def wait_until_placed(job: Job) -> bool:
    """Whether a child of this process will have the cgroups, and so the limits, that are meant for the job."""
    version = job.htcondor_version
    if (version and not cgroup_may_come_late(version)) or not shares_a_cgroup(os.getpid(), os.getppid()):
        return True
    # The move is still to come, or this starter makes none. It has one thread, so any answer means that it is done.
    try:
        with Chirp(job.chirp_config or "", _LONGEST_WAIT) as starter:
            starter.set_attributes({}, immediate=False)
    except ChirpError as error:
        job.log.warn(f"the starter may yet move the job into a cgroup, so it runs without a meter: {error}")
        return False
    return True
