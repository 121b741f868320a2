"""How a run ended, which peak to trust, which jobs are of one kind, and what to request."""

import itertools
import math
import re

import classad2
import numpy as np
import pytest

from condor_hooks.admin.snippets import SNIPPETS
from condor_hooks.classads import Expression, parse_ad
from condor_hooks.record.timeline import Timeline
from condor_hooks.report.input.old_syntax import as_ad
from condor_hooks.report.scan.ads import Ads
from condor_hooks.report.scan.lines import PADDING
from condor_hooks.sizing import policy, trends, trust
from condor_hooks.sizing.columns import Rows
from condor_hooks.sizing.kinds import kinds_of
from condor_hooks.sizing.policy import Experience, Lesson
from condor_hooks.sizing.requests import request_for, suggest_disk_kb, suggest_memory
from condor_hooks.sizing.runs import RUN_ATTRIBUTES, Runs

MIB = 1024
GOOD = {
    "JobStatus": 4,
    "ExitCode": 0,
    "ExitBySignal": False,
    "JobCurrentStartDate": 100,
    "CompletionDate": 700,
    "RequestMemory": 1000,
    "MemoryProvisioned": 1024,
    "ResidentSetSize_RAW": 200 * MIB,
    "NumJobStarts": 1,
    "ChirpUsageRunStart": 100,
    "ChirpUsageIsFinal": True,
    "ChirpPeakRssKb": 300 * MIB,
    "ChirpPeakSwapKb": 0,
}
UNFINISHED = {"CompletionDate": None, "ExitCode": None, "ChirpUsageIsFinal": False}
HELD = {**UNFINISHED, "JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 102}
WAS_HELD = {"LastHoldReasonCode": 34, "NumHolds": 1, "NumHoldsByReason": {"JobOutOfResources": 1}}
EPOCH = {"JobStatus": 2, "CompletionDate": None, "EpochWriteDate": 700}
FLAGS = "succeeded failed is_exact is_rough starved is_held_for_memory stopped_for_disk".split()  # noqa: SIM905
# What is changed, and then: the flags that are true, the peak in MiB, the stops for memory and the limit.
RUNS = {
    "good": ({}, "succeeded is_exact", 300, 0),
    "a sample that holds cache": ({"ResidentSetSize_RAW": 900 * MIB}, "succeeded is_exact", 300, 0),
    "flagged": ({"ChirpPeakRssIsLowerBound": True, "ResidentSetSize_RAW": 400 * MIB}, "succeeded is_rough", 400, 0),
    "not final": ({"ChirpUsageIsFinal": False}, "succeeded is_rough", 300, 0),
    "an earlier run's": ({"ChirpUsageRunStart": 99}, "succeeded is_rough", 200, 0),
    "of no named run": ({"ChirpUsageRunStart": None, "ChirpUsageIsFinal": None}, "succeeded is_exact", 300, 0),
    "rounded": ({"ChirpPeakRssKb": 0, "ResidentSetSize_RAW": None, "ResidentSetSize": MIB}, "succeeded is_rough", 1, 0),
    "only MemoryUsage": (
        {"ChirpPeakRssKb": None, "ResidentSetSize_RAW": None, "MemoryUsage": 7},
        "succeeded is_rough",
        7,
        0,
    ),
    "no figure": ({"ChirpPeakRssKb": None, "ResidentSetSize_RAW": 0}, "succeeded", None, 0),
    "exit 1": ({"ExitCode": 1}, "failed", 300, 0),
    "exit 0 where 3 is success": ({"JobSuccessExitCode": 3}, "failed", 300, 0),
    "exit 3 there": ({"JobSuccessExitCode": 3, "ExitCode": 3}, "succeeded is_exact", 300, 0),
    "signal": ({"ExitBySignal": True}, "failed", 300, 0),
    "removed": ({"JobStatus": 3}, "failed", 300, 0),
    "running": ({**UNFINISHED, "JobStatus": 2}, "", 300, 0),
    "running after a failed try": ({**UNFINISHED, "JobStatus": 2, "NumJobCompletions": 1, "ExitCode": 1}, "", 300, 0),
    "ending": ({"JobStatus": 2, "CompletionDate": 100}, "succeeded is_exact", 300, 0),
    "a good epoch": ({**EPOCH, "NumJobCompletions": 1}, "succeeded is_exact", 300, 0),
    "a good epoch after a vacate": (
        {**EPOCH, "ChirpRunEnd": "exit", "VacateReasonCode": 1},
        "succeeded is_exact",
        300,
        0,
    ),
    "an epoch's start": ({**EPOCH, "NumJobCompletions": 0}, "", 300, 0),
    "an evicted epoch": ({**EPOCH, "NumJobCompletions": 1, "VacateReasonCode": 1}, "", 300, 0),
    "a starved epoch": ({**EPOCH, "VacateReasonCode": 21, "VacateReasonSubCode": 102}, "starved", None, 1, 1000),
    "parallel": ({"JobUniverse": 11}, "succeeded", 300, 0),
    "resumed": ({"NumShadowStarts": 2, "SuccessCheckpointExitCode": 85}, "succeeded", 300, 0),
    "resumed by signal": ({"NumShadowStarts": 2, "SuccessCheckpointExitSignal": 3}, "succeeded", 300, 0),
    "checkpoints in one run": ({"NumShadowStarts": 1, "SuccessCheckpointExitCode": 85}, "succeeded is_exact", 300, 0),
    "rerun": ({"NumShadowStarts": 2}, "succeeded is_exact", 300, 0),
    "swapped": ({"ChirpPeakSwapKb": 5 * MIB + 1}, "succeeded", 300, 0),
    "swapped a little": ({"ChirpPeakSwapKb": 5 * MIB}, "succeeded is_exact", 300, 0),
    "at its limit, swap unknown": ({"ChirpPeakSwapKb": None, "ChirpPeakRssKb": 1000 * MIB}, "succeeded", 1000, 0),
    "near it": ({"ChirpPeakSwapKb": None, "ChirpPeakRssKb": 990 * MIB}, "succeeded is_exact", 990, 0),
    "at its limit without swap": ({"ChirpPeakRssKb": 1000 * MIB}, "succeeded is_exact", 1000, 0),
    "a child was killed": ({"ChirpOomKills": 1}, "succeeded", 300, 0),
    "killed": ({"ChirpOomKills": 1, "ExitCode": 137, "ChirpPeakRssKb": 1020 * MIB}, "failed starved", 1020, 0, 1024),
    "no kill": ({"ChirpOomKills": 0}, "succeeded is_exact", 300, 0),
    "held, with a stale figure": (HELD, "starved is_held_for_memory", None, 1, 1024),
    "held, with a fresh one": ({**HELD, "ChirpPeakRssKb": 870 * MIB}, "starved is_held_for_memory", 870, 1, 1024),
    "held on 23": (
        {**HELD, "HoldReasonSubCode": 0, "MemoryProvisioned": None},
        "starved is_held_for_memory",
        None,
        1,
        1000,
    ),
    "held thrice": (
        {**HELD, "NumHoldsByReason": {"JobOutOfResources": 3}},
        "starved is_held_for_memory",
        None,
        3,
        1024,
    ),
    "held for disk": ({**HELD, **WAS_HELD, "HoldReasonSubCode": 104}, "stopped_for_disk", 300, 0),
    "held by the worker": ({**HELD, "HoldReasonCode": 21}, "starved is_held_for_memory", None, 1, 1000),
    "and by the cgroup before": (
        {**HELD, **WAS_HELD, "HoldReasonCode": 21},
        "starved is_held_for_memory",
        None,
        2,
        1024,
    ),
    "held by a policy's words": (
        {**HELD, "HoldReasonCode": 3, "HoldReason": "No memory"},
        "starved is_held_for_memory",
        None,
        1,
        1000,
    ),
    "held by a mute policy": ({**HELD, "HoldReasonCode": 26, "MemoryUsage": 1000}, "", 300, 0),
    "when over its request": (
        {**HELD, "HoldReasonCode": 26, "MemoryUsage": 1001},
        "starved is_held_for_memory",
        None,
        1,
        1000,
    ),
    "by its peak": (
        {**HELD, "HoldReasonCode": 26, "ChirpPeakRssKb": 1001 * MIB},
        "starved is_held_for_memory",
        1001,
        1,
        1000,
    ),
    "held by a person later": ({**HELD, **WAS_HELD, "HoldReasonCode": 1, "NumJobStarts": 3, "NumHolds": 2}, "", 300, 1),
    "held by a person before it ran again": (
        {**HELD, **WAS_HELD, "HoldReasonCode": 1, "NumJobStarts": 2, "NumHolds": 2},
        "starved",
        None,
        1,
        1024,
    ),
    "released": ({**UNFINISHED, **WAS_HELD, "JobStatus": 1}, "starved", None, 1, 1024),
    "released and running": ({**UNFINISHED, **WAS_HELD, "JobStatus": 2}, "", 300, 1),
    "released and done": (WAS_HELD, "succeeded is_exact", 300, 1),
    "held and removed": ({**WAS_HELD, "JobStatus": 3}, "failed starved", None, 1, 1024),
    "removed in a later run": ({**WAS_HELD, "JobStatus": 3, "NumJobStarts": 2}, "failed", 300, 1),
    "evicted, then held and removed": (
        {**UNFINISHED, **WAS_HELD, "JobStatus": 3, "NumJobStarts": 2},
        "failed starved",
        None,
        1,
        1024,
    ),
    "retry_request_memory": ({"NumVacatesByReason": {"JobOutOfResources": 2}}, "succeeded is_exact", 300, 2),
    "retry_request_disk": (
        {"NumVacatesByReason": {"JobOutOfResources": 1}, "VacateReasonSubCode": 104},
        "succeeded is_exact",
        300,
        0,
    ),
    "removed for memory": ({"JobStatus": 3, "RemoveReason": "over its memory"}, "failed starved", None, 1, 1000),
    "removed by a person": ({"JobStatus": 3, "RemoveReason": "via condor_rm (by user memory)"}, "failed", 300, 0),
}


def ad_with(changes):
    return {name: value for name, value in {**GOOD, **changes}.items() if value is not None}


def both_forms(*ads):
    """As the report scans them, and as autosize gets them with only the attributes that it asks for."""
    text = b"".join(as_ad({"ClusterId": 1, **ad}) for ad in ads)
    known = {*RUN_ATTRIBUTES, "AutoSizeOriginalMemory"}
    return Ads(PADDING + text + PADDING, False), Rows(
        [{name.lower(): ad[name] for name in ad if name in known} for ad in ads]
    )


@pytest.mark.parametrize("name", RUNS)
def test_runs(name):
    changes, flags, peak_mb, stops, *limit = RUNS[name]
    for columns in both_forms(GOOD, ad_with(changes)):
        runs = Runs(columns)
        assert ([flag for flag in FLAGS if getattr(runs, flag)[0]], runs.peak_kb[0]) == (
            ["succeeded", "is_exact"],
            300 * MIB,
        )
        assert [flag for flag in FLAGS if getattr(runs, flag)[1]] == flags.split()
        np.testing.assert_equal([runs.peak_kb[1] / MIB, runs.memory_stops[1]], [peak_mb or np.nan, stops])
        assert (runs.limit_mb[runs.starved].tolist(), runs.ran.tolist()) == (limit, [True, True])


def test_requests_swap_and_jobs_that_never_ran():
    ads = [
        ad_with({"RequestMemory": Expression("2048 * NumJobStarts"), "ChirpPeakSwapKb": 7}),
        ad_with({"RequestMemory": Expression("500 + 0"), "ChirpPeakSwapKb": None}),
        ad_with({"RequestMemory": 2048}),
        ad_with({"RequestMemory": None}),
        {"JobStatus": 1},
    ]
    scanned, rows = map(Runs, both_forms(*ads))
    np.testing.assert_equal(scanned.request_mb, [1024, 500, 2048, 1024, np.nan])
    assert (scanned.need_kb[:2].tolist(), scanned.ran.tolist()) == ([300 * MIB + 7, 300 * MIB], [True] * 4 + [False])
    assert (rows.request_mb[0], trust.request_of_run(5, math.nan), trust.request_of_run(5, 0)) == (1024, 5, 5)


@pytest.mark.parametrize(
    ("code", "subcode", "reason", "cause"),
    [
        (34, 0, "Job has gone over memory limit of 128 megabytes", "memory"),
        (34, 0, "Job has exceeded request_disk", "disk"),
        (34, 103, "", "disk"),
        (21, 102, "", "memory"),
        (21, 0, "Error from slot1@big-memory.example: too long", "other"),
        (3, 102, "scratch is full", "disk"),
        (3, 0, "The expression 'MemoryUsage > 9 || time() - QDate > 9' evaluated to TRUE", "unclear"),
        (26, 0, "GPU memory exceeded", "other"),
        (26, 34, "", "unclear"),
        (1, 102, "memory", "other"),
        (47, 0, "", "other"),
    ],
)
def test_causes(code, subcode, reason, cause):
    assert trust.cause_of_stop(code, subcode, reason) == cause


@pytest.mark.parametrize(
    ("changes", "stops"),
    [
        ({"JobStatus": 1, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102}, 1),
        ({"JobStatus": 1, "LastHoldReasonCode": 1}, 0),
        ({"JobStatus": 3, "RemoveReason": "over its memory request"}, 1),
        ({"JobStatus": 1, "RemoveReason": "over its memory request"}, 0),
        ({"JobStatus": 3, "RemoveReason": "took too long", "LastHoldReasonCode": 34}, 1),
    ],
)
def test_a_stop_for_memory_is_known_after_a_release_or_a_removal(changes, stops):
    for columns in both_forms(ad_with({**UNFINISHED, **changes})):
        assert Runs(columns).memory_stops.tolist() == [stops]


def test_the_memory_usage_expression_agrees_with_sizing():
    text = re.sub(r"(?s).*?\nMEMORY_USAGE_METRIC = ", "", SNIPPETS["memory-usage"].text, count=1).replace("\\\n", "")
    metric = classad2.ExprTree(text.replace("$(MEMORY_USAGE_METRIC)", "((ResidentSetSize + 1023) / 1024)"))
    choices = {
        "ChirpPeakRssKb": (None, 0, 5 * MIB, 900 * MIB),
        "ChirpUsageRunStart": (None, 99, 100),
        "ChirpUsageIsFinal": (True, False),
        "ChirpPeakRssIsLowerBound": (None, True, False),
    }
    for values in itertools.product(*choices.values()):
        ad = ad_with({**dict(zip(choices, values)), "ResidentSetSize": 200 * MIB})
        # While a job runs, a policy must see HTCondor's own figure.
        expected = Runs(both_forms(ad)[0]).peak_kb[0] / MIB if ad["ChirpUsageIsFinal"] else 200
        assert classad2.ClassAd({**ad, "Metric": metric}).eval("Metric") == expected, ad


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('bps_job_label = "isr"; bps_job_quanta = "isr:1"; DAGNodeName = "x"', ("bps_job_label", "isr", "pipetask")),
        ('bps_job_label = "visit"; bps_job_quanta = "isr:1;calibrate:2"', ("bps_job_label", "visit", "cluster")),
        ('bps_job_label = "b"; bps_job_quanta = "a:1;b:2"', ("bps_job_label", "b", "pipetask")),
        ('bps_job_label = "finalJob"', ("bps_job_label", "finalJob", "pipetask")),
        (
            'pegasus_wf_xformation = "montage::mAdd:1.0"; DAGNodeName = "x"',
            ("pegasus_wf_xformation", "montage::mAdd:1.0", "pegasus"),
        ),
        (
            'DAGNodeName = "align_liver"; JobSubmitFile = "a/align.sub"; Cmd = "/a/align.sh"',
            ("DAGNodeName", "align", "submit"),
        ),
        (
            'DAGNodeName = "outer+sort_12_b"; JobSubmitFile = "node.sub"; Cmd = "/a/run"',
            ("DAGNodeName", "sort (run)", "submit"),
        ),
        ('DAGNodeName = "A"; JobSubmitFile = "fit7.sub"; Cmd = "/a/fit"', ("DAGNodeName", "fit", "submit")),
        ('DAGNodeName = "17"; JobSubmitFile = "fit.sub"', ("DAGNodeName", "fit", "submit")),
        ('DAGNodeName = "17"; Cmd = "/a/fit"', ("DAGNodeName", "(fit)", "submit")),
        ('DAGNodeName = "merge"', ("DAGNodeName", "merge", "submit")),
        ('JobBatchName = "bwa-mem-12"; Arguments = "-m snakemake --cores 1"', ("JobBatchName", "bwa-mem", "snakemake")),
        (
            'JobBatchName = "g-0a1b2c3d-0000-1111-2222-333344445555"; Args = "--snakefile S"',
            ("JobBatchName", "g", "snakemake"),
        ),
        ('Cmd = "/bin/bash"; Args = ".snakemake/tmp.x/snakejob.bwa_map.4.sh"', ("Cmd", "bwa_map", "snakemake")),
        ('JobBatchName = "run-2024"; Cmd = "/a/fit"', ("JobBatchName", "run-2024", "submit")),
        ('JobBatchName = "nf-QC_RAW_(a_1)"', ("JobBatchName", "QC_RAW", "nextflow")),
        ('JobBatchName = "nf-QC"; Cmd = "/w/.command.run"', ("JobBatchName", "QC", "nextflow")),
        ('JobBatchName = "nf-QC"; Cmd = "/w/fit"', ("JobBatchName", "nf-QC", "submit")),
        ('JobBatchName = "mine"; Cmd = "/w/.command.run"', ("JobBatchName", "mine", "submit")),
        (
            'Cmd = "/w/.command.run"; RequestMemory = 9; RequestCpus = 2',
            ("RequestMemory", "Nextflow tasks of 9 MB and 2 CPU", "submit"),
        ),
        (
            'Cmd = "/.command.run"; RequestMemory = 9; AutoSizeOriginalMemory = 7',
            ("RequestMemory", "Nextflow tasks of 7 MB and 1 CPU", "submit"),
        ),
        ('Cmd = "/a/fit"', ("Cmd", "/a/fit", "submit")),
        ("ClusterId = 4", ("ClusterId", "4", "submit")),
        ("bps_job_label = {1}", ("bps_job_label", "[1]", "pipetask")),
    ],
)
def test_kinds(text, kind):
    ad = {name.lower(): value for name, value in parse_ad(text.replace("; ", "\n").encode()).to_dict().items()}
    assert kinds_of(Rows([{"bps_job_label": "first"}, ad])) == [("bps_job_label", "first", "pipetask"), kind]


