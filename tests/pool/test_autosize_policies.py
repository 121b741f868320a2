"""Autosize does no harm, whatever the site's policies. The whole matrix is in tests/soak/test_policy_matrix.py."""

import json
import os
import signal
from pathlib import Path

import pytest

from condor_hooks.autosize.apply import apply
from condor_hooks.autosize.edits import Edit
from condor_hooks.autosize.history import History
from condor_hooks.autosize.passes import Passes
from condor_hooks.autosize.scope import Scope
from condor_hooks.autosize.settings import Rules
from harness.autosize import LOWER, PATIENT, autosize, autosize_daemons, held, hog, node_fixture
from harness.pool import run, wait_for, write_executable
from harness.site_policies import POLICIES, WIDE_NODE, config_of, trial

SITE = """
CONDOR_HOOKS_AUTOSIZE_JOBS = Unmanaged =!= true
CONDOR_HOOKS_AUTOSIZE_TRIES = 4
SYSTEM_PERIODIC_HOLD_NAMES = $(SYSTEM_PERIODIC_HOLD_NAMES) large wasteful
SYSTEM_PERIODIC_HOLD_large = Site =?= "large" && RequestMemory > 2000
SYSTEM_PERIODIC_HOLD_large_REASON = "too much memory"
SYSTEM_PERIODIC_HOLD_wasteful = Site =?= "wasteful" && JobStatus == 2 && MemoryUsage < RequestMemory / 10
SYSTEM_PERIODIC_HOLD_wasteful_REASON = "memory is wasted"
START = TARGET.Site =!= "start" || TARGET.RequestMemory <= 700
SUBMIT_REQUIREMENT_NAMES = Most
SUBMIT_REQUIREMENT_Most = Site =!= "submit" || RequestMemory <= 700
JOB_TRANSFORM_NAMES = Cap Clause
JOB_TRANSFORM_Cap @=end
  REQUIREMENTS Site =?= "transform" && RequestMemory > 700
  SET RequestMemory 700
@end
JOB_TRANSFORM_Clause @=end
  REQUIREMENTS Site =?= "clause" && HasClause =!= true
  SET Requirements ($(MY.Requirements)) && RequestMemory <= 700
  SET HasClause true
@end
"""
CAPS = ("start", "submit", "transform", "clause")
_wide_node = node_fixture(WIDE_NODE)


def site(pool):
    pool.set_up("job-usage", "autosize", config=WIDE_NODE + SITE + config_of(POLICIES))


def logged(pool, job, words):
    wait_for(lambda: any(words in line and job.id in line for line in pool.syslog), f"{words!r} for job {job.id}")


@pytest.fixture(scope="module")
def endings(pool):
    site(pool)
    return trial(pool, POLICIES, ["needs more than its siblings"], "ci", is_sized=True)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_job_that_needs_more_than_its_siblings_completes(endings, policy):
    job, ending = endings[policy, "needs more than its siblings"]
    assert ending == "exit 0", job.read("log")


@pytest.mark.parametrize("policy", POLICIES)
def test_it_was_lowered_just_where_that_is_safe(endings, policy):
    job, _ = endings[policy, "needs more than its siblings"]
    # This stays in the ad of a job that has since been given its request back, as AutoSizeMemory does not.
    assert (job.finished()["AutoSizeOriginalMemory"] is not None) == POLICIES[policy][2]


def test_the_schedds_own_hold_for_memory_is_rescued(pool):
    site(pool)
    ad = hog(pool, 180, 128, "by the schedd", MY_Site='"holds_over_request"').finished()
    assert (ad["ExitCode"], ad["LastHoldReasonCode"]) == (0, 26)


