"""A rescue happens on any schedd, and whatever other jobs and users do."""

import os
import signal
import time
from pathlib import Path

import pytest

from condor_hooks.autosize.scope import Scope
from condor_hooks.pool.schedd import Refused
from harness.autosize import ALWAYS_OVER, GATED, LOWER, SMALL_NODE, autosize, autosize_daemons, held, hog, node_fixture
from harness.odd_ads import rescue_beside_odd_ads
from harness.pool import run, wait_for, write_executable

NODE = f"{SMALL_NODE}{ALWAYS_OVER}CLAIM_WORKLIFE = 0\nMACHINE_RESOURCE_INVENTORY_GPUs = /opt/find_gpus\n"
FIND_GPUS = """#!/bin/sh
echo 'DetectedGPUs = "GPU-aa"'
echo 'GPU_aa = [id = "GPU-aa"; Capability = 8.0]'
"""


@pytest.fixture(scope="module", autouse=True)
def _a_gpu(pool):
    write_executable("/opt/find_gpus", FIND_GPUS)


_node = node_fixture(NODE)


@pytest.fixture(autouse=True)
def _empty_queue(pool):
    yield
    pool.drain_queue()


def test_a_job_that_leaks_raises_none_of_its_siblings_that_fit(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    hog(pool, 20, 128, "one leaks").finished()
    sibling = hog(pool, 20, 128, "one leaks", **GATED)
    leaking = hog(pool, 20, 128, "one leaks", MY_Needs=99_999)
    assert leaking.wait_in_queue(lambda ad: ad["AutoSizeFinalHold"], "autosize to give up")["RequestMemory"] == 2048
    autosize("watch", "--once", "one leaks")
    assert sibling.queued()["RequestMemory"] == 128


def test_a_job_is_rescued_while_the_gpus_are_busy(pool):
    pool.set_up(config=NODE)
    gpu = {"request_gpus": 1, "require_gpus": "Capability > 7"}
    job = hog(pool, 20, 128, "gpu", MY_Needs=200, **gpu)
    held(job)
    busy = hog(pool, 20, 128, "busy", 600, MY_AutoSize=None, **gpu)
    busy.wait_for_event("Job executing")
    pool.wait_for_slot(lambda ad: ad["GPUs"] == 0, "the busy GPU")
    autosize("watch", "--once", "gpu")
    assert (job.queued()["JobStatus"], job.queued()["RequestMemory"]) == (1, 256)
    busy.do("condor_rm")
    assert job.finished()["ExitCode"] == 0


def test_a_schedd_with_no_history_rescues_and_raises(pool):
    pool.set_up("autosize", config=f"{NODE}HISTORY =")
    sibling = hog(pool, 20, 128, "forgetful", **GATED)
    hog(pool, 20, 128, "forgetful", MY_Needs=200).wait_for_event("Normal termination (return value 0)")
    sibling.wait_in_queue(lambda ad: ad["RequestMemory"] == 256, "its raise")


def test_where_the_schedd_rounds_requests_our_edits_stay_ours(pool):
    pool.set_up("job-usage", "autosize", config=f"{NODE}SCHEDD_ROUND_ATTR_RequestMemory = 2")
    assert hog(pool, 150, 100, "rounded").finished()["ExitCode"] == 0
    hog(pool, 20, 1000, "rounded down").finished()
    raised, lowered = hog(pool, 20, 100, "rounded", **GATED), hog(pool, 20, 1000, "rounded down", **GATED, **LOWER)
    raised.wait_in_queue(lambda ad: ad["RequestMemory"] == 300, "its raise")
    lowered.wait_in_queue(lambda ad: ad["RequestMemory"] == 600, "the bet")
    assert "a person" not in autosize("status")
    autosize("restore")
    assert [job.queued()["RequestMemory"] for job in (raised, lowered)] == [100, 1000]


def test_under_system_max_releases_it_releases_no_more_than_the_owner_could_and_makes_no_bet(pool):
    pool.set_up("job-usage", "autosize", config=f"{NODE}SYSTEM_MAX_RELEASES = 1")
    job = hog(pool, 20, 128, "counted", MY_Needs=1000)
    ad = job.wait_in_queue(lambda ad: ad["AutoSizeFinalHold"], "autosize to give up")
    assert (ad["NumHolds"], ad["RequestMemory"], "SYSTEM_MAX_RELEASES" in ad["AutoSizeReason"]) == (2, 256, True)
    hog(pool, 20, 1024, "no bet").finished()
    waiting = hog(pool, 20, 1024, "no bet", **GATED, **LOWER)
    assert "SYSTEM_MAX_RELEASES" in autosize("watch", "--once", waiting.id)
    assert waiting.queued()["RequestMemory"] == 1024


def test_a_refused_release_is_not_taken_for_done(pool):
    pool.set_up(config=NODE)
    job = hog(pool, 20, 128, "spooling", hold=True)
    run("condor_qedit", job.id, "HoldReasonCode", 16)  # no HTCondor releases a job that waits for its input
    with pytest.raises(Refused):
        Scope("true").release("JobStatus == 5")


def test_odd_ads_and_many_jobs_of_one_user_do_not_cost_another_their_rescue(pool):
    pool.set_up("job-usage", "autosize", config=f"{NODE}CONDOR_HOOKS_AUTOSIZE_JOBS = true")
    rescue_beside_odd_ads(pool, thousands_of_names=3)  # tests/soak/test_huge_ad.py has more


def test_doctor_and_the_metrics_show_an_autosize_that_has_fallen_behind(pool):
    pool.set_up("autosize", config=NODE)
    mark = Path("/run/lock/condor/condor-hooks-autosize.rescues")
    wait_for(lambda: "behind" not in run("condor-hooks", "doctor", check=False).stdout and mark.exists(), "its start")
    # A thread may run on for a moment after the signal.
    (daemon,) = wait_for(lambda: len(found := autosize_daemons()) == 1 and found, "the daemon alone")
    os.kill(daemon, signal.SIGSTOP)
    try:
        threads = Path(f"/proc/{daemon}/task")
        wait_for(lambda: all(") T " in path.read_text() for path in threads.glob("*/stat")), "it to stop")
        os.utime(mark, (time.time() - 300,) * 2)
        doctor, metrics = (run("condor-hooks", command, check=False).stdout for command in ("doctor", "metrics"))
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert "behind with its rescues" in doctor
    assert float(metrics.partition('autosize_lag_seconds{lane="rescues"} ')[2].split()[0]) >= 300
    wait_for(lambda: "behind" not in run("condor-hooks", "doctor", check=False).stdout, "it to catch up")
