"""The meter that a job has brought along (carrying/). It is the job's top process, as the wrapper would be."""

from __future__ import annotations

import os

from ..system import procfs
from .context import Job
from .supervisor import Child, Launch
from .wrapper import supervise
from .wrapper.parent_meter import ParentMeter
from .wrapper.placement import wait_until_placed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def main(command: list[str]) -> NoReturn:
    launch = Launch.from_command_line(command)
    try:
        job = Job(launch.environment)
        parent = procfs.stat(os.getppid())
        is_on_the_machine = parent is not None and parent.command == procfs.STARTER  # and not in a container
        if not job.chirp_config or (is_on_the_machine and not wait_until_placed(job)):
            launch.become()
        meter = ParentMeter(job, command[0], "carried", publishes=True, is_whole_job=True)
        meter.knows_pids = is_on_the_machine
        child = Child(launch)
    except BaseException:
        launch.become()
    child.end_alike(supervise(child, meter))
