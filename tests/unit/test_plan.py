"""Autosize's plan: what it changes, what it leaves, and why."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.autosize.pool import Pool
from condor_hooks.autosize.settings import Rules
from condor_hooks.classads import Expression
from condor_hooks.pool.ads import is_true
from condor_hooks.pool.slots import Slots
from harness.ads import MIB, NOW, START, finished, given_up, held, idle
from harness.plans import SMALL, decided, planned, pool_with, request_after, slot

FITS = "TARGET.Memory >= RequestMemory"
BPS = {
    "RequestMemory": Expression("NumJobStarts > 0 ? 128 * pow(2, NumJobStarts) : 128"),
    "PeriodicRelease": Expression("HoldReasonCode =?= 34 && HoldReasonSubCode =?= 0"),
    "EnteredCurrentStatus": NOW,
}


def by_policy(used_mb, request=128, **changes):
    usage = {"MemoryUsage": used_mb, "ResidentSetSize": used_mb * MIB}
    return held(request, **{"HoldReasonCode": 26, "HoldReason": "too much memory", **usage, **changes})


def capped_at_2000(ad):
    return {**ad, "requestmemory": str(min(int(ad["requestmemory"]), 2000))}


def test_an_idle_job_is_lowered_to_what_its_siblings_needed():
    assert request_after(idle(), SMALL) == 128


def test_a_lowered_job_refuses_old_large_slots():
    assert decided(idle(Requirements=Expression(FITS)), SMALL).values["Requirements"] == f"({FITS}) && AutoSizeFits"


def test_so_do_its_owners_other_small_jobs():
    found = planned([idle(), idle(128, Cmd="/a/other"), idle(128, Owner="bob")], SMALL)
    assert ["AutoSizeFits" in decision.values for decision in found.decisions.values()] == [True, True, False]


def test_kinds_with_the_same_change_share_an_edit():
    history = [finished(mb, Cmd=f"/a/{mb}") for mb in (50, 60) for _ in range(3)]
    assert len(planned([idle(Cmd="/a/50"), idle(Cmd="/a/60")], history).edits) == 1


@pytest.mark.parametrize(
    ("job", "pool", "words"),
    [
        ({}, {"remove": "MemoryUsage > RequestMemory"}, "SYSTEM_PERIODIC_REMOVE would remove it"),
        ({}, {"remove": "JobStatus == 5"}, "would remove it if it ran out"),
        ({}, {"remove": "JobStatus == 5 && time() - EnteredCurrentStatus > 60"}, "would remove it"),
        ({}, {"remove": "HoldReasonCode =?= 21"}, "would remove it"),
        ({}, {"remove": "NumJobStarts > 1"}, "would remove it"),
        ({}, {"remove": "JobStatus == 1 && MemoryUsage > RequestMemory"}, "would remove it if it ran out"),
        ({}, {"hold": "NumHolds > 0"}, "would hold it"),
        ({}, {"hold": "RequestMemory < 1024"}, "would hold it"),
        ({}, {"vacate": "MemoryUsage > RequestMemory"}, "would evict it"),
        ({}, {"submit_requirements": {"SUBMIT_REQUIREMENT_Least": "RequestMemory >= 1024"}}, "does not allow"),
        ({}, {"transform": lambda ad: {**ad, "issmall": str(int(ad["requestmemory"]) < 1024)}}, "differently"),
        ({}, {"transform": lambda ad: None}, "cannot be tried"),
        ({}, {"immutable": frozenset({"requestmemory"})}, "IMMUTABLE_JOB_ATTRS"),
        ({}, {"sends_jobs_away": "FLOCK_TO"}, "another pool"),
        ({}, {"slots": None}, "condor_status fails"),
        ({}, {"slots": []}, "no slot"),
        ({}, {"slots": [slot(), slot(start="TARGET.RequestMemory >= 1024")]}, "would refuse it"),
        (
            {},
            {"slots": [slot(condorversion='"$CondorVersion: 24.0.9 $"', totalvirtualmemory="9000000")]},
            "it would swap",
        ),
        ({"PeriodicRemove": Expression("JobStatus == 5")}, {}, "its periodic_remove would remove it"),
        ({"PeriodicRemove": Expression("RemoteWallClockTime > 2000")}, {}, "its periodic_remove would remove it"),
        ({"Requirements": Expression("NumJobStarts == 0")}, {}, "a second time"),
        ({"Requirements": Expression("TARGET.Memory >= 1024")}, {}, "its requirements say"),
        ({}, {"hold": "MemoryUsage > RequestMemory"}, "would hold it if it ran out"),
        ({"PeriodicHold": Expression("MemoryUsage > RequestMemory")}, {}, "would hold it if it ran out"),
        ({"OnExitHold": True}, {}, "its on_exit_hold would hold it"),
        ({"PeriodicRelease": Expression("More"), "More": Expression("NumHolds < 3")}, {}, "counts its runs"),
        ({}, {"most_releases": 5}, "SYSTEM_MAX_RELEASES"),
        ({}, {"protected": frozenset({"requestmemory"})}, "PROTECTED_JOB_ATTRS"),
        ({}, {"protected": frozenset({"periodicrelease"})}, "PROTECTED_JOB_ATTRS"),
        ({}, {"slots": [slot(partitionableslot="false")]}, "static"),
        ({"AutoSizeLower": False}, {}, "only +AutoSizeLower"),
        ({"DeferralTime": NOW + 99}, {}, "set time"),
        ({"RoutedToJobId": "7.0"}, {}, "router"),
        ({"TransformOnEvict": "SET RequestMemory 4096"}, {}, "its own plan"),
        ({"AutoSize": False}, {}, "opted out"),
        ({"AutoSize": 0}, {}, "opted out"),
        ({"AutoSize": "false"}, {}, "opted out"),
        ({"AutoSizeSubmitted": 2048}, {}, "a person"),
        ({"AutoSizeMemory": 256, "AutoSizeOriginalMemory": 1024}, {}, "a person"),
        ({"RequestMemory": 900}, {}, "set it apart"),
        ({"NumJobStarts": 1}, {}, "has run before"),
    ],
)
def test_why_a_job_is_not_lowered(job, pool, words):
    decision = decided({**idle(), **job}, SMALL, pool_with(**pool))
    assert decision.is_left
    assert words in decision.said


@pytest.mark.parametrize("text", ["(a && " * 2000 + "b" + ")" * 2000, "1" + "+1" * 5000, "Requirements"], ids=len)
def test_one_odd_job_does_not_cost_the_rest(text):
    found = planned([idle(Requirements=Expression(text)), held()], SMALL)
    assert found.edits[0].release


def test_no_job_is_lowered_if_the_policies_cannot_be_read():
    assert "policies cannot be read" in decided(idle(), SMALL, Pool(None, Slots.made_of(slot()))).said


@pytest.mark.parametrize(
    "pool",
    [
        {"remove": "JobStatus == 5 && time() - EnteredCurrentStatus > 86400"},
        {"hold": "NumJobStarts > 10"},
        {"remove": "DiskUsage > 10 * RequestDisk"},
        {
            "slots": [
                slot(condorversion='"$CondorVersion: 24.0.9 $"', detectedmemory="8000", totalvirtualmemory="8192000")
            ]
        },
    ],
    ids=str,
)
def test_these_policies_let_a_job_be_lowered(pool):
    assert request_after(idle(), SMALL, pool_with(**pool)) == 128


def test_a_job_is_lowered_only_as_far_as_is_safe():
    assert 512 <= request_after(idle(), SMALL, pool_with(remove="MemoryUsage > 2 * RequestMemory")) <= 640


def test_the_schedds_rounding_of_usage_is_allowed_for():
    pool = pool_with(hold="MemoryUsage > RequestMemory && MemoryUsage <= 1300")
    assert request_after(idle(4096), [finished(1000, 4096)] * 9, pool) == 1280


def test_unnamed_nextflow_tasks_are_not_lowered():
    task = {"Cmd": "/w/.command.run"}
    assert request_after(idle(**task), [finished(60, **task)] * 9) is None


def test_an_evicted_job_gets_its_request_back():
    evicted = idle(128, NumJobStarts=1, AutoSizeMemory=128, AutoSizeOriginalMemory=1024)
    assert request_after(evicted, SMALL) == 1024


@pytest.mark.parametrize("code", [1, 15, 16], ids=["held by hand", "submitted on hold", "spooled"])
def test_a_job_that_was_held_before_any_worker_took_it_is_lowered(code):
    assert request_after(idle(LastJobStatus=5, LastHoldReasonCode=code, NumHolds=1), SMALL) == 128


def test_a_job_that_a_worker_may_have_taken_keeps_its_submitters_request():
    assert request_after(idle(NumShadowStarts=1, JobCurrentStartDate=START), SMALL) is None


def test_a_plain_lower_number_of_an_earlier_release_is_taken_back():
    assert request_after(idle(128, AutoSizeMemory=128, AutoSizeOriginalMemory=1024), SMALL) == 1024


def test_a_lowered_job_that_crashes_gets_its_expression_back():
    crashed = held(128, HoldReasonCode=3, HoldReason="a signal", AutoSizeMemory=128)
    crashed["AutoSizeOriginalMemory"] = Expression("1024 * (NumJobStarts + 1)")
    assert decided(crashed).values["RequestMemory"] == "1024 * (NumJobStarts + 1)"


def test_a_held_job_gets_twice_its_limit_and_is_released():
    decision = decided(held(1024))
    assert decision.values["RequestMemory"] == "2048"
    assert decision.release


def test_a_lowered_job_that_ran_out_goes_straight_back():
    assert request_after(held(128, AutoSizeMemory=128, AutoSizeOriginalMemory=3000), SMALL) == 3000


def test_a_job_that_was_raised_already_is_only_released():
    decision = decided(held(256, MemoryProvisioned=128, AutoSizeRescuedHold=START + 60, AutoSizeTried="128"))
    assert decision.release
    assert decision.values == {}


def test_a_rescue_names_the_hold_by_more_than_its_second():
    (edit,) = planned([held()]).edits
    assert {"HoldReasonCode": "34", "HoldReasonSubCode": "102", "NumHolds": "1"}.items() <= edit.seen.items()


@pytest.mark.parametrize(
    ("job", "pool"),
    [
        (held(HoldReasonCode=1, HoldReason="memory"), {}),
        (idle(3000, JobStatus=5, HoldReasonCode=26, HoldReason="memory"), {"hold": "RequestMemory > 2000"}),
        (by_policy(50, 1024), {"hold": "MemoryUsage < RequestMemory / 10"}),
        (by_policy(200, HoldReasonCode=3, PeriodicHold=Expression("MemoryUsage > 40")), {}),
        (by_policy(200, HoldReasonCode=3, OnExitHold=Expression("ExitCode != 0"), ExitCode=3), {}),
        (by_policy(200), {"hold": "JobStatus == 2"}),
        (by_policy(200), {}),
        (held(Requirements=Expression("NumJobStarts == 0")), {}),
        (held(), {"slots": None}),
        (held(), {"hold": "NumJobStarts > 0"}),
        (held(), {"remove": "NumHolds > 1"}),
        (held(4096), {}),
    ],
)
def test_a_hold_that_more_would_not_cure_stays(job, pool):
    decision = decided(job, pool=pool_with(**pool))
    assert not decision.release
    assert "RequestMemory" not in decision.values


def test_a_job_that_is_about_to_be_removed_for_its_hold_is_rescued():
    assert decided(held(), pool=pool_with(remove="JobStatus == 5")).release


def test_nor_are_the_siblings_of_such_a_job_raised():
    own = {"PeriodicHold": Expression("MemoryUsage > 40")}
    assert request_after(idle(128, **own), [by_policy(200, HoldReasonCode=3, **own)]) is None


def test_a_policys_hold_that_more_would_cure_is_released():
    assert request_after(by_policy(200), pool=pool_with(hold="MemoryUsage > RequestMemory")) == 256


@pytest.mark.parametrize(
    ("job", "pool", "rules"),
    [
        ({}, {"slots": [slot(2000)]}, {}),
        ({}, {"slots": [slot(start="TARGET.RequestMemory <= 2000")]}, {}),
        ({"Requirements": Expression("RequestMemory <= 2000")}, {}, {}),
        ({"Requirements": Expression("TARGET.HasX")}, {"slots": [slot(), slot(2000, hasx="true")]}, {}),
        ({}, {"submit_requirements": {"SUBMIT_REQUIREMENT_Most": "JOB.RequestMemory <= 2000"}}, {}),
        ({}, {"transform": capped_at_2000}, {}),
        ({}, {"hold": "RequestMemory > 2000"}, {}),
        ({}, {}, {"max_mb": 2000}),
    ],
)
def test_a_rescue_gets_the_most_that_a_cap_allows(job, pool, rules):
    assert request_after(held(1500, **job), pool=pool_with(**pool), rules=Rules(**rules)) == 2000


def test_a_job_at_a_cap_says_why_it_stays_held():
    assert "the largest slot of 4096 MB" in decided(held(4096)).values["HoldReason"]


def test_it_says_that_only_once():
    values = decided(held(4096)).values
    assert decided(held(4096, **{name: Expression(text) for name, text in values.items()})).values == {}


def test_it_stops_after_the_last_try():
    job = held(512, AutoSizeOriginalMemory=128, AutoSizeTried="128 256")
    assert "last try" in decided(job, rules=Rules(tries=2)).said


@pytest.mark.parametrize(("tries", "right"), [(1, 2048), (0, None)])
def test_a_job_that_the_site_has_released_is_raised_while_it_has_a_try_left(tries, right):
    released = given_up(1024, JobStatus=1)
    assert request_after(released, rules=Rules(tries=tries)) == right


def test_a_job_that_we_made_unmatchable_is_put_right():
    raised = idle(5632, AutoSizeMemory=5632, AutoSizeOriginalMemory=1024, NumJobStarts=1)
    assert request_after(raised) == 4096


def test_a_raised_job_is_left_while_no_slot_would_take_it_at_any_size():
    raised = idle(2048, AutoSizeMemory=2048, AutoSizeOriginalMemory=1024, NumJobStarts=1)
    assert request_after(raised, pool=pool_with([slot(start="false")])) is None


def test_idle_siblings_of_a_held_job_are_raised():
    assert request_after(idle(128), [held(128)]) == 256


def test_a_lower_bound_is_not_worded_as_an_upper_one():
    assert "ran out" in decided(idle(128), [held(128)]).values["AutoSizeReason"]


def test_an_expression_is_left_to_a_retry_that_works():
    assert "its own policy" in decided(held(128, **BPS, HoldReasonSubCode=0)).said


def test_and_is_rescued_where_that_waits_for_another_code():
    values = decided(held(128, **BPS)).values
    assert values["RequestMemory"] == "256"
    assert values["AutoSizeOriginalMemory"] == BPS["RequestMemory"].text


def test_a_job_that_asked_for_nothing_is_rescued():
    assert request_after(held(Expression("MemoryUsage ?: 1"), MemoryUsage=2)) == 256


def test_a_job_held_for_disk_gets_more_disk():
    decision = decided(held(HoldReasonSubCode=104, RequestDisk=100 * MIB))
    assert decision.values["AutoSizeDisk"] == decision.values["RequestDisk"] == str(208 * MIB)
    assert decision.release


def test_disk_is_never_lowered():
    history = [finished(900, RequestDisk=900 * MIB, ChirpPeakDiskKb=MIB)] * 9
    assert decided(idle(RequestDisk=900 * MIB), history).values == {}


def test_a_rescued_nextflow_task_is_paused_before_nextflow_fails_it():
    values = {name.lower(): text for name, text in decided(held(Cmd="/w/.command.run")).values.items()}
    waiting = {**values, "jobstatus": "1", "enteredcurrentstatus": "0"}
    assert [is_true("PeriodicHold", {**waiting, "currenttime": str(seconds)}) for seconds in (100, 130)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("history", [[], SMALL])
def test_a_new_jobs_wait_is_ended_whether_or_not_it_is_resized(history):
    assert decided(idle(AutoSizeWaitsUntil=NOW + 3), history).values["AutoSizeWaitsUntil"] == "0"


@pytest.mark.parametrize(("nodes", "is_freed"), [(2, False), (8, True)])
def test_nodes_that_cannot_all_start_keep_no_idle_claim(nodes, is_freed):
    found = planned([idle(2048, KeepClaimIdle=20)] * nodes)
    assert any("KeepClaimIdle" in edit.values for edit in found.edits) is is_freed


sizes = st.integers(1, 40).map(lambda number: 125 * number)


@given(
    request=sizes,
    peaks=st.lists(sizes, max_size=4),
    slot_mb=sizes,
    caps=st.dictionaries(st.sampled_from(["start", "requirements", "submit", "hold", "site"]), sizes),
    policy=st.sampled_from(
        [None, "MemoryUsage > RequestMemory", "MemoryUsage > 100", "MemoryUsage < RequestMemory / 10"]
    ),
    used_share=st.sampled_from([0.05, 0.9, 1.2, 3]),
    hold_code=st.sampled_from([None, 1, 26, 34]),
)
def test_no_edit_strands_a_job_or_passes_a_cap_or_releases_in_vain(
    request, peaks, slot_mb, caps, policy, used_share, hold_code
):
    limits = {name: f"RequestMemory <= {mb}" for name, mb in caps.items()}
    holds = [text for text in (policy, "hold" in caps and f"!({limits['hold']})") if text]
    pool = pool_with(
        [slot(slot_mb, f"TARGET.{limits['start']}" if "start" in caps else "true")],
        hold=" || ".join(holds),
        submit_requirements={"SUBMIT_REQUIREMENT_Most": limits.get("submit", "true")},
    )
    used = round(request * used_share)
    job = by_policy(used, request, HoldReasonCode=hold_code) if hold_code else idle(request)
    history = [finished(peak, max(request, peak + 99), AutoSizeOriginalMemory=request) for peak in peaks]
    job["Requirements"] = Expression(limits.get("requirements", "true"))
    decision = decided(job, history, pool, Rules(max_mb=caps.get("site", 0), lowers_all=True))
    new = decision.bet or int(decision.values.get("RequestMemory", request))
    if new > request:
        assert new <= min([slot_mb, *caps.values()])
    if decision.release:
        assert hold_code != 1
        assert new > request
        running = {"requestmemory": str(new), "memoryusage": str(max(used, request if hold_code == 34 else 0))}
        assert not any(is_true(text, running) for text in holds)
