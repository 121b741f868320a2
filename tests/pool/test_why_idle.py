"""Every way of being idle, on one pool of six real startds. Only two of them run the suite."""

import itertools
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.pool import JOB_ID, run, together, wait_for, write_executable
from harness.why import Answer, history_ids, hooks, machines, paste, queue_ids, said, slot_values, submit_dag

CONFIG = """
CONDOR_HOOKS_PYTHON_PACKAGES = numpy unwell
CONDOR_HOOKS_HEALTH_SKIP = clock load pressure
CONDOR_HOOKS_HEALTH_PROCESSES = $(NEEDED_DAEMON)
NEVER_LIMIT = 0
MACHINE_RESOURCE_INVENTORY_GPUs = /opt/gpus $(GPU_COUNT:0)
MACHINE_RESOURCE_Seats = $(SEATS:0)
Site = "main"
STARTD_ATTRS = $(STARTD_ATTRS) Site
"""
GPUS = """#!/bin/sh
[ "$1" = 0 ] && exec echo DetectedGPUs=0
echo 'DetectedGPUs="GPU-aa, GPU-bb"'
echo 'Common=[ Capability=7.5; ]'
echo 'GPU_aa=[ Id="GPU-aa"; GlobalMemoryMb=8000; ]'
echo 'GPU_bb=[ Id="GPU-bb"; GlobalMemoryMb=16000; ]'
"""
MACHINES = {
    "small": {
        "NUM_CPUS": 2,
        "MEMORY": 2000,
        "GPU_COUNT": 2,
        "SEATS": 1,
        "+Site": '"small"',
        "+has_numpy": "true",
        "+numpy_version": '"1.21.0"',
    },
    "picky": {"NUM_CPUS": 2, "SLOT_TYPE_1": "50%", "NUM_SLOTS_TYPE_1": 2, "SLOT_TYPE_1_PARTITIONABLE": "false"}
    | {"START": 'TARGET.Project =?= "cms"', "+Site": '"picky"'},
    "drained": {"+Site": '"drained"'},
    "sick": {"STARTD_CRON_JOBLIST": "CONDOR_HOOKS_HEALTH", "NEEDED_DAEMON": "no-such-daemon", "+Site": '"sick"'},
    # test_black_hole.py shows how a node comes to say this. The gate is the real one.
    "hole": {"STARTD_CRON_JOBLIST": "CONDOR_HOOKS_HEALTH", "+Site": '"hole"', "+CondorHooksBlackHole": '"closed"'}
    | {"+CondorHooksBlackHoleReason": '"12 jobs in a row failed"'},
}
ALL = [f"{name}.test" for name in ("pool", *MACHINES)]
NOWHERE = {
    "typo": {"requirements": "has_nmupy"},
    "false everywhere": {"requirements": "has_unwell"},
    "not probed": {"requirements": "has_scipy"},
    "version": {"requirements": 'versionGE(numpy_version, "99.0")'},
    "memory": {"request_memory": 64000, "batch_name": "fit"},
    "disk": {"request_disk": "9000 TB"},
    "cpus": {"request_cpus": 64},
    "gpus": {"request_gpus": 3},
    "gpu model": {"request_gpus": 1, "require_gpus": "Capability > 9"},
    "conflict": {"requirements": 'has_numpy && Site == "small" && Arch =!= undefined', "request_memory": 8000},
    "value": {"requirements": 'Site == "mars"'},
    "start": {"requirements": 'Site == "picky"'},
    "draining": {"requirements": 'Site == "drained"'},
    "unhealthy": {"requirements": 'Site == "sick"'},
    "black hole": {"requirements": 'Site == "hole"'},
    "escape": {"requirements": 'Site == "\x1b[2J\x07"'},
}
# These match somewhere, and only a concurrency limit of 0 keeps them in the queue.
SOMEWHERE = {
    "any": {},
    "project": {"MY_Project": '"cms"'},
    "large": {"request_memory": 20000, "MY_Project": '"cms"'},
    "old numpy": {"requirements": 'versionLT(numpy_version, "1.22")'},
    "gpu": {"request_gpus": 1, "require_gpus": "GlobalMemoryMb > 9000"},
    "seat": {"request_seats": 1},
}


@pytest.fixture(scope="module")
def world(pool):
    write_executable("/opt/gpus", GPUS)
    module = Path("/usr/lib/python3/dist-packages/unwell.py")
    module.write_text("raise ImportError('libblas.so.3 is missing')\n")
    pool.set_up("software", "health-gate", "black-hole", "job-usage", config=CONFIG)
    with machines(**MACHINES):
        run("condor_drain", "-reason", "kernel update", "drained.test")
        ready = 'Draining || NODE_IS_HEALTHY =?= false || NODE_IS_HEALTHY && (has_unwell =?= false || Site == "hole")'
        wait_for(lambda: len(set(slot_values("Machine", ready))) == 4, "the probes and the draining", 0.5)
        assert slot_values("GPUs + Seats", 'Site == "small"') == ["3"]
        yield _fill(pool)
        pool.drain_queue()
    module.unlink()


