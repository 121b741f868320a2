"""The black-hole rule, on made-up endings. The ads' attributes are those that HTCondor 23.9.6 and 25.14.1 write."""

import json
import os
from types import SimpleNamespace

import classad2
import pytest

from condor_hooks.classads import format_ad, parse_ad
from condor_hooks.htcondor.settings import Settings
from condor_hooks.probes import pool_wide
from condor_hooks.probes.black_hole import elsewhere, inquiry, small_job, watcher
from condor_hooks.probes.black_hole.history import Ending, HistoryTail, ending_of
from condor_hooks.probes.black_hole.judge import Judge, Limits
from condor_hooks.probes.pool_wide import is_common_fault
from harness.pool import write_executable

LIMITS = Limits(short_seconds=30, failures=8, pause_seconds=600, turn_seconds=30)
OLD, NEW = (23, 9, 6), (25, 14, 1)
RAN = {"JobDuration": 0.1, "JobStartDate": 999, "JobState": "Exited", "ExitBySignal": False}
OWN_ACCORD = {"ToE": {"How": "OF_ITS_OWN_ACCORD", "When": 999}}
GOOD, BAD, NEITHER = True, False, None


def as_ad(values):
    return parse_ad(format_ad(values))


ENDINGS = {
    "success": (NEW, {**RAN, "ExitCode": 0}, GOOD),
    "its own code for success": (NEW, {**RAN, "ExitCode": 3, "JobSuccessExitCode": 3}, GOOD),
    "a quick failure": (NEW, {**RAN, "ExitCode": 1}, BAD),
    "a quick failure, by its own tag": (OLD, {**RAN, **OWN_ACCORD, "ExitCode": 1}, BAD),
    "a crash": (NEW, {**RAN, "ExitBySignal": True, "ExitSignal": 7}, BAD),
    "a slow failure": (NEW, {**RAN, "ExitCode": 1, "JobDuration": 30}, GOOD),
    "killed": (NEW, {**RAN, "ExitBySignal": True, "ExitSignal": 15}, NEITHER),
    "a shell's code for that": (NEW, {**RAN, "ExitCode": 143}, NEITHER),
    "evicted": (NEW, {**RAN, "ExitCode": 1, "VacateReason": "Claim deactivated"}, NEITHER),
    "evicted with code 0": (NEW, {**RAN, "ExitCode": 0, "VacateReason": "Claim deactivated"}, NEITHER),
    "evicted, so without the tag": (OLD, {**RAN, "ExitCode": 1}, NEITHER),
    "evicted, with an earlier run's tag": (
        OLD,
        {**RAN, "ExitCode": 1, "ToE": {"How": "OF_ITS_OWN_ACCORD", "When": 900}},
        NEITHER,
    ),
    "held as it could not start": (NEW, {**RAN, "ExitCode": 127, "VacateReason": "held"}, BAD),
    "never started": (OLD, {"ExitBySignal": False}, BAD),
    "never started, and its starter had to be killed": (NEW, {"JobStatus": 3, "RemoteWallClockTime": 41}, BAD),
    "never started, with an earlier run's ending": (NEW, {**RAN, "ExitCode": 0, "JobStartDate": 900}, BAD),
    "removed during its input transfer": (NEW, {"VacateReason": "Claim deactivated"}, NEITHER),
    "drained during its input transfer": (OLD, {"BadputCausedByDraining": True}, NEITHER),
    "its starter died": (NEW, {"JobStatus": 3, "JobState": "Running"}, NEITHER),
}


@pytest.mark.parametrize("case", ENDINGS)
def test_what_an_ending_says_of_the_node(case):
    htcondor, attributes, expected = ENDINGS[case]
    ad = as_ad({"User": "a", "JobStatus": 4, "CompletionDate": 1000, "RemoteWallClockTime": 2, **attributes})
    ending = ending_of(ad, 30, htcondor)
    assert (ending and ending.is_good) == expected


def test_jobs_are_of_one_kind_by_user_executable_and_batch():
    job = {"User": "a", "Cmd": "/bin/x", "JobBatchName": "b", "CompletionDate": 1000, "ProcId": 0}
    changes = ({}, {"ProcId": 1}, {"User": "c"}, {"Cmd": "/bin/y"}, {"JobBatchName": "c"})
    kinds = [ending_of(as_ad({**job, **change}), 30, NEW).kind for change in changes]
    assert (kinds[0] == kinds[1], len(set(kinds))) == (True, 4)


