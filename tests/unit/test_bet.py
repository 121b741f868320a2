"""A bet in a job's ad, evaluated by HTCondor's own library, and who may be given one."""

import pytest

from condor_hooks.autosize import bet
from condor_hooks.autosize.decision import Situation
from condor_hooks.autosize.plan import plan
from condor_hooks.autosize.settings import Rules
from condor_hooks.classads import Expression
from condor_hooks.pool import moments
from condor_hooks.pool.ads import is_true, whole_number
from condor_hooks.pool.policies import Policies, rounded_by_schedd
from condor_hooks.workflows.snakemake import held_timeout
from harness.ads import NOW, START, finished, held, idle, pasts_of, queue_of
from harness.plans import SMALL, decided, planned, pool_with, request_after

SNAKEMAKE = {"JobBatchName": "sort-1", "Arguments": "-m snakemake --target-jobs sort"}


def with_values(ad, values):
    return {**ad, **{name: Expression(text) for name, text in values.items()}}


def lowered(**changes):
    ad = idle(**changes)
    return with_values(ad, decided(ad, SMALL).values)


def job_of(ad):
    (job,) = queue_of([ad], pool_with()).values()
    return job


def started(**changes):
    return moments.started(moments.at(job_of(lowered(**changes)).ad, NOW))


def ended(running, **how):
    return moments.changed(moments.exited(running), **how)


@pytest.mark.parametrize(
    ("job", "lowers_all", "right"),
    [
        ({"AutoSize": True}, False, None),
        ({"AutoSizeLower": True}, False, 128),
        ({}, True, 128),
        ({"AutoSizeLower": False}, True, None),
        ({"AutoSizeLower": True, "AutoSize": False}, True, None),
    ],
)
def test_only_its_owner_can_agree(job, lowers_all, right):
    assert request_after(idle(**job), SMALL, rules=Rules(lowers_all=lowers_all)) == right


def test_nothing_is_added_to_a_job_that_may_not_be_lowered():
    others = [idle(128, Cmd="/a/other"), *[idle(2048, Cmd="/a/node", KeepClaimIdle=20)] * 8]
    (edit,) = planned([idle(AutoSizeLower=True), *others], SMALL, rules=Rules()).edits
    assert len(edit.ids) == 1


@pytest.mark.parametrize(("requests", "right"), [([2048], 1024), ([2048, 2048], 512), ([2048, 1024, 512], 128)])
def test_it_cuts_in_steps(requests, right):
    assert request_after(idle(2048), [finished(20, mb, AutoSizeOriginalMemory=2048) for mb in requests]) == right


def test_jobs_that_are_lowered_at_different_times_have_the_same_requirements():
    pool = pool_with()
    situation = Situation(pasts_of(SMALL), pool, Rules(lowers_all=True), NOW + 5)
    (edit,) = plan(queue_of([lowered(), idle()], pool), situation).edits
    assert edit.values["AutoSizeFits"] == lowered()["AutoSizeFits"].text


def test_jobs_that_differ_in_their_disk_share_an_edit():
    assert len(planned([idle(RequestDisk=1000 + number) for number in range(50)], SMALL).edits) == 1


@pytest.mark.parametrize(
    ("how", "own", "is_held"),
    [
        ({}, {}, False),
        ({"ExitCode": 1}, {}, True),
        ({"ExitBySignal": "true"}, {}, True),
        ({"ChirpOomKills": 1, "ChirpUsageRunStart": NOW}, {}, True),
        ({"ExitCode": 7}, {"JobSuccessExitCode": 7}, False),
    ],
)
def test_which_exits_lose_it(how, own, is_held):
    assert is_true("OnExitHold", ended(started(**own), **how)) is is_held


def test_the_request_is_low_for_the_first_run_only():
    first = started()
    waiting = moments.released(moments.held(first, 3, 0))
    stages = (first, moments.held(first, 3, 0), moments.evicted(first), waiting, moments.started(waiting))
    assert [whole_number("RequestMemory", ad) for ad in stages] == [128, 1024, 1024, 1024, 1024]


def test_only_the_hold_that_ends_the_first_run_is_released():
    first = moments.held(started(), 21, 102)
    waiting = moments.released(first)
    holds = (first, moments.held(waiting, 26, 0), moments.held(moments.started(waiting), 21, 102))
    assert [is_true("PeriodicRelease", moments.later(ad, 60)) for ad in holds] == [True, False, False]


def test_its_own_policies_come_back_as_they_were():
    own = {
        "OnExitHold": 'ExitCode == 3 && MY.NumJobStarts > 1 && Note != "NumHolds"',
        "PeriodicRemove": "NumHolds > 4",
        "PeriodicRelease": "(NumHolds < 3) || Other",
    }
    job = job_of(lowered(**{name: Expression(text) for name, text in own.items()}))
    assert job.has_a_bet
    assert own.items() <= bet.giving_back(job, "").items()


