"""The trigger under a real schedd."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness.pool import CONFIG_DIR, processes, run, wait_for, write_executable

TRIGGERS = Path("/etc/condor/job-finished.d")
LOG = Path("/var/log/condor/finished-jobs.jsonl")


def records(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return {record["job_id"]: record for record in (json.loads(line) for line in lines if line.endswith("}\n"))}


def delivered(job, path=LOG):
    return wait_for(lambda: records(path).get(job.id), f"the record of {job.id} in {path}")


@pytest.fixture(scope="module", autouse=True)
def _enabled(pool):
    shutil.rmtree(TRIGGERS, ignore_errors=True)
    pool.set_up(
        "job-finished",
        route="wrapper",
        config="CONDOR_HOOKS_TRIGGER_TIMEOUT = 2\nCONDOR_HOOKS_TRIGGER_ATTRIBUTES = Project",
    )
    pool.restart_schedd()


def test_record_matches_history(pool):
    job = pool.burn("brief_spike", MY_Project='"a \\"b\\" \xe9"', request_memory="MY.Base * 2", MY_Base=300)
    ad, record = job.finished(), delivered(job)
    assert (record["id"], record["status"], record["exit_code"]) == (ad["GlobalJobId"], "completed", 0)
    assert (record["peak_rss_kb"], record["request_memory_mb"], record["attributes"]) == (
        ad["ChirpPeakRssKb"],
        600,
        {"Project": 'a "b" \xe9'},
    )
    from_records, from_history = (
        run("condor-hooks", "report", job.id, source).stdout for source in (LOG, "/var/spool/condor/history")
    )
    assert from_records == from_history


def test_bad_triggers_hold_up_nobody_and_lose_nothing(pool):
    Path("/opt/received").mkdir()
    shutil.chown("/opt/received", "condor")
    write_executable(TRIGGERS / "failing", "#!/bin/sh\necho database is down >&2; exit 1")
    write_executable(TRIGGERS / "hanging", "#!/bin/sh\nsleep 986")
    job = pool.submit("true")
    delivered(job)

    def backlog():
        text = run("condor-hooks", "doctor", check=False).stdout
        return (
            "trigger failing. It ended with status 1. database is down" in text
            and "trigger hanging. It ran over 2 s" in text
        )

    wait_for(backlog, "doctor to show both")
    for name in ("failing", "hanging"):
        write_executable(TRIGGERS / name, f"#!/bin/sh\ncat >>/opt/received/{name}")
    for name in ("failing", "hanging"):
        assert delivered(job, Path("/opt/received", name))["id"] == job.finished()["GlobalJobId"]
        (TRIGGERS / name).unlink()
    wait_for(lambda: not any("sleep 986" in line for line in processes().values()), "the hung trigger to be gone")


def test_delivery_through_a_kill_a_restart_and_preen(pool):
    def collectors():
        return [pid for pid, line in processes().items() if "trigger.trigger" in line]

    (collector,) = wait_for(collectors, "the cron job")
    os.kill(collector, signal.SIGSTOP)
    before = pool.submit("true")
    before.finished()
    assert "condor-hooks-finished" not in run("condor_preen", "-verbose").stdout.replace(
        "condor-hooks-finished - OK", ""
    )
    os.kill(collector, signal.SIGKILL)
    during = pool.submit("sleep 3")
    during.wait_for_event("Job executing")
    pool.restart_schedd()
    assert (delivered(before)["exit_code"], delivered(during)["exit_code"], during.count("Job executing")) == (0, 0, 1)
    assert len(collectors()) == 1
    assert "died due to signal 11" not in Path("/var/log/condor/MasterLog").read_text()
    shutil.copy(LOG, f"/out/records-{pool.version[0]}.jsonl")


def test_the_default_log_is_bounded(pool):
    delivered(pool.submit("true"))
    os.truncate(LOG, 100 << 20)
    job = pool.submit("true")
    wait_for(Path(f"{LOG}.old").exists, "the full log to be moved")
    assert delivered(job)["exit_code"] == 0
    assert LOG.stat().st_size < 1 << 20


def test_a_log_that_the_site_names_is_not_bounded_unasked(pool):
    archive = Path("/var/log/condor/archive.jsonl")
    run("sh", "-c", f"truncate -s 100M {archive} && echo >>{archive}", user="condor")
    (CONFIG_DIR / "zzz-read-after-ours").write_text(f"CONDOR_HOOKS_FINISHED_LOG = {archive}\n")
    pool.reconfigure()
    pool.restart_schedd()
    delivered(pool.submit("true"), archive)
    assert archive.stat().st_size > 100 << 20