def made(users, start=1000):
    """A job a second, for each letter. A capital succeeds."""
    return [
        Ending(when, user.lower(), when, f"ap#7.{when}#1", user.lower() * 8, is_good=user.isupper())
        for when, user in enumerate(users, start)
    ]


def fed(users, start=1000, judge=None):
    judge = judge or Judge()
    for ending in made(users, start):
        judge.note(ending, LIMITS)
    return judge


@pytest.mark.parametrize(
    ("users", "is_in_doubt"), [("a" * 8, True), ("abababab", True), ("abababa", False), ("ababCabab", False)]
)
def test_failures_in_a_row_raise_a_doubt_and_close_nothing(users, is_in_doubt):
    judge = fed(users)
    assert (judge.state, judge.is_in_doubt(1010, LIMITS)) == ("open", is_in_doubt)


def test_a_doubt_lapses():
    judge = fed("a" * 8)
    judge.tick(1900, LIMITS)
    assert not judge.is_in_doubt(1900, LIMITS)


@pytest.mark.parametrize(("began", "is_in_doubt"), [(100, True), (1003, False)])
def test_only_a_long_job_that_began_after_the_first_failure_clears_the_doubt(began, is_in_doubt):
    judge = fed("a" * 8)
    judge.note_good_start(began)
    assert judge.is_in_doubt(1040, LIMITS) == is_in_doubt


def test_failing_users_wait_a_turn_only_once_in_a_while():
    judge = fed("ababc" + "a" * 600)
    assert (judge.suspect, judge.suspect_until) == ("a,b", 1034)


@pytest.mark.parametrize("serves_others", [False, True])
def test_one_users_evidence_only_bars_that_user(serves_others):
    judge = fed("A" + "a" * 8)
    judge.they_succeed_elsewhere({"a"}, serves_others, 1010, LIMITS)
    judge.tick(1609, LIMITS)
    assert (judge.state, judge.barred) == ("open", "a")
    judge.tick(1610, LIMITS)
    assert (judge.barred, judge.is_in_doubt(1610, LIMITS)) == ("", False)


@pytest.mark.parametrize(("serves_others", "verdict"), [(False, ("closed", "")), (True, ("open", "a,b"))])
def test_a_second_users_evidence_closes_the_node_unless_a_thirds_jobs_run_well(serves_others, verdict):
    judge = fed("C" + "a" * 8)
    judge.they_succeed_elsewhere({"a"}, serves_others, 1010, LIMITS)
    fed("b" * 8, 1011, judge).they_succeed_elsewhere({"b"}, serves_others, 1020, LIMITS)
    assert (judge.state, judge.barred) == verdict


def on_trial():
    judge = fed("a" * 8)
    judge.small_job_failed("it broke", 1010, LIMITS)
    judge.tick(1610, LIMITS)
    return judge


def test_pauses_double_until_a_trial_succeeds():
    judge, pauses = on_trial(), []
    for _ in range(4):
        now = int(judge.until) + 2
        assert fed("aa", now - 1, judge).is_in_doubt(now, LIMITS)
        judge.small_job_failed("it broke", now, LIMITS)
        pauses.append(judge.until - now)
        judge.tick(judge.until - 1, LIMITS)
        assert judge.state == "closed"
        judge.tick(judge.until, LIMITS)
    assert (pauses, judge.since) == ([1200, 2400, 4800, 4800], 1010)
    assert fed("A", int(judge.until), judge).state == "open"


@pytest.mark.parametrize(("began", "state"), [(1200, "trial"), (1611, "open")])
def test_a_job_that_keeps_running_ends_the_trial_that_it_began_in(began, state):
    judge = on_trial()
    judge.note_good_start(began)
    assert judge.state == state


def test_a_trial_ends_if_jobs_fail_without_evidence():
    judge = fed("aaa", 1611, on_trial())
    states = [judge.tick(now, LIMITS) or judge.state for now in (1730, 1731)]
    assert states == ["trial", "open"]


def test_a_common_fault():
    counts = ((1, 1), (2, 2), (2, 3), (200, 400), (201, 400))
    assert [is_common_fault(*each, 50) for each in counts] == [False, False, True, False, True]
    judge = Judge()
    judge.blame_the_pool(990)
    assert not fed("ab" * 9, judge=judge).is_in_doubt(1020, LIMITS)
    assert fed("ab" * 9, 5000, judge).is_in_doubt(5020, LIMITS)


