"""Only its owner can agree to a bet on a job, and a lost one costs one run."""

import json
import shutil
from pathlib import Path

import pytest

from harness.autosize import GATED, HOG, LOWER, SMALL_NODE, autosize, autosize_daemons, hog, node_fixture
from harness.pool import Job, run, wait_for, write_executable

NODE = f"{SMALL_NODE}MEMORY = 32000\nNUM_CPUS = 32\nCLAIM_WORKLIFE = 0\nUSER_JOB_WRAPPER = /opt/site_wrapper\n"
# A job that ends while others wait for a slot may hand on its claim, which the worker then refuses. That ends a bet
# before its run, so the wrapper can keep the jobs until all have started. It forks nothing, which keeps a peak exact.
BARRIER = Path("/opt/barrier")
SITE_WRAPPER = f"""#!/bin/bash
while [[ -p {BARRIER} ]]; do read -t 0.2 <>{BARRIER}; done 2>/dev/null
[[ -z $IS_LIMITED ]] || ulimit -v $(awk '/^Memory =/ {{print $3 * 1024}}' $_CONDOR_MACHINE_AD)
exec "$@"
"""
ASKED, LOWERED = 512, 256
IS_LOWERED = f"grep -q '^Memory = {LOWERED}$' $_CONDOR_MACHINE_AD"
CHIRP = "/usr/libexec/condor/condor_chirp set_job_attr_delayed"
READS_ITS_REQUEST = f"""#!/usr/bin/python3
import os, re, sys, classad2
text = open(os.environ["_CONDOR_JOB_AD"]).read()
first_number = int(re.search(r"(?m)^RequestMemory = (\\d+)", text)[1])
sys.exit(min(first_number, classad2.parseOne(text).eval("RequestMemory")) < {ASKED})
"""
# Each runs well as submitted, and ends badly with less.
LOSERS = {
    "exit code": {"script": f"! {IS_LOWERED}"},
    "signal": {"script": f"! {IS_LOWERED} || kill -9 $$"},
    "reads its request": {"script": READS_ITS_REQUEST},
    "a site's ulimit": {"script": "python3 -c 'import mmap; mmap.mmap(-1, 300 << 20)'", "environment": "IS_LIMITED=1"},
    "held for memory": {"script": HOG, "arguments": "300 0"},
    "no output": {"script": f"{IS_LOWERED} || touch result", "transfer_output_files": "result"},
    "its own hold": {"script": f"! {IS_LOWERED}", "on_exit_hold": "ExitCode != 0"},
    "no retries": {"script": f"! {IS_LOWERED}", "max_retries": 0},
    "evicted": {"script": f"! {IS_LOWERED} || {{ echo waiting; sleep 600; }}", "stream_output": True},
}
# Each fails whatever it has, and tries twice.
RETRIES = {
    "max_retries": {"script": "exit 3", "max_retries": 1},
    "max_retries after a hold": {"script": HOG, "arguments": "300 0 3", "max_retries": 1},
    "on_exit_remove": {"script": "exit 3", "on_exit_remove": "ExitCode == 0 || NumJobStarts >= 2"},
    "periodic_release": {
        "script": "exit 3",
        "on_exit_hold": "ExitCode != 0 && NumHolds =!= 1",
        "periodic_release": "NumHolds < 2",
    },
}


@pytest.fixture(scope="module", autouse=True)
def _a_site_wrapper(pool):
    write_executable("/opt/site_wrapper", SITE_WRAPPER)


_node = node_fixture(NODE)


def seed(pool, *batches):
    """One small job of each kind finishes, which is ground for halving the request."""
    for job in [hog(pool, 20, ASKED, name, seconds=4) for name in batches]:
        assert job.finished()["ExitCode"] == 0


def bettor(pool, batch, commands):
    return pool.submit(batch_name=batch, request_memory=ASKED, **GATED, **LOWER, **commands)


def twins(pool, batch, commands):
    """The one that may be lowered, and the one that has opted out."""
    return bettor(pool, batch, commands), bettor(pool, batch, {**commands, "MY_AutoSize": False})


def start_once_lowered(*jobs):
    for job in jobs:
        job.wait_in_queue(lambda ad: ad["RequestMemory"] == LOWERED, "the bet")
    run("condor_qedit", "submitter", "Go", "true")