def test_idle_siblings_get_their_requests_back_once_a_bet_is_lost():
    lost = {**lowered(), **held(HoldReasonCode=3), "RequestMemory": lowered()["RequestMemory"], "LastJobStatus": 2}
    of_lost, of_sibling = planned([lost, lowered()], SMALL).decisions.values()
    assert (of_lost.values["RequestMemory"], of_lost.release) == ("1024", True)
    assert of_sibling.values["RequestMemory"] == "1024"


@pytest.mark.parametrize(
    ("job", "rules", "pool", "words"),
    [
        ({"ToilJobName": "sort"}, {}, {}, "Toil removes a held job"),
        ({"JobBatchName": "nf-sort", "Cmd": "/w/.command.run"}, {}, {}, "first exit status"),
        ({"Cmd": "/w/snakejob.sort.1.sh"}, {}, {}, "first exit status"),
        (SNAKEMAKE, {}, {}, "may be set to fail a held job"),
        (SNAKEMAKE, {"held_timeout": 0}, {}, "held for 0 s"),
        ({"DAGNodeName": "sort1"}, {}, {"most_holds_of_a_node": 1}, "DAGMAN_MAX_JOB_HOLDS"),
    ],
)
def test_no_bet_is_made_that_a_manager_would_not_let_be_undone(job, rules, pool, words):
    decision = decided(idle(**job), [finished(60, **job)] * 3, pool_with(**pool), Rules(lowers_all=True, **rules))
    assert decision.is_left
    assert words in decision.said


@pytest.mark.parametrize(
    ("command", "profile", "right"),
    [
        ("./run.sh", None, None),
        ("snakemake -j 4", None, 14400),
        ("snakemake --htcondor-held-timeout 0", None, 0),
        ("sh -c 'snakemake --htcondor-held=30'", None, 30),
        ("snakemake --profile mine", "mine", 0),
        ("snakemake", "profiles/default", 0),
        ("snakemake -s flow/Snakefile", "flow/profiles/default", 0),
    ],
)
def test_snakemakes_timeout_is_found(tmp_path, monkeypatch, command, profile, right):
    monkeypatch.chdir(tmp_path)
    if profile:
        (tmp_path / profile).mkdir(parents=True)
        (tmp_path / profile / "config.v8+.yaml").write_text("executor: htcondor\nhtcondor-held-timeout: 0\n")
    assert held_timeout(command.split()) == right


MOST = {"submit_requirements": {"SUBMIT_REQUIREMENT_Most": "RequestMemory <= 2048"}}
FORGED = {"AutoSizeMemory": 128, "AutoSizeOriginalMemory": 4000}


@pytest.mark.parametrize("pool", [MOST, {"protected": frozenset({"requestmemory"})}], ids=["submit", "protected"])
@pytest.mark.parametrize(
    "job",
    [
        idle(128, **FORGED),
        idle(128, NumJobStarts=1, JobCurrentStartDate=START, **FORGED),
        held(128, **FORGED),
        held(128, HoldReasonCode=3, AutoSizeBet=128, **FORGED),
        idle(Expression("1024 - AutoSizeCut"), AutoSizeCut=896, AutoSizeBet=256, **FORGED),
    ],
    ids=["idle", "evicted", "held for memory", "held by itself", "a forged bet"],
)
def test_a_forged_original_request_gains_nothing(job, pool):
    history = [finished(60, 512, AutoSizeOriginalMemory=4000)] * 3
    assert "4000" not in decided(job, history, pool_with(**pool)).values.get("RequestMemory", "")


def test_a_forged_original_request_does_not_lift_the_sites_maximum():
    raised = held(2000, AutoSizeOriginalMemory=4000)
    assert request_after(raised, rules=Rules(max_mb=2500)) == 2500


@pytest.mark.parametrize(("holds", "is_released"), [(2, True), (3, False)])
def test_a_job_gets_no_more_releases_than_its_owner_could_give_it(holds, is_released):
    assert decided(held(NumHolds=holds), pool=pool_with(most_releases=2)).release is is_released


def test_a_nextflow_task_is_not_paused_where_its_releases_are_counted():
    values = decided(held(Cmd="/w/.command.run"), pool=pool_with(most_releases=5)).values
    assert ("RequestMemory" in values, "PeriodicHold" in values) == (True, False)


@pytest.mark.parametrize(("rule", "right"), [("0", 1100), ("2", 1100), ("3", 2000), ("25%", 1250), ("soon", 1100)])
def test_the_schedds_rounding(rule, right):
    assert rounded_by_schedd(1100, rule) == Policies(rounding={"requestmemory": rule}).rounded("RequestMemory", 1100)
    assert rounded_by_schedd(1100, rule) == right


def test_a_rescue_is_not_rounded_past_the_largest_slot():
    assert request_after(held(3000), pool=pool_with(rounding={"requestmemory": "3"})) == 4000