def slot(machine, users="", start=1000, **more):
    recent = elsewhere.recent_jobs_text(made(users, start))
    return {"Machine": machine, "CondorHooksBlackHole": "open", elsewhere.RECENT_JOBS: recent, **more}


def busy(cluster=7, process=1003, began=1001, activity="Busy"):
    return slot("w", GlobalJobId=f"ap#{cluster}.{process}#1", JobStart=began, State="Claimed", Activity=activity)


ELSEWHERE = {
    "they succeed": ([slot("w", "A" * 5)], {"a"}),
    "too few to tell from chance": ([slot("w", "A" * 4)], set()),
    "they fail there too": ([slot("w", "a" * 8)], set()),
    "some fail anywhere": ([slot("w", "AAAaAAAa"), slot("x", "AAAaAAAA")], set()),
    "another kind succeeds": ([slot("w", "B" * 8)], set()),
    "they succeeded before": ([slot("w", "A" * 8, start=980)], set()),
    "they succeed since": ([slot("w", "A" * 8, start=1008)], set()),
    "one node's slots all tell of the same jobs": ([slot("w", "AA")] * 4, set()),
    "beside another black hole": ([slot("w", "A" * 8), slot("x", "A" * 8), slot("y", "a" * 8)], {"a"}),
    "most nodes fail them": ([slot("w", "A" * 8), slot("x", "a" * 8), slot("y", "a" * 8)], set()),
    "its cluster keeps running": ([busy()] * 5, {"a"}),
    "another cluster keeps running": ([busy(cluster=77)] * 5, set()),
    "the jobs before a stretch of bad ones keep running": ([busy(process=999)] * 8, set()),
    "the jobs after it do": ([busy(process=1008)] * 8, set()),
    "the jobs just before it succeeded": ([slot("w", "A" * 5, start=995)], set()),
    "not yet for long": ([busy(began=1006)] * 5, set()),
    "idle claims": ([busy(activity="Idle")] * 5, set()),
    "this node's own jobs": ([slot("here", "A" * 8)], set()),
    "a node without the check": ([{**busy(), "CondorHooksBlackHole": None}] * 5, set()),
}


def cleared_by(slots, streak, closed_at=None):
    """The collector's part is played by HTCondor's own library."""
    wanted = classad2.ExprTree(elsewhere.constraint(streak, "here"))
    found = [as_ad(each) for each in slots if wanted.eval(classad2.ClassAd(each)) is True]
    return elsewhere.users_who_succeed(streak, elsewhere.sightings(found, streak, 1040, 30), closed_at)


@pytest.mark.parametrize("case", ELSEWHERE)
def test_evidence_from_other_nodes(case):
    slots, expected = ELSEWHERE[case]
    assert cleared_by(slots, made("a" * 8)) == expected


def test_in_a_trial_any_job_since_the_closing_is_evidence():
    slots = [slot("w", "A" * 5, start=900)]
    assert [cleared_by(slots, made("aa"), closed_at) for closed_at in (800, 950)] == [{"a"}, set()]


def test_one_job_that_fails_again_and_again_is_no_evidence():
    streak = [ending._replace(job="ap#7.1003#1") for ending in made("a" * 8)]
    assert cleared_by([busy()] * 8, streak) == set()


def test_busy_slots_are_no_evidence_against_transfers_that_are_slow_to_fail():
    streak = [ending._replace(ended=ending.began + 25) for ending in made("a" * 8)]
    assert cleared_by([busy()] * 8, streak) == set()


def proven(**fields):
    return Judge(proven_steps=list(small_job.STEPS), **fields)


@pytest.fixture
def node(tmp_path):
    """Makes an inquiry on a node with these macros and no collector."""
    (tmp_path / "execute").mkdir()

    def make(judge, **macros):
        macros = {"EXECUTE": tmp_path / "execute", "BIN": tmp_path, "SINGULARITY_TEST_SANDBOX": tmp_path, **macros}
        words = [word for name, value in macros.items() for word in (f"{name}:", str(value))]
        return inquiry.Inquiry(judge, Settings(words, inquiry.SETTINGS), LIMITS)

    yield make
    assert os.listdir(tmp_path / "execute") == []


