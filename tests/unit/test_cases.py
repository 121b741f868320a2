"""Histories of jobs that went wrong, in the shapes that real pools produce, each with its right answer."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from condor_hooks.cli import main


@dataclass
class Within:
    low: float
    high: float

    def __eq__(self, value):
        return value is not None and self.low <= value <= self.high


class Says:
    def __init__(self, *words, never="\0"):
        self.words, self.never = words, never

    def __eq__(self, lines):
        return all(word in " ".join(lines) for word in self.words) and self.never not in " ".join(lines)

    def __repr__(self):
        return f"Says{self.words}"


CASES = Path(__file__).parents[1] / "data/cases"
HELD = [{"memory_holds": 1, "suggested_request_mb": 4096, "starved": 1}]
KEPT = [{"suggested_request_mb": 2048, "confidence": "low", "paste": []}]
RIGHT = {
    "hold-by-worker-policy": HELD,
    "hold-by-job-policy": HELD,
    "hold-by-system-policy": HELD,
    "cut-short": KEPT,
    "crashed-at-start": KEPT,
    "parallel": KEPT,
    "bound-below-sample": [{"peak_max_kb": 3500 * 1024, "suggested_request_mb": 4096}],
    "swapped": [{"suggested_request_mb": 3328, "paste": ["request_memory = 3328"]}],
    "removed-after-hours": [{"run_seconds": 36000, "wasted_core_hours": 79.9}],
    "growing-request": [{"request_mb": 1024}],
    "dag": [{"group": "split", "jobs": 3, "suggested_request_mb": 128}, {"group": "merge", "jobs": 1}],
    "one-batch-name-a-job": [
        {"group": "ALIGN", "jobs": 3},
        {"group": "SORT", "jobs": 3, "grouped_by": "Nextflow process"},
    ],
    "epochs": [{"jobs": 1, "failures": 0, "peak_max_kb": 610 * 1024, "confidence": "high"}],
    "still-running": [{"jobs": 2, "failures": 0, "unfinished": 1}],
    "success-exit-code": [{"failures": 0, "confidence": "high"}],
    "absurd-request": [{"jobs": 2, "request_max_mb": 2048}],
    "two-owners": [{"suggested_request_mb": Within(384, 512)}, {"suggested_request_mb": Within(30_080, 36_000)}],
    "mixed-requests": [{"suggested_request_mb": Within(800, 1024)}, {"suggested_request_mb": Within(13_000, 16_384)}],
    "old-stops-then-good-runs": [{"suggested_request_mb": Within(2560, 3000), "advice": Says("Lower")}],
    "hold-for-run-time": [{"advice": Says("held for", "time", never="ran out"), "disk_holds": 0}],
    "failed-exec": [{"advice": Says("start", never="ran out"), "disk_holds": 0, "starved": 0}],
    "once-held-now-suspended": [{"starved": 0, "unfinished": 1, "advice": Says("fits", never="ran out")}],
    "child-killed-job-exits-0": [{"starved": 1, "suggested_request_mb": Within(3072, 4096)}],
    "completed-then-removed": [{"failures": 0, "suggested_request_mb": Within(384, 512)}],
    "toil-steps": [{"group": "trim"}, {"group": "assemble"}],
    "dask-workers": [{"jobs": 20, "failures": 0}],
    "suspended": [{"cpu_efficiency_percent": Within(98, 100)}],
    "unmetered-far-too-much": [{"suggested_request_mb": Within(1200, 4096), "advice": Says("samples")}],
    "unmetered-disk": [{"suggested_disk_kb": Within(40 << 20, 60 << 20), "advice": Says("request_disk")}],
    "hours-lost-to-evictions": [{"lost_hours": 900, "advice": Says("900 hours", "checkpoint")}],
    "removed-for-time": [{"advice": Says("wall time")}],
    "holds-of-several-kinds": [{"advice": Says("9 jobs", "out.root", "3 jobs", "in.dat", "1 job")}],
    "memory-hold": [{"paste": Says("condor_qedit 100.0 RequestMemory 8192")}],
    "evicted-twice": [{"peak_max_kb": 7000 * 1024, "request_mb": 8192}],
    "bps-nodes": [{"group": "isr", "jobs": 4}, {"group": "coadd", "jobs": 1}],
}


@pytest.fixture
def report(capsys):
    def run(*words, form="json"):
        assert main(["report", *map(str, words), "--format", form]) == 0
        out, run.err = capsys.readouterr()
        return json.loads(out) if form == "json" else out

    return run


@pytest.mark.parametrize("case", sorted(path.name for path in CASES.iterdir()))
def test_case(report, case):
    groups, right = report(CASES / case)["groups"], RIGHT[case.rpartition(".")[0]]
    assert len(groups) == len(right)
    for group, fields in zip(groups, right):
        assert {name: group.get(name) for name in fields} == fields
    assert ("1e+40" in report.err) == (case == "absurd-request.ads")
    assert all(report(CASES / case, form=form) for form in ("table", "csv", "html"))


def test_the_order_of_a_jobs_runs_does_not_matter_and_an_earlier_one_may_raise_the_request(report, tmp_path):
    first, second, _ = (CASES / "epochs.ads").read_text().split("*** ")
    evicted, good = first.replace("204800", "1024000"), second.partition("\n")[2]
    (tmp_path / "epochs").write_text(f'{good}\n{evicted}\nClusterId = 30\nEpochAdType = "OUTPUT"\n\n')
    (group,) = report(tmp_path / "epochs")["groups"]
    assert (group["jobs"], group["failures"], group["peak_max_kb"], group["suggested_request_mb"]) == (
        1,
        0,
        624640,
        1152,
    )


def test_the_last_record_of_a_checkpointing_run_counts(report, tmp_path):
    run = {"schema": 1, "job_id": "1.0", "global_job_id": "ap#1.0#1", "run_start": 5, "peak_rss_is_lower_bound": False}
    parts = [
        {**run, "peak_rss_kb": 100, "end": "checkpoint", "is_final": False},
        {**run, "peak_rss_kb": 900, "end": "exit", "is_final": True},
    ]
    (tmp_path / "log").write_text("".join(f"node condor-hooks[2]: {json.dumps(part)}\n" for part in parts))
    (group,) = report(tmp_path / "log")["groups"]
    assert (group["jobs"], group["failures"], group["peak_max_kb"]) == (1, 0, 900)


@pytest.mark.parametrize("status", ['"status":"",', '"status":null,', ""])
def test_a_record_without_a_status_counts(report, tmp_path, status):
    records = CASES.parent / "records-1.jsonl"
    (tmp_path / "records").write_text(records.read_text().replace('"status":"completed",', status))
    assert report(tmp_path / "records") == report(records)


def test_a_clustered_label_goes_under_cluster(report, tmp_path):
    text = (CASES / "success-exit-code.ads").read_text()
    labels = {"isr": "isr:1", "visit": "isr:1;calibrate:1", "finalJob": ""}
    ads = (
        f'bps_job_label = "{label}"\nbps_job_quanta = "{quanta}"\n{text.replace("#40.", f"#{label}.")}'
        for label, quanta in labels.items()
    )
    (tmp_path / "history").write_text("".join(ads))
    request = {"requestMemory": 640}
    expected = {"finalJob": request, "pipetask": {"isr": request}, "cluster": {"visit": request}}
    assert yaml.safe_load(report(tmp_path / "history", form="bps")) == expected
    pasted = [yaml.safe_load("\n".join(group["paste"])) for group in report(tmp_path / "history")["groups"]]
    assert {name: value for part in pasted for name, value in part.items()} == expected
    assert 'cluster:\n            "visit":' in report(tmp_path / "history", "40.0", form="table")


def test_the_long_tail_is_folded_but_not_a_job_that_starved(report):
    found = report(
        CASES / "hold-by-job-policy.ads", CASES / "one-batch-name-a-job.ads", "--by", "GlobalJobId", "--max-groups", 1
    )
    assert [(group["jobs"], group["starved"]) for group in found["groups"]] == [(1, 1), (7, 0)]
    assert (found["folded_groups"], "suggested_request_mb" in found["groups"][1]) == (7, False)


def test_advice_on_disk_gpus_and_a_timeline(report, tmp_path):
    good = (CASES / "success-exit-code.ads").read_text()
    leak = f"1 30 600.0 1024:{','.join(str(100 + 20 * n) for n in range(20))} 1:{','.join('5' * 20)}"
    changes = {
        "ChirpPeakDiskKb = 4096000\nRequestDisk = 1024000": ("Raise request_disk to 5008 MB", "request_disk = 5008 MB"),
        "ChirpPeakDiskKb = 4096\nRequestDisk = 9024000": ("Lower request_disk to 16 MB", "request_disk = 16 MB"),
        "ChirpPeakGpuMemoryKb = 0": ("1 job held a GPU and did not use it (40.0)", "request_memory = 640"),
        f'ChirpTimeline = "{leak}"\nChirpPeakCommand = "sort"': (
            "Memory grew steadily",
            "idle for 100%",
            "Peak in   sort",
            "0 to the request",
        ),
        "JobStatus = 5\nHoldReasonCode = 34\nHoldReasonSubCode = 104\nDiskProvisioned = 102400": (
            "request_disk = 208 MB",
            "condor_release 40.0",
        ),
    }
    for change, texts in changes.items():
        (tmp_path / "history").write_text(good.replace("\n***", f"\n{change}\n***"))
        found = report(tmp_path / "history", "40.0", form="table")
        assert [text for text in texts if text not in found] == [], found
        assert ("Memory over time" in report(tmp_path / "history", "40.0", form="html")) == ("Timeline" in change)


@pytest.mark.parametrize("version", [23, 25])
def test_real_event_logs_epochs_and_xml(report, tmp_path, version):
    """A job that succeeded, one held for memory, one held for its time, and one that still ran."""
    log, epochs, xml = (CASES.parent / f"inputs/{name}-{version}" for name in ("log", "epochs", "xml"))
    names = ("jobs", "failures", "held", "memory_holds", "starved")
    (tmp_path / "crlf").write_bytes(log.read_bytes().replace(b"\n", b" \r\n"))
    for path in (log, tmp_path / "crlf"):
        (group,) = report(path, "--by", "None")["groups"]
        assert ([group[name] for name in names], report.err) == ([4, 0, 2, 1, 1], "")
    (group,) = report(epochs, "--batch", "mixed")["groups"]
    assert ([group[name] for name in ("failures", "exact", "starved")], report.err) == ([0, 1, 1], "")
    assert (report(xml)["groups"][0]["exact"], report.err) == (1, "")
    for path in (log, xml):
        (tmp_path / "cut").write_bytes(path.read_bytes()[:-9])
        report(tmp_path / "cut")
        assert "cut off" in report.err


def test_a_constraint_may_use_htcondors_own_functions(cli):
    constraint = 'stringListMember(DAGNodeName, "none, merge") && size(split("a b")) == 2'
    done = cli("report", CASES / "dag.ads", "--constraint", constraint, "--format", "json")
    assert ([group["jobs"] for group in json.loads(done.stdout)["groups"]], done.stderr) == ([1], "")
