"""The report on a workflow of 325,710 jobs, against condor_history and the facts that the jobs were made with."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import finish, medians, show
from harness.made_history import as_text, comparable, made_ads, made_jobs, right_figures
from harness.pool import run

JOBS = 325_710
HISTORY = Path("/out/history")
ATTRIBUTES = """
ClusterId GlobalJobId bps_job_label JobStatus ExitCode ExitBySignal NumJobStarts NumHoldsByReason LastHoldReasonCode
RequestMemory RequestCpus ResidentSetSize_RAW RemoteUserCpu RemoteSysCpu ChirpPeakRssKb ChirpUsageRunStart
ChirpUsageIsFinal ChirpPeakRssIsLowerBound ChirpPeakRssMayIncludeFiles ChirpCpuSeconds QDate JobStartDate
JobCurrentStartDate JobCurrentStartExecutingDate JobCurrentStartTransferInputDate JobCurrentFinishTransferInputDate
JobCurrentStartTransferOutputDate JobCurrentFinishTransferOutputDate
"""
megabytes = {}


def seconds_of(name, *command, copies=0):
    """`copies` of the history go to standard input, each with job ids of its own."""
    started = time.monotonic()
    timed = ["/usr/bin/time", "-f", "%M", "-o", "/tmp/peak", *map(str, command)]
    with open(f"/tmp/{name}", "w") as output, subprocess.Popen(timed, stdout=output, stdin=subprocess.PIPE) as process:
        for copy in range(copies):
            with HISTORY.open("rb") as file:
                while chunk := file.read(1 << 20) + file.readline():
                    process.stdin.write(chunk.replace(b"ap.example.org#", b"a%d.example.org#" % copy))
    assert process.returncode == 0
    megabytes[name] = int(Path("/tmp/peak").read_text()) * 1024 / 1e6
    return time.monotonic() - started


def megabytes_together(*command):
    """The most that the command and its workers held at once, with each shared page counted once."""
    most = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                most = max(most, sum(each.memory_full_info().pss for each in (process, *process.children())))
            time.sleep(0.02)
    return most / 1e6


run("make", "install")
if not HISTORY.exists():
    with open(f"{HISTORY}.new", "w") as file:
        file.writelines(map(as_text, made_ads(JOBS)))
    Path(f"{HISTORY}.new").rename(HISTORY)
show(f"{JOBS:,} ads", HISTORY.stat().st_size / 1e9, "GB")
show("attributes an ad", int(run("wc", "-l", HISTORY).stdout.split()[0]) / JOBS - 1)
seconds = medians(3, ours=lambda: seconds_of("ours", "condor-hooks", "report", HISTORY))
seconds["theirs"] = seconds_of("theirs", "condor_history", "-file", HISTORY, "-af", *ATTRIBUTES.split())
show(f"condor_history -af of the same {len(ATTRIBUTES.split())} attributes", seconds["theirs"], "s")
show("condor-hooks report", seconds["ours"], "s")
show("speed against condor_history", seconds["theirs"] / seconds["ours"], "times", least=2)
together = megabytes_together("condor-hooks", "report", HISTORY)
show("memory, with its workers", max(megabytes["ours"], together), "MB", most=300)
workers_megabytes = max(together - megabytes["ours"], 0)

each_its_own = ("condor-hooks", "report", HISTORY, "--by", "GlobalJobId")
show(
    "every job its own group, against the usual case",
    seconds_of("own", *each_its_own) / seconds["ours"],
    "times",
    most=3,
)
show("  memory, with its workers", max(megabytes["own"], megabytes_together(*each_its_own)), "MB", most=330)

once, ten_times = (
    seconds_of(f"{copies}.json", "condor-hooks", "report", "--format", "json", copies=copies) for copies in (1, 10)
)
assert json.loads(Path("/tmp/10.json").read_text())["jobs"] == 10 * JOBS
show("ten times the ads, through a pipe, against once", ten_times / once, "times", most=11)
show("memory at ten times, plus that of the workers", megabytes["10.json"] + workers_megabytes, "MB", most=600)

expected = right_figures(made_jobs(JOBS), "bps_job_label")
by_label = run("condor-hooks", "report", HISTORY, "--by", "bps_job_label", "--format", "json").stdout
found = comparable(json.loads(by_label), expected)
differing = [(label, name) for label, group in expected.items() for name in group if found[label][name] != group[name]]
show(f"figures that differ from the jobs' facts {differing or ''}", len(differing), most=0)
finish()
