"""2,000 mixed jobs with every snippet on, while jobs are vacated and held, daemons reconfigured and triggers killed."""

import contextlib
import json
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from condor_hooks.admin.snippets import SNIPPETS
from harness.pool import Ad, processes, run, wait_for

JOBS = 2000
FAULTS = {"vacate": 6, "fast vacate": 3, "hold": 6, "reconfig": 2, "killed trigger": 1}  # with their weights
JOB = """#!/usr/bin/python3 -IS
import os, sys, time
number = int(sys.argv[1])
kind, size = number % 5, 20 + number % 7 * 10
if kind == 1 and os.fork():  # the memory is a child's
    os.wait()
    os._exit(0)
if kind:
    data = b"x" * (size << 20)
    time.sleep(number % 4 * 0.7)
print("result", number * number, flush=True)
if kind == 2:
    os.kill(os.getpid(), 12)
os._exit(number % 3 if kind == 3 else 0)
"""


def disturb(rng, counts, cluster):
    running = run("condor_q", cluster, "-constraint", "JobStatus == 2", "-af:j", "JobStatus").stdout.split()[::2]
    collectors = [pid for pid, line in processes().items() if ".trigger" in line]
    fault = rng.choices(list(FAULTS), FAULTS.values())[0]
    victims = {"killed trigger": collectors, "reconfig": [None]}.get(fault, running)
    if not victims or len(running) < 4:  # or the last jobs would never be left to finish
        return
    victim = rng.choice(victims)
    if fault.startswith("killed"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
            counts[fault] += 1
    else:
        command = {
            "vacate": ["condor_vacate_job", victim],
            "fast vacate": ["condor_vacate_job", "-fast", victim],
            "hold": ["condor_hold", victim],
        }
        counts[fault] += run(*command.get(fault, ["condor_reconfig"]), check=False).returncode == 0


def delivered():
    lines = Path("/var/log/condor/finished-jobs.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines if line.endswith("}")]


@pytest.fixture(scope="module")
def soak(pool):
    """The jobs, run to their end, with the faults that they met."""
    settings = "CONDOR_HOOKS_PYTHON_PACKAGES = numpy, yaml\nCONDOR_HOOKS_HEALTH_SKIP = clock, load, pressure\n"
    settings += "CONDOR_HOOKS_BLACK_HOLE_TURN = 3"
    pool.set_up(*SNIPPETS, config=settings)
    pool.restart_schedd()
    litter_before = set(Path("/tmp").iterdir()) | set(Path("/dev/shm").iterdir())
    job = pool.submit(
        JOB,
        count=JOBS,
        arguments="$(Process)",
        output="out.$(Process)",
        error="err.$(Process)",
        request_memory=256,
        requirements="has_numpy && has_yaml",
    )
    cluster = job.id.split(".")[0]
    rng, counts, deadline = random.Random(7), Counter(), time.monotonic() + 3600
    while run("condor_q", cluster, "-af", "ProcId").stdout:
        assert time.monotonic() < deadline
        run("condor_release", "-constraint", "HoldReasonCode == 1", check=False)
        disturb(rng, counts, cluster)
        time.sleep(1)

    ads = [Ad(text) for text in run("condor_history", cluster, "-long").stdout.strip().split("\n\n")]
    wait_for(lambda: {ad["GlobalJobId"] for ad in ads} <= {record["id"] for record in delivered()}, "every record", 1)
    counts["records delivered"] = len(delivered())
    counts["jobs that ran more than once"] = sum(ad["NumShadowStarts"] > 1 for ad in ads)
    print(f"\nHTCondor {pool.version}, wrapper route: {dict(sorted(counts.items()))}")
    records = {record["id"]: record for record in delivered()}
    return SimpleNamespace(job=job, ads=ads, records=records, faults=counts, litter_before=litter_before)


def kind_of_peak(ad):
    if ad["ChirpPeakRssKb"] is None:
        return "none, as the job was too brief" if ad["ChirpUsageIsFinal"] else "none"
    if ad["ChirpUsageRunStart"] != ad["JobCurrentStartDate"]:
        return "an earlier run's"
    if not ad["ChirpUsageIsFinal"]:
        return "not final"
    return "lower bound" if ad["ChirpPeakRssIsLowerBound"] else "exact"


def test_every_kind_of_fault_happened(soak):
    assert [fault for fault in FAULTS if not soak.faults[fault]] == []


def test_every_job_ends_as_it_should(soak):
    assert sorted(ad["ProcId"] for ad in soak.ads) == list(range(JOBS))
    for ad in soak.ads:
        number = ad["ProcId"]
        assert ad["JobStatus"] == 4, ad
        assert ad["ExitSignal" if ad["ExitBySignal"] else "ExitCode"] == {2: 12, 3: number % 3}.get(number % 5, 0), ad
        assert soak.job.read(f"out.{number}") == f"result {number * number}\n"
        assert soak.job.read(f"err.{number}") == ""


def test_no_peak_is_wrong_without_a_flag(soak):
    for ad in soak.ads:
        if (peak := ad["ChirpPeakRssKb"]) is not None:
            truth = (20 + ad["ProcId"] % 7 * 10) * 1024 if ad["ProcId"] % 5 else 0
            is_flagged = ad["ChirpPeakRssIsLowerBound"] or not ad["ChirpUsageIsFinal"]
            assert (0 if is_flagged else truth) < peak < truth + 12 * 1024, ad  # Python itself takes some 9 MiB


def test_a_record_has_the_peak_of_the_last_run_and_no_other(soak):
    for ad in soak.ads:
        expected = None if kind_of_peak(ad) == "an earlier run's" else ad["ChirpPeakRssKb"]
        assert soak.records[ad["GlobalJobId"]].get("peak_rss_kb") == expected, ad.text


def test_995_in_1000_jobs_have_a_final_peak(soak):
    """Of all the jobs: one that has none is a miss, whatever the reason."""
    kinds = Counter(map(kind_of_peak, soak.ads))
    print(f"\nPeaks: {dict(kinds)}")
    assert kinds["exact"] + kinds["lower bound"] >= 0.995 * JOBS, kinds


def test_nothing_is_left_behind(pool, soak):
    pool.wait_until_nothing_lingers()
    assert len(soak.job.files()) == 2 * JOBS + 3
    for folder in ("/var/lib/condor/execute", "/var/spool/condor/condor-hooks-finished/incoming"):
        wait_for(lambda folder=folder: not os.listdir(folder), f"{folder} to be empty")
    assert set(Path("/tmp").iterdir()) | set(Path("/dev/shm").iterdir()) <= soak.litter_before


def test_none_of_our_code_crashed(pool, soak):
    assert [line for line in pool.syslog if " failed at " in line] == []
