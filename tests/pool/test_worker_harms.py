"""What a worker's snippets could do to jobs under a site's ordinary settings, each against the pool without them."""

import shutil
from pathlib import Path

import pytest

from harness.comparison import trapping_job
from harness.pool import CONFIG_DIR, run, wait_for, write_executable

MEMORY_POLICY = """
use POLICY : HOLD_IF_MEMORY_EXCEEDED
STARTER_UPDATE_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
POLLING_INTERVAL = 1
PROCD_MAX_SNAPSHOT_INTERVAL = 1
"""
HOG = "#!/usr/bin/python3 -IS\nimport sys, time\nx = b'x' * (int(sys.argv[1]) << 20)\ntime.sleep(int(sys.argv[2]))"
HEALTH = "CONDOR_HOOKS_HEALTH_PERIOD = 2\nCONDOR_HOOKS_HEALTH_SKIP = clock, load, pressure, swap\n"
LOCAL_FILE = Path("/etc/condor/condor_config.local")


@pytest.fixture(autouse=True)
def _tidy(pool):
    yield
    pool.drain_queue()
    LOCAL_FILE.unlink(missing_ok=True)
    shutil.rmtree("/etc/condor/health.d", ignore_errors=True)


def fate(job):
    wait_for(lambda: job.count("Job was held") or job.count("Job terminated"), "the job's end or its hold")
    return "held" if job.count("Job was held") else "done"


@pytest.mark.parametrize("route", ["stock", "wrapper"])
def test_a_job_that_fits_its_slot_is_not_held_and_one_that_does_not_is(pool, route):
    pool.set_up(config=MEMORY_POLICY, route=route)
    own_slot = "PartitionableSlot =?= true || Memory == 512"
    sizes = {495: 12, 500: 12, 530: 600}  # and for how many seconds
    jobs = [
        pool.submit(HOG, arguments=f"{mb} {time}", request_memory=512, requirements=own_slot)
        for mb, time in sizes.items()
    ]
    assert list(map(fate, jobs)) == ["done", "done", "held"]


def test_a_sites_own_metric_stands_though_it_has_quotes(pool):
    LOCAL_FILE.write_text('CGROUP_MEMORY_LIMIT_POLICY = none # or "hard"\n')
    pool.set_up("job-usage", config='MEMORY_USAGE_METRIC = ifThenElse(Owner == "nobody", 1, 77)')
    assert pool.submit("#!/bin/sh\nsleep 2").finished()["MemoryUsage"] == 77


@pytest.mark.parametrize("route", ["stock", "wrapper"])
def test_a_policy_in_the_file_that_is_read_last_does_not_keep_a_program_that_cannot_start(pool, route):
    LOCAL_FILE.write_text("MAXJOBRETIREMENTTIME = 3600\nWANT_SUSPEND = true\nPREEMPT = false\nWANT_HOLD = false\n")
    pool.set_up(config="# with condor_config.local", route=route)
    job = pool.submit(executable="/no/such/program")
    assert (fate(job), job.queued()["HoldReasonCode"]) == ("held", 6 if route == "stock" else 21)
    assert pool.slot()["MaxJobRetirementTime"] == 3600


@pytest.mark.parametrize("route", ["stock", "wrapper"])
@pytest.mark.parametrize("whose", ["site", "job"])
def test_a_rule_that_releases_hold_code_6_still_fires(pool, whose, route):
    rule = "HoldReasonCode == 6 && HoldReasonSubCode == 2"
    site = f"SYSTEM_PERIODIC_RELEASE = {rule}" if whose == "site" else ""
    pool.set_up(config=f"PERIODIC_EXPR_INTERVAL = 1\n{site}", route=route)
    own = {"periodic_release": rule} if whose == "job" else {}
    other = pool.submit(executable="/etc/passwd", **own)
    assert fate(other) == "held"
    job = pool.submit(executable=f"/opt/late-{whose}-{route}", **own)
    job.wait_for_event("Job was released")
    write_executable(f"/opt/late-{whose}-{route}", "#!/bin/sh\nexit 7\n")
    assert (job.finished()["ExitCode"], other.count("Job was released")) == (7, 0)


@pytest.mark.parametrize(
    "policy", ["PREEMPT = ($(START)) =!= true", "WANT_SUSPEND = true\nSUSPEND = !($(START))", "PREEMPT = !MY.Start"]
)
def test_the_gate_stops_no_running_job_where_a_policy_is_in_terms_of_start(pool, policy):
    pool.set_up("health-gate", config=f"{HEALTH}POLLING_INTERVAL = 1\nSTART = TARGET.Forbidden =!= true\n{policy}")
    jobs = [trapping_job(pool) for _ in range(3)]
    write_executable("/etc/condor/health.d/full", "#!/bin/sh\nexit 2")
    closed = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "the gate to close")
    waiting = pool.submit("true")
    pool.wait_for_slot(lambda ad: ad["CondorHooksHealthLastRun"] > closed["CondorHooksHealthLastRun"] + 5, "more polls")
    for job in jobs:
        (job.folder / "go").touch()
        assert (job.finished()["ExitCode"], job.count("Job was evicted"), job.count("suspended")) == (0, 0, 0)
    assert waiting.count("Job executing") == 0


@pytest.mark.parametrize(("setting", "is_healthy"), [("", True), ("MOUNT_UNDER_SCRATCH =", False)])
def test_a_full_tmp_closes_the_node_only_if_jobs_use_it(pool, setting, is_healthy):
    run("mount", "-t", "tmpfs", "-o", "size=900m,mode=1777", "none", "/tmp")
    try:
        pool.set_up("health-gate", config=HEALTH + setting)
        assert pool.wait_for_slot(lambda ad: ad["NODE_STATUS"], "a report")["NODE_IS_HEALTHY"] is is_healthy
    finally:
        run("umount", "-l", "/tmp")


def test_a_fault_that_most_nodes_share_does_not_close_them_all(pool):
    pool.set_up("health-gate", config=f"{HEALTH}CONDOR_HOOKS_HEALTH_MIN_DISK_MB = 999999999")
    failing = pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "it to close")["CondorHooksFailingChecks"]
    others = [
        f'MyType = "Machine"\nName = "w{n}"\nMachine = "w{n}"\nMyAddress = "<127.0.0.1:{n}>"\nClassAdLifetime = 60\n'
        f'CondorHooksFailingChecks = "{failing}"\n'
        for n in (1, 2, 3)
    ]
    run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "-", input="\n".join(others))
    assert "as on most nodes" in pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"], "it to open")["NODE_WARNINGS"]
    assert pool.submit("exit 7").finished()["ExitCode"] == 7
    (CONFIG_DIR / "50-test").write_text(HEALTH)
    write_executable("/etc/condor/health.d/own", "#!/bin/sh\nexit 2")
    pool.wait_for_slot(lambda ad: ad["NODE_IS_HEALTHY"] is False, "a fault of its own to close it")