def _fill(pool):
    numbers = itertools.count()

    def submit(commands, script="true", **more):
        # The schedd of 25.14 offers the negotiator only a submitter's first 20 kinds of idle job.
        submitter = {"accounting_group": "g", "accounting_group_user": f"u{next(numbers) // 14}"}
        return pool.submit(script, **{"request_memory": 200, **submitter, **commands, **more})

    fill = "#!/usr/bin/python3 -IS\nx = b'x' * (100 << 20)\n"
    siblings = pool.submit(fill, count=3, batch_name="fit", requirements='Site == "main"')
    sleep = 'executable = /bin/sleep\narguments = 600\nrequirements = Site == "main"\nqueue\n'
    _, dag = submit_dag(
        pool, {"s.sub": sleep, "work.dag": "JOB a s.sub\nJOB b s.sub\nJOB c s.sub\nPARENT a CHILD b c\n"}
    )
    jobs = {name: submit(commands) for name, commands in NOWHERE.items()}
    jobs |= {name: submit(commands, concurrency_limits="never") for name, commands in SOMEWHERE.items()}
    jobs["deferred"] = submit({"deferral_time": int(time.time()) + 7200})
    jobs["factory"] = submit({"requirements": 'Site == "mars"', "max_materialize": 2}, count=10)
    jobs["evicted"] = evicted = submit({"requirements": 'Site == "main"'}, "echo up; exec sleep 600")

    pinned = {}
    for name, commands in SOMEWHERE.items():
        for machine in ALL:
            requirements = f'({commands.get("requirements", "true")}) && Machine == "{machine}"'
            pinned[name, machine] = submit(commands, requirements=requirements, log=None)
    for times in (1, 2):
        evicted.wait_for_event("Job executing", times)
        if times == 2:
            run("condor_qedit", evicted.id, "ConcurrencyLimits", '"never"')
        evicted.do("condor_vacate_job")
    evicted.wait_in_queue(lambda ad: ad["JobStatus"] == 1 and ad["NumShadowStarts"] >= 2, "two evictions")
    ran = _settle({key: job.id for key, job in pinned.items()})
    run("condor_rm", *(job.id for key, job in pinned.items() if key not in ran))

    filler = submit({"request_cpus": 2, "request_gpus": 2, "request_seats": 1}, "exec sleep 600")
    wait_for(
        lambda: slot_values("Cpus", 'Site == "small" && PartitionableSlot && GPUs == 0') == ["0"], "a full machine", 0.5
    )
    jobs["busy"] = submit({"request_gpus": 1, "require_gpus": "GlobalMemoryMb > 9000", "request_seats": 1})
    asked = {job.id for name, job in jobs.items() if name != "evicted"}
    wait_for(
        lambda: asked <= queue_ids("LastRejMatchTime > 0") | {jobs["factory"].id}, "the negotiator's verdicts", 0.5
    )
    wait_for(
        lambda: len(history_ids('JobBatchName == "fit"')) == 3 and queue_ids('DAGNodeName == "a"'), "the rest", 0.5
    )
    answers = together({"all": Answer, "text": lambda: hooks("why", "--all").stdout})
    return SimpleNamespace(
        jobs=jobs,
        why=answers["all"].result(),
        text=answers["text"].result(),
        ran=ran,
        filler=filler,
        dag=dag,
        siblings=siblings,
    )


def _settle(ids):
    """Those that ran. The negotiator must have turned the others down when no machine was busy with one of these."""
    listed = f"member({JOB_ID}, {{{', '.join(f'{chr(34)}{job}{chr(34)}' for job in ids.values())}}})"

    def is_settled():
        idle_since = int(time.time())
        before = queue_ids(listed)
        if slot_values("Name", 'Site != "main" && State == "Claimed"'):
            return False
        wait_for(
            lambda: not queue_ids(f"{listed} && JobStatus == 1 && !(LastRejMatchTime > {idle_since} ?: false)"),
            "a cycle",
            0.5,
        )
        return queue_ids(f"{listed} && JobStatus == 1") == before

    wait_for(is_settled, "the pinned jobs to run or be turned down", 0.5)
    done = history_ids("ExitCode =?= 0")
    return {key for key, job in ids.items() if job in done}


def cause_of(world, name):
    return world.why[world.jobs[name]]


@pytest.mark.parametrize("name", NOWHERE)
def test_no_machine_is_said_to_match_where_the_negotiator_finds_none(world, name):
    assert world.jobs[name].queued()["LastRejMatchReason"].strip() == "no match found"
    assert cause_of(world, name)["machines"] == []


