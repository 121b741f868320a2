"""`top`, on jobs that hang, grow and lag, with a DAG and a factory that are under way."""

import json
import os
import pty
import signal
import subprocess
from types import SimpleNamespace

import pytest

from harness.pool import PATIENCE, wait_for
from harness.why import Answer, history_ids, hooks, queue_ids, said, submit_dag

PYTHON = "#!/usr/bin/python3 -IS\nimport time\n"
HANGS = PYTHON + "while time.process_time() < 1: pass\ntime.sleep(900)\n"
GROWS = PYTHON + "x = [b'x' * (150 << 20)]\nfor _ in range(36):\n    time.sleep(0.5)\n    x.append(b'x' * (2 << 20))\n"
GROWS += "time.sleep(900)\n"
# A fifth of a core, without a pause that a sample could fall into.
WORKS = f"""{PYTHON}
while True:
    began = time.process_time()
    while time.process_time() < began + 0.02: pass
    time.sleep(0.08)
"""
DAG = {
    "work.dag": "JOB fetch1 fetch.sub\nJOB fetch2 fetch.sub\nJOB sort1 sort.sub\nJOB sort2 sort.sub\n"
    "JOB merge1 merge.sub\nPARENT fetch1 CHILD sort1\nPARENT sort1 CHILD sort2\nPARENT sort2 CHILD merge1\n",
    "fetch.sub": "executable = /bin/true\nqueue\n",
    "sort.sub": "executable = /bin/sleep\narguments = 900\nqueue\n",
    "merge.sub": "executable = /bin/true\nqueue\n",
}


def look(*words):
    return json.loads(hooks("top", "--json", *words).stdout)


def concerns(found, job_id):
    return {each["cause"]: each["sentence"] for each in found["need_a_look"] if each["job"] == job_id}


@pytest.fixture(scope="module")
def world(pool):
    pool.set_up("job-pid", route="wrapper")
    jobs = {
        "hangs": pool.submit(HANGS, batch_name="hangs"),
        "grows": pool.submit(GROWS, batch_name="grows", request_memory=256),
        "works": pool.submit(WORKS, batch_name="works"),
        "lags": pool.submit("[ $1 != 0 ] || sleep 900", arguments="$(Process)", count=7, batch_name="lags"),
        "mixed": pool.submit(
            "exit $(($1 == 1))",
            arguments="$(Process)",
            count=9,
            batch_name="mixed\x1b[2J",
            max_materialize=2,
            requirements="ProcId < 3",
            periodic_hold="ProcId == 3",
        ),
    }
    _, dag = submit_dag(pool, DAG)

    def is_ripe():
        found = look()
        # The meter publishes as the growing job passes 70% of its slot, and its full size only a minute later.
        has_grown = any(step["step"] == "grows" and step.get("peak_mb", 0) > 218 for step in found["steps"])
        has_hung = "no_cpu" in concerns(found, jobs["hangs"].id)
        return has_grown and has_hung and "slow" in concerns(found, jobs["lags"].id) and found

    wait_for(
        lambda: queue_ids("JobStatus == 2 && time() - JobCurrentStartDate > 62") >= {jobs["hangs"].id, jobs["lags"].id},
        "a minute",
        2,
    )
    wait_for(lambda: queue_ids("JobStatus == 5") and len(history_ids("DAGManJobId > 0")) >= 2, "the other jobs", 1)
    yield SimpleNamespace(jobs=jobs, dag=dag, found=wait_for(is_ripe, "the hang and the growth to show", 3))
    pool.drain_queue()


def counts(step):
    return {name: step[name] for name in ("succeeded", "running", "idle", "held", "failed", "pending") if step[name]}


def step_of(world, name):
    (step,) = (step for step in world.found["steps"] if step["step"].startswith(name))
    return step


def test_a_job_that_computed_and_then_hung_needs_a_look(world):
    assert "next to no CPU for" in concerns(world.found, world.jobs["hangs"].id)["no_cpu"]


def test_a_job_that_works_does_not(world):
    assert concerns(world.found, world.jobs["works"].id) == {}


def test_a_job_near_its_limit_needs_a_look(world):
    assert "% of its 256 MB of memory" in concerns(world.found, world.jobs["grows"].id)["near_memory_limit"]


def test_a_job_far_slower_than_its_siblings_needs_a_look(world):
    assert "its 6 finished siblings took" in concerns(world.found, world.jobs["lags"].id)["slow"]


def test_no_time_left_is_given_for_a_step_whose_last_job_is_overdue(world):
    assert "seconds_left" not in step_of(world, "lags")


def test_a_peak_stands_beside_its_request_with_its_age(world):
    step = step_of(world, "grows")
    assert (step["request_mb"], step["peak_is_lower_bound"]) == (256, True)
    assert 218 < step["peak_mb"] < 256
    assert 0 <= step["figures_age_seconds"] < PATIENCE


def test_the_whole_includes_jobs_not_yet_materialized(world):
    assert counts(step_of(world, "mixed")) == {"succeeded": 2, "failed": 1, "held": 1, "idle": 1, "pending": 4}


def test_the_whole_includes_dag_nodes_not_yet_submitted(world):
    assert {step["step"].split()[0]: counts(step) for step in look(world.dag)["steps"]} == {
        "fetch": {"succeeded": 2},
        "sort": {"running": 1, "pending": 1},
        "merge": {"pending": 1},
    }


def test_why_tells_the_same_jobs(world):
    job = world.jobs["grows"]
    assert "is running near the limit of memory" in said(Answer(job.id)[job])


def test_into_a_pipe_it_prints_plain_text_once(world):
    text = hooks("top").stdout
    assert text.count("the queue is as of") == 1
    assert all(line.isprintable() for line in text.split("\n"))
    assert [line.split()[1:3] for line in text.splitlines() if line.startswith("lags ")] == [["########..", "6"]]


def test_on_a_terminal_it_follows_the_queue_until_ctrl_c(pool, world):
    ours, theirs = pty.openpty()
    # It is tall, as a short one hides finished steps, of which earlier tests may have left many.
    environment = {"PATH": "/usr/bin", "TERM": "xterm", "COLUMNS": "120", "LINES": "500"}
    process = subprocess.Popen(["condor-hooks", "top"], stdout=theirs, user="submitter", env=environment)
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(pattern):
        try:
            screen.extend(os.read(ours, 1 << 20))
        except BlockingIOError:
            pass
        return pattern in screen

    try:
        wait_for(lambda: shows(b"hangs"), "the first look")
        pool.submit("true", batch_name="latecomer").finished()
        wait_for(lambda: shows(b"latecomer"), "a later look")
        process.send_signal(signal.SIGINT)
        wait_for(lambda: shows(b"") and process.poll() is not None, "it to end")
        assert process.returncode == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
