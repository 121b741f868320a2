"""How a job's last run ended, and what its figures are worth."""

import itertools
import re

import classad2
import pytest

from condor_hooks.admin.snippets import SNIPPETS
from condor_hooks.classads import Expression
from condor_hooks.jobs.holds import Cause, stop_of
from condor_hooks.jobs.outcome import State
from condor_hooks.resources.usage import Quality
from harness.ads import MIB, START, finished, idle, judged

GOOD = finished(300, 1000, MemoryProvisioned=1024, ResidentSetSize_RAW=200 * MIB)
UNFINISHED = {"CompletionDate": None, "ExitCode": None, "ChirpUsageIsFinal": False}
HELD = {**UNFINISHED, "JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 102}
BY_POLICY = {**HELD, "HoldReasonCode": 26, "HoldReasonSubCode": 0}
WAS_HELD = {"LastHoldReasonCode": 34, "NumHolds": 1, "NumHoldsByReason": {"JobOutOfResources": 1}}
REMOVED = {**UNFINISHED, "JobStatus": 3}
EPOCH = {"JobStatus": 2, "CompletionDate": None, "EpochWriteDate": START + 600}
UNMETERED = {"ChirpPeakRssKb": None, "ChirpPeakSwapKb": None}


def cases(table):
    return pytest.mark.parametrize(("changes", "right"), list(table.values()), ids=list(table))


def run_with(changes):
    return judged({**GOOD, **changes})


@cases(
    {
        "exit 0": ({}, State.SUCCEEDED),
        "exit 1": ({"ExitCode": 1}, State.FAILED),
        "exit 0 where 3 is success": ({"JobSuccessExitCode": 3}, State.FAILED),
        "exit 3 there": ({"JobSuccessExitCode": 3, "ExitCode": 3}, State.SUCCEEDED),
        "a signal": ({"ExitBySignal": True}, State.FAILED),
        "removed": (REMOVED, State.REMOVED),
        "removed after it had completed": ({"JobStatus": 3, "LastJobStatus": 4}, State.SUCCEEDED),
        "running": ({**UNFINISHED, "JobStatus": 2}, State.RUNNING),
        "suspended after a hold": ({**UNFINISHED, **WAS_HELD, "JobStatus": 7}, State.RUNNING),
        "running after a failed try": ({**UNFINISHED, "JobStatus": 2, "ExitCode": 1}, State.RUNNING),
        "about to leave the queue": ({"JobStatus": 2}, State.SUCCEEDED),
        "a good epoch": ({**EPOCH, "NumJobCompletions": 1}, State.SUCCEEDED),
        "a good epoch after a vacate": ({**EPOCH, "ChirpRunEnd": "exit", "VacateReasonCode": 1}, State.SUCCEEDED),
        "an epoch's start": ({**EPOCH, "NumJobCompletions": 0}, State.RUNNING),
        "an evicted epoch": ({**EPOCH, "NumJobCompletions": 1, "VacateReasonCode": 1}, State.WAITING),
        "a dask worker that its manager ended": ({**REMOVED, "DaskWorkerMemory": 1}, State.SUCCEEDED),
        "one that a policy removed": ({**REMOVED, "DaskWorkerMemory": 1, "RemoveReason": "wall time"}, State.REMOVED),
    }
)
def test_state(changes, right):
    assert run_with(changes).outcome.state is right


@cases(
    {
        "metered": ({}, Quality.EXACT),
        "of no named run": ({"ChirpUsageRunStart": None, "ChirpUsageIsFinal": None}, Quality.EXACT),
        "flagged": ({"ChirpPeakRssIsLowerBound": True}, Quality.FLAGGED),
        "flagged and instant": ({"ChirpPeakRssIsLowerBound": True, "CompletionDate": START + 1}, Quality.AT_LEAST),
        "not final": ({"ChirpUsageIsFinal": False}, Quality.SAMPLED),
        "an earlier run's": ({"ChirpUsageRunStart": START - 9}, Quality.SAMPLED),
        "sampled": (UNMETERED, Quality.SAMPLED),
        "sampled and brief": ({**UNMETERED, "CompletionDate": START + 599}, Quality.AT_LEAST),
        "sampled after a rescue": ({**UNMETERED, **WAS_HELD}, Quality.FITTED),
        "metered after a rescue": (WAS_HELD, Quality.EXACT),
        "failed": ({"ExitCode": 1}, Quality.AT_LEAST),
        "parallel": ({"JobUniverse": 11}, Quality.AT_LEAST),
        "resumed": ({"NumShadowStarts": 2, "SuccessCheckpointExitCode": 85}, Quality.AT_LEAST),
        "resumed by a signal": ({"NumShadowStarts": 2, "SuccessCheckpointExitSignal": 3}, Quality.AT_LEAST),
        "checkpoints in one run": ({"NumShadowStarts": 1, "SuccessCheckpointExitCode": 85}, Quality.EXACT),
        "rerun": ({"NumShadowStarts": 2}, Quality.EXACT),
        "swapped": ({"ChirpPeakSwapKb": 5 * MIB + 1}, Quality.AT_LEAST),
        "swapped a little": ({"ChirpPeakSwapKb": 5 * MIB}, Quality.EXACT),
        "at its limit, swap unknown": ({"ChirpPeakSwapKb": None, "ChirpPeakRssKb": 1000 * MIB}, Quality.AT_LEAST),
        "near it": ({"ChirpPeakSwapKb": None, "ChirpPeakRssKb": 990 * MIB}, Quality.EXACT),
        "at its limit without swap": ({"ChirpPeakRssKb": 1000 * MIB}, Quality.EXACT),
        "beyond belief": ({"ChirpPeakRssKb": 900_000 * MIB}, Quality.AT_LEAST),
        "no kill": ({"ChirpOomKills": 0}, Quality.EXACT),
    }
)
def test_quality_of_the_peak(changes, right):
    assert run_with(changes).memory.quality is right


@cases(
    {
        "the meter's, over a sample that holds cache": ({"ResidentSetSize_RAW": 900 * MIB}, 300),
        "a sample above a flagged peak": ({"ChirpPeakRssIsLowerBound": True, "ResidentSetSize_RAW": 400 * MIB}, 400),
        "not an earlier run's": ({"ChirpUsageRunStart": START - 9}, 200),
        "the rounded sample": ({"ChirpPeakRssKb": 0, "ResidentSetSize_RAW": None, "ResidentSetSize": MIB}, 1),
        "MemoryUsage": ({**UNMETERED, "ResidentSetSize_RAW": None, "MemoryUsage": 7}, 7),
        "none": ({**UNMETERED, "ResidentSetSize_RAW": 0}, None),
        "with its swap": ({"ChirpPeakSwapKb": 100 * MIB}, 400),
        "not one beyond belief": ({"ChirpPeakRssKb": 900_000 * MIB}, 200),
        "not one from long before a kill": (HELD, None),
        "one from just before it": ({**HELD, "ChirpPeakRssKb": 900 * MIB}, 900),
        "an evicted job's expression": (
            {**UNFINISHED, "JobStatus": 1, "ChirpPeakRssKb": Expression("ifThenElse(NumJobStarts == 1,3072000,0)")},
            3000,
        ),
    }
)
def test_memory_used(changes, right):
    assert run_with(changes).memory.used == right


@cases(
    {
        "by its cgroup": (HELD, 1024),
        "on 23": ({**HELD, "HoldReasonSubCode": 0, "MemoryProvisioned": None}, 1000),
        "as its reason says": ({**HELD, "HoldReason": "over memory limit of 4096 megabytes"}, 4096),
        "by the worker": ({**HELD, "HoldReasonCode": 21}, 1000),
        "a child was killed": ({"ChirpOomKills": 1}, 1024),
        "it was killed": ({"ChirpOomKills": 1, "ExitCode": 137}, 1024),
        "by a policy that names memory": ({**BY_POLICY, "HoldReason": "No memory", "MemoryUsage": 950}, 1000),
        "by a mute policy, over its request": ({**BY_POLICY, "MemoryUsage": 1001}, 1000),
        "in an epoch": ({**EPOCH, "VacateReasonCode": 21, "VacateReasonSubCode": 102}, 1000),
        "and released": ({**UNFINISHED, **WAS_HELD, "JobStatus": 1}, 1024),
        "and held by hand before it ran again": ({**HELD, **WAS_HELD, "HoldReasonCode": 1, "NumHolds": 2}, 1024),
        "and removed": ({**REMOVED, **WAS_HELD}, 1024),
        "removed by a policy": ({**REMOVED, "RemoveReason": "over its memory", "MemoryUsage": 1100}, 1000),
        "not by a mute policy within its request": ({**BY_POLICY, "MemoryUsage": 1000}, None),
        "not for using too little": ({**BY_POLICY, "HoldReason": "memory is wasted", "MemoryUsage": 50}, None),
        "not for asking too much": (
            {**BY_POLICY, "HoldReason": "too much memory", "NumJobStarts": 0, "JobCurrentStartDate": None},
            None,
        ),
        "not at a fixed limit": (
            {**BY_POLICY, "HoldReason": "expression 'MemoryUsage > 40' evaluated to TRUE", "MemoryUsage": 1100},
            None,
        ),
        "not for disk": ({**HELD, "HoldReasonSubCode": 104}, None),
        "not once it runs again": ({**UNFINISHED, **WAS_HELD, "JobStatus": 2}, None),
        "not if it was removed in a later run": ({**REMOVED, **WAS_HELD, "LastJobStatus": 2}, None),
        "not by a person called memory": ({**REMOVED, "RemoveReason": "via condor_rm (by user memory)"}, None),
    }
)
def test_limit_at_which_it_ran_out_of_memory(changes, right):
    assert run_with(changes).memory.limit == right


@cases(
    {
        "none": ({}, 0),
        "held": (HELD, 1),
        "held thrice": ({**HELD, "NumHoldsByReason": {"JobOutOfResources": 3}}, 3),
        "by the worker, and by the cgroup before": ({**HELD, **WAS_HELD, "HoldReasonCode": 21}, 2),
        "for disk": ({**HELD, **WAS_HELD, "HoldReasonSubCode": 104}, 0),
        "released and done": (WAS_HELD, 1),
        "retry_request_memory": ({"NumVacatesByReason": {"JobOutOfResources": 2}}, 2),
        "retry_request_disk": ({"NumVacatesByReason": {"JobOutOfResources": 1}, "VacateReasonSubCode": 104}, 0),
    }
)
def test_count_of_stops_for_memory(changes, right):
    assert run_with(changes).outcome.memory_stops == right


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "cause"),
    [
        (34, 0, "Job has gone over memory limit of 128 megabytes", Cause.MEMORY),
        (34, 0, "Job has exceeded request_disk", Cause.DISK),
        (21, 102, "", Cause.MEMORY),
        (21, 103, "", Cause.TIME),
        (21, 2, "Error from slot1@w: Failed to execute '/scratch/memory'", Cause.EXEC),
        (21, 0, "Error from slot1@big-memory.example: too long", Cause.TIME),
        (3, 102, "scratch is full", Cause.DISK),
        (3, 0, "The expression 'MemoryUsage > 9 || time() - QDate > 9' evaluated to TRUE", Cause.POLICY),
        (26, 0, "GPU memory exceeded", Cause.POLICY),
        (26, 0, "too slow (autosize: held for memory)", Cause.POLICY),
        (1, 102, "memory", Cause.PERSON),
        (6, 2, "/scratch/disk", Cause.EXEC),
        (12, 28, "No space left on disk", Cause.OUTPUT),
        (47, 0, "", Cause.TIME),
    ],
)
def test_codes_give_the_cause_and_words_only_where_they_cannot(code, subcode, reason, cause):
    assert stop_of(code, subcode, reason).cause is cause