@pytest.mark.parametrize(
    ("macros", "reason"),
    [
        ({}, ""),
        ({"USER_JOB_WRAPPER": "/usr/bin/env"}, ""),
        ({"USER_JOB_WRAPPER": "/bin/false"}, "the wrapper failed with status 1."),
        ({"USER_JOB_WRAPPER": "/bin/true"}, "the wrapper failed with status 0."),
        ({"STARTER.USER_JOB_WRAPPER": "/none/job_wrapper"}, "the wrapper /none/job_wrapper is missing"),
        ({"EXECUTE": "/none"}, "the scratch folder failed"),
        ({"SINGULARITY": "/bin/false"}, ""),
        ({"SINGULARITY": "/bin/false", "SINGULARITY_JOB": "True"}, "the container failed"),
    ],
)
def test_our_small_job_closes_a_node_only_if_it_fails(node, macros, reason):
    judge = fed("abababab", judge=proven())
    node(judge, **macros).advance(1010)
    assert (judge.state, reason in judge.reason) == ("closed" if reason else "open", True)


def test_the_runtime_is_tried_if_the_failing_jobs_have_containers(node):
    judge = proven(streak=[ending._replace(is_in_container=True) for ending in made("a" * 8)])
    node(judge, SINGULARITY="/bin/false").advance(1010)
    assert "the container failed" in judge.reason


@pytest.mark.parametrize(("at_first", "state"), [("exit 1", "open"), ('exec "$@"', "closed")])
def test_a_step_is_evidence_only_if_it_once_worked(node, tmp_path, at_first, state):
    judge = fed("abababab")
    asking = node(judge, USER_JOB_WRAPPER=write_executable(tmp_path / "wrapper", f"#!/bin/sh\n{at_first}"))
    asking.prove_steps()
    write_executable(tmp_path / "wrapper", "#!/bin/sh\nexit 1")
    asking.advance(1010)
    assert judge.state == state


def test_a_wrapper_that_has_come_to_refuse_only_our_job_is_no_evidence(node):
    judge = proven()
    asking = node(judge, USER_JOB_WRAPPER="/bin/false")
    asking.note_good_start(990, 991)
    fed("a" * 8, judge=judge)
    asking.advance(1010)
    assert (judge.state, "wrapper" in judge.proven_steps) == ("open", False)


def test_a_small_job_that_is_slow_is_no_evidence(node, tmp_path, monkeypatch):
    monkeypatch.setattr(small_job, "_TIMEOUT", 0.1)
    judge = fed("a" * 8, judge=proven())
    node(judge, USER_JOB_WRAPPER=write_executable(tmp_path / "slow", "#!/bin/sh\nsleep 600")).advance(1010)
    assert judge.state == "open"


def test_a_lasting_doubt_asks_the_collector_ever_more_seldom(node, monkeypatch):
    asked = []
    monkeypatch.setattr(pool_wide, "condor_tool", lambda *words: asked.append(words) or SimpleNamespace(stdout=""))
    asking = node(fed("a" * 8), EXECUTE="")
    for now in range(1010, 1910):
        asking.advance(now)
    assert 15 <= len(asked) <= 20


def test_the_state_file_of_the_last_release_opens_whole(tmp_path):
    saved = {
        "state": "trial",
        "streak": [[1700, "a@x"]],
        "reason": "8 jobs in a row, of 2 users, failed within 30 s",
        "since": 1007,
        "until": 1607.0,
        "closings": 1,
        "suspect": "a@x",
        "suspect_until": 1034.0,
        "trusted_until": 5.0,
    }
    (tmp_path / "state").write_text(json.dumps({**saved, "trial_failures": 1}))
    judge = watcher.load(tmp_path / "state")
    assert judge == Judge(**{**saved, "streak": [Ending(1700, "a@x", began=1700)]})
    assert fed("b", 1701, judge).is_in_doubt(1701, LIMITS)  # the trial's first failure still counts


def test_history_is_followed_through_a_rotation(tmp_path):
    def append(text):
        with (tmp_path / "history").open("a") as file:
            file.write(text)

    append("N = 0\n*** \n")
    tail = HistoryTail(str(tmp_path / "history"))
    append("N = 1\n*** \nN = ")
    found = [ad.integer("N") for ad in tail.new_ads()]
    append("2\n*** \n")
    (tmp_path / "history").rename(tmp_path / "history.old")
    append("N = 3\n*** \n")
    assert found + [ad.integer("N") for _ in range(2) for ad in tail.new_ads()] == [1, 2, 3]