@pytest.mark.parametrize(
    ("ran", "exact", "need_mb", "starved_at", "request_mb", "expected"),
    [
        (10, 8, 1000, None, 4096, (1152, "high")),
        (10, 7, 1000, None, 4096, (1152, "medium")),
        (10, 5, 1000, None, 4096, (1152, "medium")),
        (10, 4, 1000, None, 4096, (4096, "low")),
        (10, 0, 1000, None, 512, (1152, "low")),
        (10, 0, 10, None, None, (128, "low")),
        (10, 9, 100, 1000, 1000, (2048, "medium")),
        (10, 5, 100, 1000, 4096, (4096, "medium")),
        (1, 0, 0, 64, 64, (128, "low")),
        (1, 0, 0, None, 128, (None, None)),
    ],
)
def test_suggestions(ran, exact, need_mb, starved_at, request_mb, expected):
    assert suggest_memory(ran, exact, need_mb * MIB, starved_at, request_mb) == expected


def test_headroom():
    assert [request_for(mb * MIB) for mb in (109, 109.2, 10_000)] == [128, 256, 11008]
    disks = [
        (1000, 0, 9000, True),
        (1000, 0, 9000, False),
        (0, 1000, 1000, True),
        (0, 100, 900, True),
        (1, 0, 0, False),
    ]
    found = [suggest_disk_kb(peak * MIB, stop * MIB, request * MIB, sure) / MIB for peak, stop, request, sure in disks]
    assert (found, suggest_disk_kb(None, None, 5, True)) == ([1264, 9000, 2000, 900, 16], None)