@pytest.mark.parametrize("name", SOMEWHERE)
def test_the_machines_said_to_match_are_those_on_which_the_negotiator_starts_it(world, name):
    started_on = sorted(machine for kind, machine in world.ran if kind == name)
    assert started_on and cause_of(world, name)["machines"] == started_on


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("typo", "misspelt", ["no machine defines has_nmupy", "Did you mean has_numpy?"]),
        ("false everywhere", "software", ["has_unwell is false on the 1 machine", "libblas.so.3 is missing"]),
        ("not probed", "not_probed", ["CONDOR_HOOKS_PYTHON_PACKAGES = $(CONDOR_HOOKS_PYTHON_PACKAGES) scipy"]),
        ("version", "version", ["numpy_version is 1.21.0 on 1 machine (small.test)", "(pool.test)"]),
        ("memory", "request", ["The largest that would fit is 32000 MB", "3 finished siblings needed at most 1"]),
        ("disk", "request", ["request_disk is more than any machine has"]),
        ("cpus", "request", ["request_cpus = 16"]),
        ("gpus", "request", ["The largest that would fit is 2, on 1 machine (small.test)"]),
        ("gpu model", "requirements", ["Capability > 9", "7.5 on 1"]),
        ("conflict", "conflict", ['at once: Site == "small"; request_memory = 8000.', "the largest has 2000 MB"]),
        ("value", "requirements", ['no machine meets Site == "mars"', '"picky" on 1']),
        ("start", "start", ['(picky.test): its policy needs TARGET.Project =?= "cms"', "job's Project is undefined"]),
        ("draining", "draining", ["(drained.test): draining (kernel update)"]),
        ("unhealthy", "unhealthy", ["(sick.test): unhealthy (process no-such-daemon: not running)"]),
        ("black hole", "black_hole", ["(hole.test): closed as a black hole (12 jobs in a row failed)"]),
        ("busy", "busy", ["only waiting for room on 1 machine (small.test)"]),
        ("any", "limit", ["concurrency limit never reached"]),
        ("evicted", "evicted", ["evicted again and again", "There were 2 evictions, which lost 0.0"]),
        ("deferred", "deferred", ["deferred until 20"]),
    ],
)
def test_it_names_the_cause(world, name, cause, words):
    found = cause_of(world, name)
    assert (found["cause"], [each for each in words if each not in said(found)]) == (cause, []), said(found)


def test_an_eviction_has_its_reason_where_htcondor_records_one(pool, world):
    reason = "condor_vacate_job" if pool.version >= (24,) else "a reason that HTCondor did not record"
    assert reason in cause_of(world, "evicted")["sentence"]


def test_jobs_that_are_not_materialized_are_counted(world):
    (cause,) = (cause for cause in world.why.causes if cause["cause"] == "not_materialized")
    assert cause["count"] == 8
    assert "max_materialize = 2" in said(cause)


def test_one_job_that_is_not_materialized_can_be_asked_for(world):
    (cause,) = Answer(world.jobs["factory"].id.replace(".0", ".7")).causes
    assert (cause["cause"], cause["count"]) == ("not_materialized", 1)


def test_a_dag_node_is_said_to_wait_for_its_parent(world):
    (cause,) = (cause for cause in Answer(world.dag).causes if cause["state"] == "pending")
    assert cause["sentence"].startswith("2 DAG nodes are not in the queue yet, waiting for a parent")
    assert "b and c wait for a, which is" in said(cause)


def test_the_largest_cause_comes_first(world):
    counts = [cause["count"] + cause.get("blocks", 0) for cause in world.why.causes if cause["state"] != "pending"]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[-1]


def test_a_jobs_text_cannot_steer_the_terminal(world):
    assert "[2J" in world.text
    assert all(line.isprintable() for line in world.text.split("\n"))


def test_a_schedd_and_a_pool_can_be_named(world):
    job = world.jobs["typo"]
    cause = Answer("-name", "pool.test", "-pool", "127.0.0.1", job.id, user="daemon")[job]
    assert cause["commands"][0].startswith(f"condor_qedit -name pool.test -pool 127.0.0.1 {job.id} Requirements ")


def test_a_jobs_log_leads_to_the_queue(world):
    job = world.jobs["version"]
    assert [cause["cause"] for cause in Answer("log", cwd=job.folder).causes] == ["version"]


def test_where_jobs_flock_no_machine_here_is_not_never(world):
    job = world.jobs["value"]
    answer = Answer(job.id, env={"_CONDOR_FLOCK_TO": "cm.other.test"})
    assert "may flock to cm.other.test" in said(answer[job])
    assert "flock" not in said(world.why[job])


def test_it_changes_nothing(world):
    def ad():
        return [line for line in world.jobs["memory"].queued().text.splitlines() if "Time" not in line]

    before = ad()
    hooks("why")
    assert ad() == before


# These change the queue, and so come last.


@pytest.mark.parametrize("name", ["typo", "memory"])
def test_the_pasted_command_lets_the_job_run(world, name):
    paste(cause_of(world, name))
    assert world.jobs[name].finished()["ExitCode"] == 0


def test_a_factory_that_was_paused_is_said_so(world):
    cluster = world.jobs["factory"].id.partition(".")[0]
    run("condor_hold", cluster, user="submitter")
    assert [cause["count"] for cause in Answer(cluster).causes if cause["cause"] == "factory_paused"] == [8]


def test_a_job_that_only_waited_starts_where_it_was_said_to(world):
    world.filler.do("condor_rm")
    assert world.jobs["busy"].finished()["LastRemoteHost"].endswith("@small.test")
