"""A node of four cores whose own job wrapper fails every job, or whose users do."""

from pathlib import Path

import pytest

from harness.pool import run, wait_for, write_executable

USERS = ("submitter", "second", "third")
BROKEN = Path("/opt/is-broken")
WRAPPER = f'#!/bin/sh\n[ -e {BROKEN} ] && exit 1\nexec "$@"\n'
CONFIG = "NUM_CPUS = 4\nUSER_JOB_WRAPPER = /opt/site-wrapper\nCONDOR_HOOKS_HEALTH_SKIP = clock load pressure\n"


@pytest.fixture(scope="module", autouse=True)
def _four_cores(pool):
    write_executable("/opt/site-wrapper", WRAPPER)
    for user in USERS[1:]:
        run("useradd", "-m", user)
    pool.set_up(config=CONFIG)
    pool.restart_startd()
    yield
    pool.set_up()
    pool.restart_startd()


@pytest.fixture(autouse=True)
def _mended(pool):
    yield
    BROKEN.unlink(missing_ok=True)
    pool.drain_queue()
    pool.set_up(config=CONFIG)
    run("rm", "-rf", "/var/spool/condor/condor-hooks-black-hole")


def start(pool, settings=""):
    pool.set_up("job-usage", "health-gate", "black-hole", config=CONFIG + settings)
    pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "open" and ad["NODE_IS_HEALTHY"], "both probes")


def submit(user, batch, count, script="true"):
    text = f"executable = /bin/sh\narguments = \"-c '{script}'\"\nbatch_name = {batch}\nqueue {count}\n"
    run("condor_submit", "-", user=user, cwd=f"/home/{user}", input=text)


def exit_codes(batch):
    return run("condor_history", "-constraint", f'JobBatchName == "{batch}"', "-af", "ExitCode").stdout.split()


def test_it_closes_soon_remembers_and_is_reopened(pool):
    start(pool)
    BROKEN.touch()
    for user in USERS:
        submit(user, "hole", 40)
    ad = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")
    assert (ad["NODE_STATUS"].startswith("black hole: "), " users, failed within 30 s" in ad["NODE_STATUS"]) == (
        True,
        True,
    )
    assert pool.version < (25, 10) or not ad["Healthy"]
    wait_for(lambda: not run("condor_status", "-claimed", "-af", "Name").stdout, "the schedd's claims to go")
    lost = len(exit_codes("hole"))
    print("lost", lost)
    assert 8 <= lost <= 20
    assert "black hole" in run("condor-hooks", "status").stdout

    pool.restart_startd()
    pool.wait_for_slot(lambda ad: ad["CondorHooksHealthLastRun"] and ad["NODE_IS_HEALTHY"] is False, "it to remember")
    assert len(exit_codes("hole")) == lost
    BROKEN.unlink()
    run("condor-hooks", "reopen")
    wait_for(lambda: exit_codes("hole").count("0") >= 8, "jobs to run again", pause=0.5)
    assert (pool.slot()["NODE_IS_HEALTHY"], pool.slot()["NODE_STATUS"]) == (True, "All_OK")


def test_a_trial_costs_few_jobs_and_reopens_a_mended_node(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_PAUSE = 6")
    BROKEN.touch()
    for user in USERS:
        submit(user, "trial", 20)
    first = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")["NODE_STATUS"]
    wait_for(lambda: not run("condor_q", "-allusers", "-run", "-af", "ProcId").stdout, "the last jobs")
    lost = len(exit_codes("trial"))
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False and ad["NODE_STATUS"] != first, "a failed trial")
    assert len(exit_codes("trial")) - lost <= 6
    BROKEN.unlink()
    pool.wait_for_slot(lambda ad: ad["CondorHooksBlackHole"] == "open" and ad["NODE_IS_HEALTHY"], "a good trial")


def test_one_user_cannot_close_it_even_by_forging_and_nor_can_short_jobs(pool):
    start(pool, "CONDOR_HOOKS_BLACK_HOLE_TURN = 3")
    forge = "/usr/libexec/condor/condor_chirp set_job_attr_delayed ChirpUser 1; "
    forge += 'logger -t condor-hooks {""owner"":""x$(Process)""}'
    submit("submitter", "innocent", 30, f"{forge}; echo >>/var/log/condor/startd_history; exit 1")
    wait_for(lambda: len(exit_codes("innocent")) == 30, "the failing jobs", pause=0.5)
    assert (pool.slot()["CondorHooksBlackHole"], pool.slot()["CondorHooksSuspect"]) == ("open", "submitter@pool.test")
    for user in USERS:
        submit(user, "short", 6)
    wait_for(lambda: exit_codes("short") == ["0"] * 18, "the short jobs", pause=0.5)
    assert (pool.slot()["CondorHooksBlackHole"], pool.slot()["NODE_IS_HEALTHY"]) == ("open", True)


def test_a_fault_of_the_whole_pool_does_not_keep_the_node_shut(pool):
    start(pool)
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