@pytest.mark.parametrize(
    ("changes", "lesson"),
    [
        ({}, (300, True, 600, 1000)),
        ({"AutoSizeOriginalMemory": 4000, "CompletionDate": 100}, (300, True, 1, 4000)),
        ({"ChirpPeakRssIsLowerBound": True}, (360, True, 600, 1000)),
        ({"ChirpPeakRssKb": None}, (300, True, 600, 1000)),
        ({"ChirpPeakRssKb": None, "CompletionDate": 109}, (300, True, 9, 1000)),
        ({"ChirpPeakRssKb": None, "CompletionDate": 108}, (300, False, 8, 1000)),
        ({"ChirpPeakRssKb": 10**12}, (2048, True, 600, 1000)),
        ({"ChirpPeakRssKb": 10**12, "ResidentSetSize_RAW": 4000 * MIB}, (6000, True, 600, 1000)),
        ({"ExitCode": 1}, (300, False, 600, 1000)),
        ({**EPOCH, "NumJobCompletions": 1}, (300, True, 600, 1000)),
        (HELD, (1024, False, 1, 1000)),
        (
            {"ChirpPeakRssKb": None, "ResidentSetSize_RAW": None, "RequestMemory": None, "MemoryProvisioned": None},
            (0, False, 600, 0),
        ),
    ],
)
def test_lessons(changes, lesson):
    columns = both_forms(ad_with(changes))[1]
    assert policy.lessons_of(columns, Runs(columns)) == [lesson]


