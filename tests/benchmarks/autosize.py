"""Autosize on a real schedd: thirty oversized jobs, and then 100,000 idle jobs in 1,000 kinds."""

import re
import time
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks import finish, show
from harness.autosize import SMALL_NODE, hog
from harness.made_history import workflow_text
from harness.pool import Pool, daemon_pids, processes, run, wait_for

KINDS, EACH = 1000, 100
pool = Pool()
pool.install()
pool.set_up("job-usage", "autosize", config=SMALL_NODE)
pool.restart_startd()


def seconds_for_thirty(opted_in):
    started, job = (
        time.monotonic(),
        hog(pool, 60, 2048, f"thirty-{opted_in}", seconds=8, count=30, MY_AutoSizeLower=opted_in),
    )
    for count in range(5, 31, 5):
        job.wait_for_event("Job terminated", times=count)
    return time.monotonic() - started


without, ours = seconds_for_thirty(False), seconds_for_thirty(True)
show("thirty 8 s jobs of 60 MiB that ask for 2,048, on 4,096 MiB", without, "s")
show("  with autosize", ours, "s")
show("  faster", without / ours, "times", least=2)

job = hog(pool, 180, 128, "rescued")
job.finished()
held, released = (
    datetime.fromisoformat(re.search(rf"\) (\S+ \S+) Job was {event}", job.read("log"))[1])
    for event in ("held", "released")
)
show("from a hold for memory to the release", (released - held).total_seconds(), "s", most=3)

# Nothing else may keep the schedd busy: no negotiation, and its own passes over the queue at their usual pace.
QUIET = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
SCHEDD_INTERVAL = 300
SCHEDD_MIN_INTERVAL = 300
MAX_JOBS_PER_OWNER = 999999
"""
pool.set_up(config=QUIET)
text = "executable = /bin/true\nrequest_memory = 4096\n+AutoSizeLower = true\nbatch_name = kind$(kind)\n"
for first in range(0, KINDS, 100):
    queue = f"queue {EACH} kind in {' '.join(map(str, range(first, first + 100)))}\n"
    run("condor_submit", "-", user="submitter", cwd="/home/submitter", input=text + queue)
with Path("/var/spool/condor/history").open("a") as history:  # three finished jobs of each kind
    ads = workflow_text(
        ("submitter", f"kind{kind}", 0, 600, 100 + kind, 4096) for kind in range(KINDS) for _ in range(3)
    )
    history.write(
        ads.replace("ClusterId = ", "ClusterId = 900").replace("\n\n", "\nAutoSize = true\nJobUniverse = 5\n*** \n")
    )
schedd = psutil.Process(min(daemon_pids("schedd")))  # the others are its children


def schedd_percent(seconds):
    """With the children that it forks to answer queries."""
    before = sum(schedd.cpu_times()[:4])
    time.sleep(seconds)
    return (sum(schedd.cpu_times()[:4]) - before) / seconds * 100


time.sleep(10)
alone = schedd_percent(60)
started, cpu = time.monotonic(), sum(schedd.cpu_times()[:4])
pool.set_up("autosize", config=QUIET)
wait_for(
    lambda: (
        not run("condor_q", "-allusers", "-limit", 1, "-constraint", "RequestMemory == 4096", "-af", "ProcId").stdout
    ),
    "all",
    2,
)
show(f"{KINDS * EACH:,} idle jobs in {KINDS:,} kinds are resized in", time.monotonic() - started, "s")
show("  the schedd's CPU for that", sum(schedd.cpu_times()[:4]) - cpu, "s")
requests = run("condor_q", "-allusers", "-af", "JobBatchName", "RequestMemory").stdout.splitlines()
too_small = [kind for kind, mb in map(str.split, requests) if int(mb) <= 100 + int(kind.removeprefix("kind"))]
show("  jobs that were given less than their kind's peak", len(too_small), most=0)
edits = run("condor_q", "-allusers", "-af", "AutoSizeReason").stdout.splitlines()
show("  distinct edits, against one for each kind", len(set(edits)) / KINDS, "times", most=0.05)
time.sleep(10)
show("the schedd without autosize", alone, "% core")
# Each of the two lanes has the schedd look through its queue once in two minutes.
show("  and more with it, in quiet passes", schedd_percent(180) - alone, "% core", most=2)
(daemon,) = (pid for pid, line in processes().items() if "autosize.service" in line)
show(
    "autosize's peak memory",
    int(Path(f"/proc/{daemon}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6,
    "MB",
    most=200,
)
finish()