@pytest.fixture(scope="module")
def incurable(pool):
    site(pool)
    return {
        "too large": hog(pool, 20, 3000, "large", MY_Site='"large"'),
        "wasteful": hog(pool, 20, 1024, "wasteful", 600, MY_Site='"wasteful"'),
        "fixed limit": hog(pool, 90, 128, "fixed", 600, periodic_hold="MemoryUsage > 40"),
        "fixed limit with a reason": hog(
            pool, 90, 128, "worded", 600, periodic_hold="MemoryUsage > 40", periodic_hold_reason='"out of memory"'
        ),
        "failure": hog(pool, 90, 64, "failure", "3 3", on_exit_hold="ExitCode != 0"),
    }


@pytest.mark.parametrize("case", ["too large", "wasteful", "fixed limit", "fixed limit with a reason", "failure"])
def test_a_hold_that_more_would_not_cure_stays_and_the_log_says_why(pool, incurable, case):
    job = incurable[case]
    logged(pool, job, "would not cure")
    assert job.queued()["AutoSizeMemory"] is None
    assert job.count("released") == 0


def test_status_counts_the_jobs_left_held_and_says_why(pool, incurable):
    held(incurable["too large"])
    (row,) = json.loads(autosize("status", "large", "--json"))
    assert json.dumps(row["left_held"]) == "1"
    assert "would not cure" in autosize("status", "large")


@pytest.fixture(scope="module")
def capped(pool):
    site(pool)
    return {
        (cap, needs): hog(pool, 20, 512, f"{cap}{needs}", MY_Site=f'"{cap}"', MY_Needs=needs)
        for cap in CAPS
        for needs in (600, 900)
    }


@pytest.mark.parametrize("cap", CAPS)
def test_a_rescue_gets_the_most_that_the_cap_allows(capped, cap):
    assert capped[cap, 600].finished()["RequestMemory"] == 700


@pytest.mark.parametrize("cap", CAPS)
def test_a_job_that_needs_more_than_the_cap_stays_held_and_says_why(capped, cap):
    ad = capped[cap, 900].wait_in_queue(lambda ad: ad["AutoSizeFinalHold"], "autosize to give up")
    assert ad["RequestMemory"] == 700
    assert "left held" in ad["HoldReason"]


def test_what_the_user_said_of_memory_holds(pool):
    site(pool)
    commands = {"batch": "picky", "requirements": "TARGET.Memory >= 2000", **LOWER}
    hog(pool, 20, 3000, **commands).finished()
    assert hog(pool, 20, 3000, **commands).finished()["RequestMemory"] == 2048


def test_a_persons_edit_and_an_opt_out_are_left_alone(pool):
    site(pool)
    waiting = {"batch": "edited", "requirements": "Go =?= true", **LOWER}
    edited, plain = hog(pool, 20, 1024, **waiting), hog(pool, 20, 2048, **waiting)
    opted_out = [hog(pool, 20, 2048, MY_AutoSize=value, **waiting) for value in (0, '"false"')]
    run("condor_qedit", edited.id, "RequestMemory", 2048)
    hog(pool, 20, 2048, "edited").finished()
    plain.wait_in_queue(lambda ad: ad["RequestMemory"] == 1024, "its lowering")
    assert [job.queued()["RequestMemory"] for job in (edited, *opted_out)] == [2048] * 3


def test_doctor_names_the_policies_in_the_way(pool):
    pool.set_up(
        "autosize",
        config=f"{WIDE_NODE}SYSTEM_PERIODIC_REMOVE = JobStatus == 5\n{SITE}".replace('Site =!= "submit" || ', ""),
    )
    problems = run("condor-hooks", "doctor", check=False).stdout.replace("\n", " ").split()
    assert "SYSTEM_PERIODIC_REMOVE" in problems
    assert "SUBMIT_REQUIREMENT_Most" in problems
    assert "SYSTEM_PERIODIC_HOLD_large" not in problems


