"""The slower cases of tests/pool/test_black_hole.py. Most need a second node."""

import pytest

from harness import black_hole
from harness.black_hole import (
    BROKEN,
    IS_HERE,
    USERS,
    closed,
    endings,
    exit_codes,
    running_jobs,
    sound_node,
    sound_slot,
    start,
    submit,
)
from harness.pool import container_image, run, wait_for, write_executable

BRISK = "CONDOR_HOOKS_BLACK_HOLE_TURN = 3\nCONDOR_HOOKS_BLACK_HOLE_SECONDS = 5\n"
THIS_NODE_FIRST = '\nrequirements = ProcId >= 4 || Machine == "pool.test"'


@pytest.fixture(scope="module", autouse=True)
def _four_cores(pool):
    with black_hole.four_cores(pool):
        yield


@pytest.fixture(autouse=True)
def _mended(pool):
    yield
    black_hole.mend(pool)


def failing_here(then):
    """A submit command for a job that fails on the node under test only."""
    script = write_executable("/opt/fails-here", f"#!/bin/sh\nPATH=/usr/bin\n{IS_HERE} && exit 1\n{then}\n")
    return f"executable = {script}\nshould_transfer_files = YES"


def test_a_broken_container_runtime_closes_the_node(pool):
    image, settings = container_image()
    runtime = '#!/bin/sh\n[ "$1" != --version ] && [ -e /opt/no-runtime ] && exit 255\nexec /usr/bin/apptainer "$@"\n'
    start(pool, f"{BRISK}{settings}\nSINGULARITY = {write_executable('/opt/apptainer', runtime)}")
    more = f"container_image = {image}/\ntransfer_container = false\nshould_transfer_files = YES"
    submit("submitter", "contained", 1, more=more)
    pool.wait_for_slot(lambda ad: endings(ad) == ["good"], "a job in a container")
    run("touch", "/opt/no-runtime")
    submit("submitter", "contained", 20, more=more)
    assert "the container failed with status 255" in closed(pool)["CondorHooksBlackHoleReason"]


def test_workflows_that_fail_on_every_node_close_none(pool):
    start(pool, BRISK)
    with sound_node(pool):
        for user in USERS[:2]:
            submit(user, "broken", 40, "exit 1")
        wait_for(lambda: len(exit_codes("broken")) == 80, "the failing jobs", pause=0.5)
        assert set(run("condor_status", "-af", "CondorHooksBlackHole").stdout.split()) == {"open"}


def test_a_stretch_of_bad_jobs_that_one_node_takes_does_not_close_it(pool):
    start(pool, BRISK)
    with sound_node(pool):
        placed = 'requirements = (ProcId >= 16) == (Machine == "pool.test")'
        submit("submitter", "sweep", 32, "[ $(Process) -lt 16 ]", placed)
        wait_for(lambda: len(exit_codes("sweep")) == 32, "the whole sweep", pause=0.5)
        wait_for(lambda: endings(sound_slot()) == ["good"] * 16, "the other node's endings")
        submit("submitter", "sweep", 8, "exit 1", 'requirements = Machine == "pool.test"')
        wait_for(lambda: len(exit_codes("sweep")) == 40, "more failures", pause=0.5)
        assert pool.slot()["CondorHooksBlackHole"] == "open"


def test_jobs_that_keep_running_on_another_node_bar_their_user_from_this_one(pool):
    start(pool, BRISK)
    with sound_node(pool, cores=4):
        # This node takes the first jobs, so that those which keep running come from among its failures.
        submit("submitter", "long", 300, more=failing_here("sleep 600") + THIS_NODE_FIRST)
        assert pool.wait_for_slot(lambda ad: ad["CondorHooksBarredUser"], "the bar")["CondorHooksBlackHole"] == "open"


@pytest.mark.parametrize("another_runs_well", [True, False])
def test_two_users_failures_close_a_node_unless_anothers_long_job_runs_there(pool, another_runs_well):
    start(pool, BRISK)
    if another_runs_well:
        submit("third", "long", 1, "exec /bin/sleep 900")
        wait_for(running_jobs, "the long job")
    with sound_node(pool):
        submit("submitter", "choosy", 300, more=failing_here("true"))
        pool.wait_for_slot(lambda ad: ad["CondorHooksBarredUser"], "the first user's bar")
        run("condor_rm", "submitter")  # so that the second user's jobs get the other node too
        submit("second", "choosy", 300, more=failing_here("true"))
        ad = pool.wait_for_slot(
            lambda ad: "," in (ad["CondorHooksBarredUser"] or "") or ad["CondorHooksBlackHole"] == "closed", "a verdict"
        )
        assert ad["CondorHooksBlackHole"] == ("open" if another_runs_well else "closed")


def test_a_node_that_fails_one_user_and_serves_another_bars_only_the_first(pool):
    start(pool, BRISK)
    submit("second", "served", 1)
    pool.wait_for_slot(lambda ad: endings(ad) == ["good"], "the other user's job")
    with sound_node(pool):
        submit("submitter", "choosy", 300, more=failing_here("true"))
        pool.wait_for_slot(lambda ad: ad["CondorHooksBarredUser"] == "submitter@pool.test", "the bar")
        here = ("condor_status", "-constraint", 'Machine == "pool.test" && RemoteUser =!= undefined', "-af", "Name")
        wait_for(lambda: not run(*here).stdout, "the user's claims to go")
        submit("second", "served", 1, more='requirements = Machine == "pool.test"')
        wait_for(lambda: exit_codes("served") == ["0", "0"], "the other user's next job")
        assert (pool.slot()["NODE_IS_HEALTHY"], pool.slot()["CondorHooksBarredUser"]) == (True, "submitter@pool.test")
        pool.drain_queue()
        run("condor-hooks", "reopen")
        submit("submitter", "forgiven", 1, more='requirements = Machine == "pool.test"')
        wait_for(lambda: exit_codes("forgiven") == ["0"], "the bar to be lifted")


def test_a_node_reopens_where_the_site_has_a_verdict_in_its_config(pool):
    start(pool, BRISK + "NODE_IS_HEALTHY = true\nSTARTD_ATTRS = $(STARTD_ATTRS) NODE_IS_HEALTHY")
    BROKEN.touch()
    submit("submitter", "static", 40)
    closed(pool)
    BROKEN.unlink()
    run("condor-hooks", "reopen")
    wait_for(lambda: "0" in exit_codes("static"), "a job to run", pause=0.5)


def test_a_long_job_ends_the_trial_while_it_runs(pool):
    start(pool, BRISK + "CONDOR_HOOKS_BLACK_HOLE_PAUSE = 6")
    BROKEN.touch()
    submit("submitter", "long", 60, "exec /bin/sleep 600")
    closed(pool)
    BROKEN.unlink()
    wait_for(lambda: len(running_jobs()) == 4, "a full node")
    pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "open", "the trial's end")