@pytest.fixture(scope="module", params=["running", "not there"])
def pairs(pool, request):
    is_running = request.param == "running"
    pool.set_up("job-usage", *["autosize"] * is_running, config=NODE)
    cases = {**LOSERS, **RETRIES}
    seed(pool, *(f"{name} {is_running}" for name in cases))
    found = {name: twins(pool, f"{name} {is_running}", commands) for name, commands in cases.items()}
    if not is_running:
        autosize("watch", "--once")
    run("mkfifo", "-m", "666", BARRIER)
    try:
        start_once_lowered(*(ours for ours, _ in found.values()))
        for job in (job for pair in found.values() for job in pair):
            job.wait_for_event("Job executing")
    finally:
        BARRIER.unlink()
    found["evicted"][0].wait_for_output("waiting")
    found["evicted"][0].do("condor_vacate_job", "-fast")
    return found


@pytest.mark.parametrize("case", LOSERS)
def test_a_lowered_job_that_ends_badly_runs_again_as_submitted(pairs, case):
    ours, control = (job.finished() for job in pairs[case])
    assert (control["ExitCode"], control["NumJobStarts"]) == (0, 1)
    assert (ours["ExitCode"], ours["NumJobStarts"], ours["MemoryProvisioned"]) == (0, 2, ASKED)


@pytest.mark.parametrize("case", RETRIES)
def test_the_lowered_run_uses_up_none_of_its_own_retries(pairs, case):
    ours, control = (job.finished() for job in pairs[case])
    assert [(ad["ExitCode"], ad["NumJobStarts"]) for ad in (ours, control)] == [(3, 3), (3, 2)]


def test_why_and_the_report_tell_of_the_lost_bet(pairs):
    failed, mended = pairs["max_retries"][0], pairs["reads its request"][0]
    batch = mended.finished()["JobBatchName"]
    failed.finished()
    said = " ".join(run("condor-hooks", "why", failed.id, user="submitter").stdout.split())
    assert f"Autosize had lowered {failed.id} to {LOWERED} MB" in said
    (group,) = json.loads(run("condor-hooks", "report", batch, "--format", "json", stdin=-3).stdout)["groups"]
    assert (group["suggested_request_mb"], group["basis"]) == (ASKED, "lost bet")


def test_a_lowered_job_whose_child_is_killed_runs_again(pool):
    pool.set_up("job-usage", config=NODE)
    seed(pool, "child")
    pool.set_up(config=NODE)  # or the meter would put the figure right
    script = f"! {IS_LOWERED} || {{ {CHIRP} ChirpOomKills 1; {CHIRP} ChirpUsageRunStart JobCurrentStartDate; }}"
    ours = bettor(pool, "child", {"script": script})
    autosize("watch", "--once")
    start_once_lowered(ours)
    assert (ours.finished()["NumJobStarts"], ours.finished()["RequestMemory"]) == (2, ASKED)


def test_a_site_that_rescues_everyone_lowers_nobody(pool):
    pool.set_up("job-usage", "autosize", config=f"{NODE}CONDOR_HOOKS_AUTOSIZE_JOBS = true")
    seed(pool, "rows", "node")
    folder = pool.new_folder()
    script = f"echo row >>{folder}/rows && mkdir {folder}/made && exec ./hog 300 3"
    commands = {"files": {"hog": HOG}, "transfer_input_files": "hog", "request_memory": ASKED, **GATED}
    job = pool.submit(script, folder=folder, batch_name="rows", **commands)
    wait_for(lambda: any("AutoSizeLower" in line and job.id in line for line in pool.syslog), "autosize to leave it")
    run("condor_qedit", job.id, "Go", "true")
    assert (job.finished()["ExitCode"], job.read("rows")) == (0, "row\n")
    assert "autosize" not in job.finished().text.lower()

    node = hog(pool, 20, ASKED, "node", MY_AutoSize=None)
    dag = "CONFIG dag.conf\nJOB a1 job.sub\nJOB a2 large.sub\nPARENT a1 CHILD a2\n"
    files = {
        "w.dag": dag,
        "dag.conf": "DAGMAN_MAX_JOB_HOLDS = 1\n",
        "large.sub": node.read("job.sub").replace("= 20 1", "= 300 1"),
    }
    for name, text in files.items():
        write_executable(node.folder / name, text, owner="submitter")
    said = run("condor_submit_dag", "w.dag", user="submitter", cwd=node.folder).stdout
    assert Job(pool, f"{said.split('to cluster ')[1].split('.')[0]}.0", node.folder).finished()["ExitCode"] == 0


