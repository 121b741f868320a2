"""A node of four cores that fails every job, or whose users' jobs fail anywhere. tests/soak has the slower cases."""

from pathlib import Path

import pytest

from harness import black_hole
from harness.black_hole import BROKEN, USERS, closed, endings, exit_codes, running_jobs, sound_node, start, submit
from harness.pool import LIB, moved_away, run, wait_for, write_executable


@pytest.fixture(scope="module", autouse=True)
def _four_cores(pool):
    with black_hole.four_cores(pool):
        yield


@pytest.fixture(autouse=True)
def _mended(pool):
    yield
    black_hole.mend(pool)


def test_it_closes_soon_remembers_and_is_reopened(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3")
    BROKEN.touch()
    for user in USERS:
        submit(user, "hole", 40)
    ad = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")
    assert ad["NODE_STATUS"].startswith("black hole: ")
    assert "the wrapper failed with status 1" in ad["NODE_STATUS"]
    assert pool.version < (25, 10) or not ad["Healthy"]
    wait_for(lambda: not run("condor_status", "-claimed", "-af", "Name").stdout, "the schedd's claims to go")
    lost = len(exit_codes("hole"))
    print("lost", lost)
    assert 8 <= lost <= 24
    assert "black hole" in run("condor-hooks", "status").stdout

    pool.restart_startd()
    pool.wait_for_slot(lambda ad: ad["CondorHooksHealthLastRun"] and ad["NODE_IS_HEALTHY"] is False, "it to remember")
    assert len(exit_codes("hole")) == lost
    BROKEN.unlink()
    run("condor-hooks", "reopen")
    wait_for(lambda: exit_codes("hole").count("0") >= 8, "jobs to run again", pause=0.5)
    assert (pool.slot()["NODE_IS_HEALTHY"], pool.slot()["NODE_STATUS"]) == (True, "All_OK")


def test_a_trial_costs_few_jobs_and_reopens_a_mended_node(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_PAUSE = 6\nCONDOR_HOOKS_BLACK_HOLE_TURN = 3")
    BROKEN.touch()
    for user in USERS:
        submit(user, "trial", 20)
    first = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")["NODE_STATUS"]
    wait_for(lambda: not running_jobs(), "the last jobs")
    lost = len(exit_codes("trial"))
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False and ad["NODE_STATUS"] != first, "a failed trial")
    assert len(exit_codes("trial")) - lost <= 6
    BROKEN.unlink()
    pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "open" and ad["NODE_IS_HEALTHY"], "a good trial")
    pool.drain_queue()
    submit("submitter", "after", 4, "exec /bin/sleep 600")
    wait_for(lambda: len(running_jobs()) == 4, "the trial's limit to be lifted")


def test_users_whose_jobs_fail_cannot_close_it_even_by_forging(pool):
    """Nor is our small job evidence here, as this site's wrapper has always refused it."""
    choosy = write_executable("/opt/choosy-wrapper", '#!/bin/sh\n[ $(/bin/id -un) != condor ] && exec "$@"\n')
    start(pool, f"CONDOR_HOOKS_BLACK_HOLE_TURN = 3\nUSER_JOB_WRAPPER = {choosy}")
    forge = "/usr/libexec/condor/condor_chirp set_job_attr_delayed ChirpUser 1; "
    forge += 'logger -t condor-hooks {""owner"":""x$(Process)""}'
    for user in USERS[:2]:
        submit(user, "innocent", 15, f"{forge}; echo >>/var/log/condor/startd_history; exit 1")
    wait_for(lambda: len(exit_codes("innocent")) == 30, "the failing jobs", pause=0.5)
    ad = pool.wait_for_slot(lambda ad: endings(ad) == ["bad"] * 16, "the failures to be published")
    assert (ad["CondorHooksBlackHole"], ad["NODE_IS_HEALTHY"], "@pool.test" in ad["CondorHooksSuspect"]) == (
        "open",
        True,
        True,
    )


def test_evicted_jobs_are_no_failures_whatever_they_exit_with(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_FAILURES = 4")
    for user, code in zip(USERS, (143, 1)):
        submit(user, "evicted", 2, f'trap ""exit {code}"" TERM; : >up.$(Process); /bin/sleep 600 & wait')
    marks = [Path(f"/home/{user}/up.{number}") for user in USERS[:2] for number in (0, 1)]
    wait_for(lambda: all(mark.exists() for mark in marks), "the jobs' traps")
    pool.drain_queue()
    submit("third", "later", 1)
    wait_for(lambda: exit_codes("later") == ["0"], "the node to take a later job", pause=0.5)
    ad = pool.wait_for_slot(lambda ad: endings(ad)[-1:] == ["good"], "a later job's ending")
    assert "bad" not in endings(ad)


def test_a_job_whose_program_is_missing_on_this_node_is_a_failure(pool):
    """Our wrapper has the startd hold it, which must not pass for an eviction."""
    start(pool)
    pool.submit(executable="/opt/not-mounted/program", request_memory=64)
    pool.wait_for_slot(lambda ad: endings(ad) == ["bad"], "the failure to be counted")


def test_one_user_whose_jobs_never_start_closes_a_node_that_has_lost_its_wrapper(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3", route="stock")
    with moved_away("/opt/site-wrapper"):
        submit("submitter", "requeued", 12)
        assert "/opt/site-wrapper is missing" in closed(pool)["CondorHooksBlackHoleReason"]
        wait_for(lambda: not running_jobs(), "the last jobs to be requeued, and not to wait for their leases")


def test_input_that_arrives_only_on_another_node_bars_its_user_from_this_one(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3\nFILETRANSFER_PLUGINS = /opt/site-plugin")
    with sound_node(pool):
        more = "should_transfer_files = YES\ntransfer_input_files = site://a/b\nperiodic_release = true"
        submit("submitter", "input", 200, more=more)
        ad = pool.wait_for_slot(lambda ad: ad["CondorHooksBarredUser"], "the user to be barred")
        assert (ad["CondorHooksBarredUser"], ad["CondorHooksBlackHole"]) == ("submitter@pool.test", "open")
        submit("second", "welcome", 1, more='requirements = Machine == "pool.test"')
        wait_for(lambda: exit_codes("welcome") == ["0"], "another user's job", pause=0.5)


def test_a_closed_node_takes_jobs_once_our_checks_cannot_run(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3\nCONDOR_HOOKS_HEALTH_PERIOD = 2")
    BROKEN.touch()
    submit("submitter", "orphaned", 30)
    closed(pool)
    BROKEN.unlink()
    with moved_away(LIB / "condor_hooks/probes"):
        wait_for(lambda: "0" in exit_codes("orphaned"), "a job to run", pause=0.5)


def test_a_fault_of_the_whole_pool_does_not_keep_the_node_shut(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3")
    others = [
        f'MyType = "Machine"\nName = "w{n}"\nMachine = "w{n}"\nMyAddress = "<127.0.0.1:{n}>"\n'
        'CondorHooksBlackHole = "closed"\n'
        for n in (1, 2, 3)
    ]
    BROKEN.touch()
    for user in USERS:
        submit(user, "common", 15)
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")
    run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "-", input="\n".join(others))
    try:
        wait_for(lambda: len(exit_codes("common")) == 45, "the node to go on", pause=0.5)
    finally:
        for n in (1, 2, 3):
            run(
                "condor_advertise",
                "INVALIDATE_STARTD_ADS",
                "-",
                input=f'MyType = "Query"\nTargetType = "Machine"\nName = "w{n}"\nRequirements = Name == "w{n}"\n',
            )
