"""Jobs that wait for a limit while there is room, or for their turn. And unusual schedds and slots."""

import json
import subprocess

import pytest

from harness.pool import run, wait_for
from harness.why import Answer, hooks, machines, paste, queue_ids, said, slot_values

# A schedd that splits a slot by itself would pass by the negotiator's limits.
NEGOTIATED = """
CLAIM_PARTITIONABLE_LEFTOVERS = false
CLAIM_WORKLIFE = 0
NEGOTIATOR_UPDATE_INTERVAL = 1
"""
LIMITS = """
lic_LIMIT = 3
GROUP_NAMES = physics
GROUP_QUOTA_physics = 2
GROUP_ACCEPT_SURPLUS = false
"""
SLEEP = "exec sleep 900"


@pytest.fixture(autouse=True)
def empty_queue(pool):
    yield
    pool.drain_queue()


def submit(pool, count=1, **commands):
    job = pool.submit(SLEEP, count=count, **{"request_memory": 64, **commands})
    return job.id.partition(".")[0]


def running(cluster):
    return len(queue_ids(f"ClusterId == {cluster} && JobStatus == 2"))


def cause_with(words, cluster):
    """The negotiator's figures reach the collector a cycle late."""
    seen = []

    def look():
        seen[:] = [cause for cause in Answer(cluster).causes if cause["state"] == "idle"]
        return len(seen) == 1 and all(each in said(seen[0]) for each in words)

    try:
        wait_for(look, words, 1)
    except AssertionError as error:
        raise AssertionError("\n".join(map(said, seen))) from error
    return seen[0]


def test_each_limit_is_named_with_its_figures_for_all_of_its_jobs(pool):
    pool.set_up(config=NEGOTIATED + LIMITS)
    first = submit(pool, accounting_group_user="capped", accounting_group="free")
    wait_for(lambda: running(first), "the first job")
    run("condor_userprio", "-setceiling", "free.capped@pool.test", 1)
    limited = submit(pool, 6, concurrency_limits="lic:2")
    of_group = submit(pool, 5, accounting_group="physics", accounting_group_user="ann")
    capped = submit(pool, 4, accounting_group_user="capped", accounting_group="free")
    too_wide = submit(pool, accounting_group="physics", accounting_group_user="ann", request_cpus=4)
    wait_for(lambda: (running(limited), running(of_group)) == (1, 2), "the limits to be reached", 0.5)
    causes = [
        cause_with(["concurrency limit lic reached", "2 of 3 are in use in the pool, and the job needs 2"], limited),
        cause_with(["group physics has a quota of 2 cores", "2 are in use, and the job needs 1"], of_group),
        cause_with(["free.capped@pool.test has a ceiling of 1 core", "1 are in use"], capped),
        cause_with(["too large for that limit even alone"], too_wide),
    ]
    assert [(cause["cause"], cause["count"], cause["whose"]) for cause in causes] == [
        ("limit", 5, "nobody"),
        ("limit", 3, "nobody"),
        ("limit", 4, "nobody"),
        ("limit", 1, "site"),
    ]


def test_the_schedds_own_limit(pool):
    pool.set_up(config="MAX_JOBS_RUNNING = 2")
    first = submit(pool, 2)  # Given more at once, the schedd may start a third and then evict one.
    wait_for(lambda: running(first) == 2, "the limit to be reached", 0.5)
    cluster = submit(pool, 3)
    assert cause_with(["no more than 2 jobs at once (MAX_JOBS_RUNNING)", "It runs 2 now"], cluster)["count"] == 3


def test_a_wide_job_is_starved_by_narrow_ones_and_its_user_learns_their_place(pool):
    pool.set_up(config=NEGOTIATED)  # A group's quota may keep cores from the narrow jobs.
    filler = submit(pool, request_cpus=12, accounting_group="free", accounting_group_user="filler")
    wait_for(lambda: running(filler), "the filler")
    # Before its first job, HTCondor 23 publishes no priority for a user.
    pool.submit("true", accounting_group="free", accounting_group_user="wide").finished()
    run("condor_userprio", "-setfactor", "free.wide@pool.test", 100_000)
    wide = submit(pool, request_cpus=8, accounting_group="free", accounting_group_user="wide")
    assert "narrower" not in said(cause_with(["only waiting for room"], wide))
    submitted = int(run("condor_q", wide, "-af", "QDate").stdout)
    wait_for(lambda: int(run("date", "+%s").stdout) > submitted, "a new second")
    submit(pool, 6, accounting_group="free", accounting_group_user="narrow")
    words = ["needs 8 cores on one machine", "4 narrower jobs", "number 2 of the 2 users", "Ahead: free.narrow@"]
    assert cause_with(words, wide)["cause"] == "starved"


def test_the_request_that_is_advised_matches_under_a_consumption_policy(pool):
    pool.set_up()
    policy = {
        "MEMORY": 3000,
        "CONSUMPTION_POLICY": "true",
        "CONSUMPTION_MEMORY": "quantize(TARGET.RequestMemory, {1024})",
    }
    with machines(w8=policy):
        job = pool.submit("true", request_memory=64000, requirements='Machine == "w8.test"')
        cause = Answer(job.id)[job]
        assert cause["lines"] == ["request_memory = 2048"]
        paste(cause)
        assert job.finished()["ExitCode"] == 0
        wait_for(lambda: not slot_values("Name", "DynamicSlot"), "its claim to end", 0.5)


def test_a_remote_history_that_is_cut_short_is_said_to_be(pool):
    pool.set_up(config="HISTORY_HELPER_MAX_HISTORY = 3")
    for job in [pool.submit("true", batch_name="many") for _ in range(4)]:
        job.finished()
    options = {"stdin": subprocess.DEVNULL}
    assert "looks only at its last 3 jobs" in hooks("report", "-name", "pool.test", "many", **options).stderr
    assert hooks("report", "many", **options).stderr == ""


def test_with_schedd_host_the_history_is_that_schedds_too(pool):
    pool.set_up()
    job = pool.submit("exit 4")
    job.finished()
    elsewhere = {"_CONDOR_SCHEDD_HOST": "pool.test", "_CONDOR_NETWORK_HOSTNAME": "login.test", "_CONDOR_HISTORY": "/x"}
    assert json.loads(hooks("why", "--json", job.id, env=elsewhere).stdout)["jobs"]["failed"] == 1