def test_status_and_the_report_say_what_the_line_would_save(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    hog(pool, 20, 8192, "far too large", seconds=4).finished()
    assert "`+AutoSizeLower = true` would have saved" in autosize("status", "far too large")
    text = run("condor-hooks", "report", "far too large", "--format", "json", stdin=-3).stdout
    assert "With `+AutoSizeLower = true`, autosize would save" in text


def test_a_kind_that_lost_a_bet_is_not_lowered_so_far_again(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    seed(pool, "once bitten")
    first = bettor(pool, "once bitten", {"script": READS_ITS_REQUEST})
    start_once_lowered(first)
    assert first.finished()["NumJobStarts"] == 2
    seed(pool, *["once bitten"] * 10)
    second = bettor(pool, "once bitten", {"script": "true"})
    assert "failed when it was lowered" in autosize("watch", "--once", "--dry-run", second.id)
    pool.drain_queue()


def test_when_a_kind_really_fails_its_waiting_jobs_get_their_requests_back(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    seed(pool, "broken")
    batch = pool.submit("exit 1", batch_name="broken", request_memory=ASKED, count=6, **LOWER, **GATED)
    jobs = [Job(pool, f"{batch.id.split('.')[0]}.{process}", batch.folder) for process in range(6)]
    jobs[-1].wait_in_queue(lambda ad: ad["RequestMemory"] == LOWERED, "the bet")
    run("condor_qedit", jobs[0].id, "Go", "true")
    jobs[-1].wait_in_queue(lambda ad: ad["RequestMemory"] == ASKED, "the end of the bet")
    run("condor_qedit", "submitter", "Go", "true")
    assert [job.finished()["NumJobStarts"] for job in jobs] == [2, 1, 1, 1, 1, 1]


def test_bets_that_are_running_outlast_a_disable_and_a_restart_of_the_schedd(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    seed(pool, "orphans")
    waits = "echo waiting; until [ -e /home/submitter/go ]; do sleep 0.2; done"
    endings = [f"! {IS_LOWERED}", "exec ./hog 300 0", "exec ./hog 300 0"]
    common = {"stream_output": True, "files": {"hog": HOG}, "transfer_input_files": "hog"}
    jobs = [bettor(pool, "orphans", {"script": f"{waits}; {ending}", **common}) for ending in endings]
    start_once_lowered(*jobs)
    for job in jobs:
        job.wait_for_output("waiting")
    run("condor-hooks", "disable", "autosize")
    pool.reconfigure()
    wait_for(lambda: not autosize_daemons(), "its end")
    pool.restart_schedd()
    for job in jobs:
        job.wait_for_event("Job reconnected")
    Path("/home/submitter/go").touch()
    assert [(job.finished()["ExitCode"], job.finished()["RequestMemory"]) for job in jobs] == [(0, ASKED)] * 3


def test_jobs_that_are_lowered_one_after_another_share_an_autocluster(pool):
    pool.set_up("job-usage", "autosize", config=NODE)
    pool.drain_queue()
    seed(pool, "trickle")
    for _ in range(5):
        job = hog(pool, 20, ASKED, "trickle", requirements="TARGET.IsNowhere", **LOWER)
        job.wait_in_queue(lambda ad: ad["RequestMemory"] == LOWERED and ad["ServerTime"] > ad["QDate"], "the bet")

    def autoclusters():
        found = run("condor_q", "-allusers", "-af", "AutoClusterId").stdout.split()
        return "undefined" not in found and found

    assert len(set(wait_for(autoclusters, "every job's autocluster", pause=0.5))) == 1
    pool.drain_queue()


def test_jobs_that_the_last_release_had_lowered_finish_after_the_upgrade(pool):
    old = Path("/opt/release-2358add")
    old.mkdir()
    run("tar", "-xf", "/release-2358add.tar", "-C", old)
    pool.set_up(config=NODE)
    wait_for(lambda: not autosize_daemons(), "its end")
    Path("/var/spool/condor/condor-hooks-autosize.json").unlink(missing_ok=True)
    run("make", "-s", "install", cwd=old)
    try:
        pool.set_up("job-usage", "autosize", config=NODE)
        seed(pool, "old")
        script = "echo waiting; until [ -e /home/submitter/upgraded ]; do sleep 0.2; done; exec ./hog 300 0"
        common = {"files": {"hog": HOG}, "transfer_input_files": "hog", "stream_output": True, **GATED}
        jobs = [pool.submit(script, batch_name="old", request_memory=ASKED, MY_AutoSize=True, **common) for _ in "ab"]
        for job in jobs:
            job.wait_in_queue(lambda ad: ad["RequestMemory"] == 128, "its lowering")
        run("condor_qedit", jobs[0].id, "Go", "true")
        jobs[0].wait_for_output("waiting")
    finally:
        pool.install()
        pool.reconfigure()
        shutil.rmtree(old)
    jobs[1].wait_in_queue(lambda ad: ad["RequestMemory"] == ASKED, "its request back")
    run("condor_qedit", jobs[1].id, "Go", "true")
    Path("/home/submitter/upgraded").touch()
    assert [(job.finished()["ExitCode"], job.finished()["NumJobStarts"]) for job in jobs] == [(0, 2), (0, 1)]