def experience_of(peaks, seconds=3600, bound=0):
    experience = Experience()
    experience.learn(Lesson(bound, False, 1, 99_999))
    for peak in peaks:
        experience.learn(Lesson(peak, True, seconds, 50_000))
    return experience


def test_the_margin_is_the_documented_one():
    for peaks, seconds in (([9000], 3600), ([9000] * 50, 3600), ([2000, 3000, 8000, 9000], 36_000), ([9000, 8000], 5)):
        doubt = 0.08 / len(peaks) + 0.7 * (1 - sorted(peaks)[(len(peaks) - 1) // 2] / 9000)
        stake = min(20 * 1024 * 3600 / (9000 * seconds), 100) + 2
        margin = max(doubt * math.log(stake / ((len(peaks) + 1) * doubt)), 0.01)
        assert experience_of(peaks, seconds).request(50_000) == math.ceil((9000 * (1 + margin) + 8) / 128) * 128


def test_a_bound_raises_but_never_lowers_and_a_larger_job_is_left():
    assert [experience_of([], bound=bound).request(1000) for bound in (0, 999, 1000, 3000)] == [1000, 1000, 2048, 3328]
    assert experience_of([100], bound=500).request(5000) > 500
    assert experience_of([100]).request(50_001) == 50_001
    assert (experience_of([900]).request(1000), experience_of([1000]).request(1000)) == (1000, 1408)
    assert experience_of([10, 10, 1000]).request(500) == 2048


def test_old_experience_is_forgotten():
    assert [experience_of([9000] + [100] * count).top_mb for count in (499, 500)] == [9000, 100]
    assert [experience_of([100] * count, bound=9000).top_mb for count in (499, 500)] == [9000, 100]
    experience = experience_of([1.26], seconds=10)
    experience.learn(Lesson(1, True, 30, 7))
    assert (experience.peaks_mb, experience.mean_seconds, experience.largest_original_mb) == ([1.3, 1], 20, 50_000)


def test_steps_after_a_stop():
    assert [policy.after_stop(128, need, 4000, stops) for need, stops in ((0, 0), (400, 1), (0, 2))] == [256, 512, 4000]
    pasts = ((0, 0), (1_250_000, 1000 * 1024), (100_000, 500 * 1024))
    assert [policy.floor_after_run(*past) for past in pasts] == [0, 1280, 640]
    assert [policy.is_worth_changing(1000, mb) for mb in (950, 951, 1000, 1001)] == [True, False, False, True]


def test_trends():
    def line(memory_mb, cores=None, step=60):
        return Timeline(step, [mb * MIB for mb in memory_mb], [step * each for each in cores or [1] * len(memory_mb)])

    leak = list(range(100, 300, 10))
    assert trends.growth_kb_an_hour(line(leak)) == pytest.approx(600 * MIB)
    assert trends.growth_kb_an_hour(line(leak[::2], step=1)) == pytest.approx(72_000 * MIB)
    for points in (
        leak[:9],
        [100] * 20,
        [100] * 10 + [300] * 10,
        [1000 + mb for mb in leak],
        list(range(20)),
        leak[::-1],
    ):
        assert trends.growth_kb_an_hour(line(points)) is None
    shares = [trends.idle_share(line([1] * 4, cores), 8) for cores in ([2, 2, 2, 8], [2, 2, 3, 8], [0, 0, 0, 0])]
    assert (
        shares,
        trends.idle_share(line([1] * 9, [0] * 9, 1), 1),
        trends.idle_share(line([1] * 10, [0] * 10, 1), 1),
    ) == ([0.75, None, 1], None, 1)