@pytest.mark.parametrize("is_raised_first", [False, True])
def test_a_persons_hold_in_the_same_second_stays(pool, is_raised_first):
    pool.set_up(config=WIDE_NODE)
    job = hog(pool, 20, 128, "raced", 600, MY_Needs=200)
    second = held(job)["EnteredCurrentStatus"]
    schedd = Scope(f"ClusterId == {job.id.split('.')[0]}")
    (edit,) = Passes(schedd, Rules(), History(""), print).look_and_plan().edits
    if is_raised_first:
        apply(schedd, [Edit(edit.seen, edit.values, ids=edit.ids)])
    job.do("condor_hold", "-reason", "by hand")
    run("condor_qedit", job.id, "EnteredCurrentStatus", second)
    apply(schedd, [edit])
    assert job.queued()["HoldReasonCode"] == 1


def test_nothing_is_raised_while_condor_status_fails(pool):
    pool.set_up(config=WIDE_NODE)
    job = hog(pool, 20, 128, "blind", 600, MY_Needs=200)
    held(job)
    broken = write_executable("/tmp/broken/condor_status", "#!/bin/sh\nexit 1")
    said = autosize("watch", "--once", "blind", env={"PATH": f"{os.path.dirname(broken)}:/usr/bin"})
    assert "no slot is known to fit" in said
    assert job.queued()["RequestMemory"] == 128


def test_a_job_that_we_made_unmatchable_is_put_right(pool):
    pool.set_up(config=WIDE_NODE)
    job = hog(pool, 20, 99_000, "stranded", MY_AutoSizeMemory=99_000, MY_AutoSizeOriginalMemory=128)
    autosize("watch", "--once", "stranded")
    assert job.finished()["ExitCode"] == 0


@pytest.mark.parametrize("setting", ["IMMUTABLE", "PROTECTED"])
def test_a_refusal_is_said_once_and_the_next_job_is_tried(pool, setting):
    pool.set_up(config=WIDE_NODE)
    jobs = [hog(pool, 20, 128, setting, 600, MY_Needs=200), hog(pool, 20, 256, setting, 600, MY_Needs=300)]
    for job in jobs:
        held(job)
    pool.set_up(config=f"{WIDE_NODE}{setting}_JOB_ATTRS = RequestMemory")
    lines = autosize("watch", "--once", setting).splitlines()
    assert [sum("refused" in line and job.id in line for line in lines) for job in jobs] == [1, 1], lines


def test_after_a_damaged_bookmark_it_starts_again_from_the_history(pool):
    pool.set_up("job-usage", config=WIDE_NODE)
    hog(pool, 20, 2048, "bookmark").finished()
    state = json.loads(Path("tests/data/autosize-state-1.json").read_text())
    Path("/var/spool/condor/condor-hooks-autosize.json").write_text(json.dumps({**state, "bookmark": "ClusterId == ("}))
    job = hog(pool, 20, 2048, "bookmark", requirements="false", **LOWER)
    pool.set_up("autosize", config=WIDE_NODE)
    job.wait_in_queue(lambda ad: ad["RequestMemory"] == 1024, "its lowering")
    pool.set_up(config=WIDE_NODE)
    job.wait_in_queue(lambda ad: ad["RequestMemory"] == 2048, "its request back, once autosize is disabled")


@pytest.mark.parametrize("setting", ["WAIT = 3 s", 'WAIT = "soon"', "JOBS = AutoSize ==", "WAIT = 0"])
def test_no_setting_keeps_a_job_from_being_submitted_and_run(pool, setting):
    pool.set_up("autosize", config=f"{WIDE_NODE}CONDOR_HOOKS_AUTOSIZE_{setting}".replace(PATIENT, ""))
    assert hog(pool, 20, 128, "mistyped", 0, **LOWER).finished()["ExitCode"] == 0


def test_a_new_job_starts_though_autosize_is_down(pool):
    pool.set_up("autosize", config=WIDE_NODE.replace(PATIENT, "CONDOR_HOOKS_AUTOSIZE_WAIT = 3\n"))
    (daemon, *_) = wait_for(autosize_daemons, "the daemon")
    os.kill(daemon, signal.SIGSTOP)
    try:
        ad = hog(pool, 20, 128, "unattended", 0, **LOWER).finished()
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert 0 < ad["AutoSizeWaitsUntil"] <= ad["QDate"] + 4
