"""Jobs in real Apptainer."""

import pytest

from harness.pool import all_routes, container_image, processes

JOB = """#!/usr/bin/python3 -IS
import os, sys, time
x = b"x" * (300 << 20)
print("inside", os.environ["APPTAINER_CONTAINER"], flush=True)
while not os.path.exists("go"):
    time.sleep(0.1)
"""


@pytest.mark.parametrize("groups", ["true", "false"])
@pytest.mark.parametrize("route", all_routes())
def test_the_job_is_measured_and_not_the_starters_trial(pool, route, groups):
    image, config = container_image()
    pool.set_up("job-pid", route=route, config=f"{config}\nUSE_PROCESS_GROUPS = {groups}")
    job = pool.submit(JOB, container_image=image, transfer_container=False)
    live = job.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    assert "pptainer" in processes()[live["ChirpJobPid"]]
    open(
        f"/proc/{max(pid for pid, line in processes().items() if line.startswith('/usr/bin/python3 -IS /'))}/cwd/go",
        "w",
    ).close()
    ad = job.finished()
    assert (ad["ExitCode"], job.printed["inside"], ad["ChirpContainerRuntime"]) == (0, image, "apptainer")
    assert 300 * 1024 < ad["ChirpPeakRssKb"] < 345 * 1024
