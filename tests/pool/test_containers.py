"""Jobs in real Apptainer."""

import json
import re

import psutil
import pytest
import yaml

from condor_hooks.meter.finder import find_job
from harness.container_shell import shell_in_container
from harness.pool import all_routes, container_image, processes, run, wait_for

JOB = """#!/usr/bin/python3 -IS
import os, sys, time
x = b"x" * (300 << 20)
print("inside", os.environ["APPTAINER_CONTAINER"], flush=True)
while not os.path.exists("go"):
    time.sleep(0.1)
"""


def running_jobs():
    return json.loads(run("condor-hooks", "ps", "--json").stdout)


@pytest.mark.parametrize("groups", ["true", "false"])
@pytest.mark.parametrize("route", all_routes())
def test_the_job_is_measured_and_not_the_starters_trial(pool, route, groups):
    image, config = container_image()
    pool.set_up("job-pid", route=route, config=f"{config}\nUSE_PROCESS_GROUPS = {groups}")
    job = pool.submit(JOB, container_image=image, transfer_container=False)
    live = job.wait_in_queue(lambda ad: ad["ChirpRssKb"], "live figures")
    assert "pptainer" in processes()[live["ChirpJobPid"]]
    wait_for(lambda: any(row.get("peak_rss_kb", 0) > 300 * 1024 for row in running_jobs()), "a sample at the peak", 1)
    open(
        f"/proc/{max(pid for pid, line in processes().items() if line.startswith('/usr/bin/python3 -IS /'))}/cwd/go",
        "w",
    ).close()
    ad = job.finished()
    assert (ad["ExitCode"], job.printed["inside"], ad["ChirpContainerRuntime"]) == (0, image, "apptainer")
    assert 300 * 1024 < ad["ChirpPeakRssKb"] < 345 * 1024


@pytest.mark.parametrize("streams", [False, True])
def test_a_hook_that_comes_late_finds_the_job_without_its_session_or_variables(pool, streams):
    image, config = container_image()
    pool.set_up(config=f"{config}\nUSE_PROCESS_GROUPS = false")
    job = pool.submit(JOB, container_image=image, transfer_container=False, stream_output=streams, stream_error=streams)
    wait_for(lambda: any(line.startswith("/usr/bin/python3 -IS /") for line in processes().values()), "the job")
    (parent,) = (pid for pid, line in processes().items() if line.startswith("Apptainer runtime parent"))
    assert find_job(psutil.Process(parent).ppid(), has_pre_command=False) == parent
    job.do("condor_rm")
    pool.drain_queue()


def test_the_probe_really_starts_an_image(pool):
    image, config = container_image()
    settings = {
        "APPTAINER_IMAGE": image,
        "APPTAINER_OPTIONS": "--bind /usr",
        "IMAGES": f"small={image} gone=/no/image.sif",
        "IMAGE_PYTHON_PACKAGES": "yaml, no_such",
        "IMAGE_COMMANDS": "make",
    }
    config += "".join(f"\nCONDOR_HOOKS_{name} = {value}" for name, value in settings.items())
    pool.set_up("software", config=config)
    names = ("apptainer", "small", "small_yaml", "small_make", "small_no_such", "gone", "gone_make")
    ad = pool.wait_for_slot(lambda ad: None not in [ad[f"has_{name}"] for name in names], "every check")
    assert [ad[f"has_{name}"] for name in names] == [True] * 4 + [False] * 3, ad["apptainer_error"]
    assert (ad["apptainer_version"], ad["small_yaml_version"]) == (
        re.search(r"\d+\.\d+\.\d+", run("apptainer", "--version").stdout)[0],
        yaml.__version__,
    )
    assert ("No module named" in ad["small_no_such_error"], "/no/image.sif" in ad["gone_error"]) == (True, True)
    has_singularity = ad["HasSingularity"]

    pool.set_up("software", config=f"{config}\nCONDOR_HOOKS_APPTAINER_OPTIONS =")  # it has no shell of its own
    ad = pool.wait_for_slot(lambda ad: ad["has_apptainer"] is False, "the failure")
    assert (bool(ad["apptainer_error"]), bool(ad["apptainer_version"]), ad["HasSingularity"]) == (
        True,
        True,
        has_singularity,
    )


def test_ssh_to_job_enters_the_container_as_without_the_suite(pool):
    stock, ours = (
        shell_in_container(pool, route, "SINGULARITY_USE_PID_NAMESPACES = false") for route in ("stock", "wrapper")
    )
    assert stock["is in the job's namespaces"]
    assert ours == stock
    assert "[container-shell]" in run("condor-hooks", "doctor", check=False).stdout
