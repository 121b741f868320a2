"""2,000 mixed jobs with every snippet on, while jobs are vacated and held, daemons reconfigured and triggers killed."""

import contextlib
import json
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

from condor_hooks.admin.snippets import SNIPPETS
from harness.pool import Ad, processes, run, wait_for

JOBS = 2000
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
    collectors = [pid for pid, line in processes().items() if "history.trigger" in line]
    fault = rng.choices(("vacate", "fast vacate", "hold", "reconfig", "killed trigger"), (6, 3, 6, 2, 1))[0]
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


def test_soak(pool):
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
    assert sorted(ad["ProcId"] for ad in ads) == list(range(JOBS))
    wait_for(lambda: {ad["GlobalJobId"] for ad in ads} <= {record["id"] for record in delivered()}, "every record", 1)
    records = {record["id"]: record for record in delivered()}
    counts["records delivered"] = len(delivered())
    for ad in ads:
        number, peak = ad["ProcId"], ad["ChirpPeakRssKb"]
        kind, truth = number % 5, (20 + number % 7 * 10) * 1024 * (number % 5 > 0)
        ending = ad["ExitSignal"] if ad["ExitBySignal"] else ad["ExitCode"]
        assert (ad["JobStatus"], ending) == (4, {2: 12, 3: number % 3}.get(kind, 0)), ad
        assert (job.read(f"out.{number}"), job.read(f"err.{number}")) == (f"result {number * number}\n", "")
        if peak is None:
            is_too_brief = kind == 0 and ad["ChirpUsageIsFinal"]  # gone before a sample, and smaller than the wrapper
            counts["final, but too brief for a peak" if is_too_brief else "no figure"] += 1
            continue
        is_flagged = ad["ChirpPeakRssIsLowerBound"] or not ad["ChirpUsageIsFinal"]
        assert (0 if is_flagged else truth) < peak < truth + 12 * 1024, ad  # Python itself takes some 9 MiB
        if ad["ChirpUsageRunStart"] != ad["JobCurrentStartDate"]:
            # A job that is vacated as it ends may get one more shadow, which only files it away.
            has_run_since = ad["JobCurrentStartExecutingDate"] >= ad["JobCurrentStartDate"]
            counts["marked as an earlier run's" if has_run_since else "filed away by a later shadow"] += 1
            assert (ad["NumShadowStarts"] > 1, "peak_rss_kb" in records[ad["GlobalJobId"]]) == (True, False), ad.text
        else:
            counts["not final" if not ad["ChirpUsageIsFinal"] else "lower bound" if is_flagged else "exact"] += 1
            assert records[ad["GlobalJobId"]]["peak_rss_kb"] == peak
            counts["without how the run ended"] += ad["ChirpRunEnd"] is None
    counts["jobs that ran more than once"] = sum(ad["NumShadowStarts"] > 1 for ad in ads)

    assert counts["no figure"] + counts["not final"] + counts["marked as an earlier run's"] <= 0.005 * JOBS, counts
    pool.wait_until_nothing_lingers()
    assert len(job.files()) == 2 * JOBS + 3
    for folder in ("/var/lib/condor/execute", "/var/spool/condor/condor-hooks-finished/incoming"):
        wait_for(lambda folder=folder: not os.listdir(folder), f"{folder} to be empty")
    assert set(Path("/tmp").iterdir()) | set(Path("/dev/shm").iterdir()) <= litter_before
    assert not [line for line in pool.syslog if " failed at " in line]
    print(f"\nHTCondor {pool.version}, wrapper route: {dict(sorted(counts.items()))}")