@cases(
    {
        "a number": ({}, (1000, 1000)),
        "changed by autosize": ({"AutoSizeOriginalMemory": 4000}, (4000, 1000)),
        "one that has grown since": ({"RequestMemory": Expression("1024 * (NumJobStarts + 1)")}, (1024, 1024)),
        "HTCondor's default": ({"RequestMemory": Expression("MemoryUsage"), "MemoryUsage": 300}, (0, 300)),
    }
)
def test_submitted_and_requested(changes, right):
    assert run_with(changes).memory[:2] == right


def test_a_job_that_never_ran_has_no_disk_figure():
    assert judged(idle(DiskUsage=5000)).disk.used is None


def test_time_in_suspension_does_not_count_against_its_cores():
    assert run_with({"RemoteUserCpu": 60, "CumulativeSuspensionTime": 540}).cpus.used == 1


def test_checkpointed_time_is_not_lost():
    assert run_with({"NumJobStarts": 3, "RemoteWallClockTime": 5000, "CommittedTime": 4000}).lost_seconds == 1000


def test_the_memory_usage_expression_agrees_with_the_peak():
    text = re.sub(r"(?s).*?\nMEMORY_USAGE_METRIC = ", "", SNIPPETS["memory-usage"].text, count=1).replace("\\\n", "")
    metric = classad2.ExprTree(text.replace("$(MEMORY_USAGE_METRIC)", "((ResidentSetSize + 1023) / 1024)"))
    choices = {
        "ChirpPeakRssKb": (None, 0, 5 * MIB, 900 * MIB),
        "ChirpUsageRunStart": (None, START - 1, START),
        "ChirpUsageIsFinal": (True, False),
        "ChirpPeakRssIsLowerBound": (None, True, False),
    }
    for values in itertools.product(*choices.values()):
        ad = {**GOOD, **dict(zip(choices, values)), "ResidentSetSize": 200 * MIB}
        ad = {name: value for name, value in ad.items() if value is not None}
        # While a job runs, a policy must see HTCondor's own figure.
        expected = judged(ad).peak.kb / MIB if ad["ChirpUsageIsFinal"] else 200
        assert classad2.ClassAd({**ad, "Metric": metric}).eval("Metric") == expected, ad
