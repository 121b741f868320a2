"""What a job's owner or the user condor can write gets no more rights through us than they have."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness.autosize import GATED, SMALL_NODE, autosize_daemons, hog
from harness.pool import run, wait_for

LIMITS = "SUBMIT_REQUIREMENT_NAMES = Most\nSUBMIT_REQUIREMENT_Most = RequestMemory <= 2048\n"
SPOOL = Path("/var/spool/condor")


@pytest.fixture(autouse=True)
def _empty_queue(pool):
    yield
    pool.drain_queue()


@pytest.fixture
def roots_own():
    folder = Path("/opt/roots-own")
    folder.mkdir(mode=0o700)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("limit", [LIMITS, "PROTECTED_JOB_ATTRS = RequestMemory"], ids=["submit", "protected"])
def test_a_forged_original_request_is_not_restored(pool, limit):
    pool.set_up("autosize", config=SMALL_NODE + limit)
    job = hog(pool, 20, 128, "forged", MY_AutoSizeMemory=128, MY_AutoSizeOriginalMemory=9000, **GATED)
    wait_for(lambda: any("does not get 9000" in line and job.id in line for line in pool.syslog), "its refusal")
    run("condor-hooks", "autosize", "restore")
    pool.set_up(config=SMALL_NODE + limit)
    wait_for(lambda: not autosize_daemons(), "its end")
    assert job.queued()["RequestMemory"] == 128


@pytest.mark.parametrize("how", ["names it", "links to it", "links to its folder"])
def test_roots_why_shows_no_file_that_the_jobs_owner_could_not_read(pool, roots_own, how):
    pool.set_up()
    job, control = (pool.submit("echo last words >&2; exit 1", error="logs/err", files={"logs/err": ""}) for _ in "ab")
    for each in (job, control):
        each.finished()
    (roots_own / "err").write_text("top secret\n")
    if how == "names it":
        ad = job.finished().text.replace('Err = "logs/err"', f'Err = "{roots_own}/err"')
        (job.folder / "history").write_text(ad.replace('Owner = "submitter"', 'Owner = "root"') + "\n")
    elif how == "links to it":
        (job.folder / "logs/err").unlink()
        (job.folder / "logs/err").symlink_to(roots_own / "err")
    else:
        shutil.rmtree(job.folder / "logs")
        (job.folder / "logs").symlink_to(roots_own)
    said = run("condor-hooks", "why", job.folder / "history" if how == "names it" else job.id).stdout
    assert ("top secret" in said, "Permission denied" in said) == (False, True)
    assert "last words" in run("condor-hooks", "why", control.id).stdout


def test_roots_ps_opens_no_file_that_the_job_could_not(pool, roots_own):
    pool.set_up()
    (roots_own / "ad").write_text('Owner = "top secret"\n')
    job = pool.submit(f"_CONDOR_JOB_AD={roots_own}/ad exec sh -c 'echo ready; exec sleep 600'", stream_output=True)
    job.wait_for_output("ready")
    (row,) = json.loads(run("condor-hooks", "ps", "--json").stdout)
    assert (row["owner"], row["job_id"]) == ("submitter", job.id)


@pytest.mark.parametrize(
    ("name", "command"),
    [("condor-hooks-finished", ["enable", "job-finished"]), ("condor-hooks-black-hole", ["reopen"])],
    ids=["enable", "reopen"],
)
def test_root_follows_no_link_in_the_spool_further_than_condor_could(pool, roots_own, name, command):
    pool.set_up()
    shutil.rmtree(SPOOL / name, ignore_errors=True)
    run("ln", "-s", roots_own, SPOOL / name, user="condor")
    try:
        assert run("condor-hooks", *command, check=False).returncode == 2
    finally:
        (SPOOL / name).unlink()
        pool.forget_setup()
    assert (roots_own.owner(), os.listdir(roots_own)) == ("root", [])
