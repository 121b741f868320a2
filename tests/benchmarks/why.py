"""`why` on 100,000 idle jobs of 50 kinds against 10,000 slots, in a real schedd and collector. And `top`'s load."""

import json
import os
import pty
import random
import re
import subprocess
import time
from pathlib import Path

from benchmarks import cpu_of, finish, show
from harness.pool import Pool, daemon_pids, run, wait_for

JOBS, KINDS, SLOTS, AT_FIRST = 100_000, 50, 10_000, 1000
REQUIREMENTS = (
    *(
        "true",
        "has_nmupy",
        "has_unwell",
        "has_scipy",
        'versionGE(numpy_version, "9")',
        'versionGE(numpy_version, "1.24")',
    ),
    *('Site == "s1" && numpy_version == "1.22.0"', 'Site == "s3"', 'Machine != "w7.test"', "Memory > 900000"),
)

pool = Pool()
pool.install()
pool.set_up(config="SCHEDD_INTERVAL = 3000\nSCHEDD_MIN_INTERVAL = 3000")
slot = pool.slot().text.strip()
run("condor_off", "-fast", "-negotiator")  # so that the jobs stay idle
run("condor_off", "-fast", "-startd")


def slot_ad(number, chance):
    """Each has a disk and free resources of its own, as in a real pool."""
    memory, disk, is_gated = (
        chance.choice((16, 32, 64, 128, 256)) * 1000,
        chance.randrange(10**7, 10**9),
        number % 20 == 3,
    )
    own = {
        "TotalSlotMemory": memory,
        "Memory": chance.randrange(2000),
        "TotalSlotDisk": disk,
        "Disk": disk // 2,
        "Cpus": chance.randrange(2),
        "Site": f'"s{number % 20}"',
        "numpy_version": f'"1.{20 + number % 5}.0"',
        "has_numpy": "true",
        "has_unwell": "false",
        "unwell_error": '"ImportError"',
        "ClassAdLifetime": 9999,
        "Start": 'TARGET.Project =?= "cms"' if is_gated else "true",
        "LoadAvg": chance.random(),
    }
    return slot.replace("pool.test", f"w{number}.test") + "".join(f"\n{name} = {value}" for name, value in own.items())


def measured(*command):
    """Its own CPU seconds, its children's, its peak MB, and the seconds on the clock."""
    started = time.monotonic()
    with open("/tmp/printed", "w") as output:
        process = subprocess.Popen(command, stdout=output, user="submitter")
    peak_kb = 0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak_kb = max(
            [peak_kb, *map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()))]
        )
        time.sleep(0.05)
    own, children = ticks_of(process.pid)
    cpu_of(process)
    assert process.returncode == 0
    return own, children, peak_kb * 1024 / 1e6, time.monotonic() - started


def ticks_of(pid):
    """The CPU seconds of a process, and of the children that it has waited for."""
    times = [
        int(word) / os.sysconf("SC_CLK_TCK")
        for word in Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    ]
    return times[0] + times[1], times[2] + times[3]


def submit():
    for kind in range(KINDS):
        text = f"executable = /bin/true\nbatch_name = kind{kind}\nrequirements = {REQUIREMENTS[kind % 10]}\n"
        text += (
            f"request_memory = {3000 + 7000 * kind}\nrequest_disk = {(kind + 1) * 10**7}\nshould_transfer_files = YES\n"
        )
        run("condor_submit", "-", user="submitter", cwd="/home/submitter", input=f"{text}queue {AT_FIRST // KINDS}\n")


def multiply_jobs():
    """In the log of a schedd that is off, as submitting so many takes many minutes."""
    run("condor_off", "-fast", "-schedd")
    wait_for(lambda: not daemon_pids("schedd"), "the schedd to stop")
    log = Path("/var/spool/condor/job_queue.log")
    lines = log.read_text().splitlines(keepends=True)
    with log.open("a") as file:
        for cluster in range(1, KINDS + 1):
            first = "".join(line for line in lines if line.split()[1:2] == [f"{cluster}.0"])
            for process in range(AT_FIRST // KINDS, JOBS // KINDS):
                job = first.replace(f" {cluster}.0 ", f" {cluster}.{process} ").replace("ProcId 0", f"ProcId {process}")
                file.write(job.replace(f"#{cluster}.0#", f"#{cluster}.{process}#"))
    run("condor_on", "-schedd")
    wait_for(lambda: run("condor_q", "-totals", check=False).returncode == 0, "the schedd to read them", 1)


def share_of_schedd(seconds):
    """While `top` runs on a terminal, in % of a core, with the workers that the schedd forks to answer."""
    (schedd,) = daemon_pids("schedd")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    top = subprocess.Popen(
        ["condor-hooks", "top"], stdout=theirs, user="submitter", env={"PATH": "/usr/bin", "TERM": "xterm"}
    )

    def drain(until):
        while time.monotonic() < until:
            time.sleep(0.5)
            try:
                os.read(ours, 1 << 20)
            except BlockingIOError:
                pass
        return sum(ticks_of(schedd))

    before = drain(time.monotonic() + 60)  # by then it has found its pace
    used = drain(time.monotonic() + seconds) - before
    top.terminate()
    top.wait()
    return used / seconds * 100


submit()
show(f"top on {AT_FIRST:,} jobs: the schedd's CPU, with its own idle work", share_of_schedd(120), "%", most=0.5)
multiply_jobs()
chance = random.Random(1)
for first in range(0, SLOTS, 1000):
    ads = (slot_ad(number, chance) + "\n" for number in range(first, min(first + 1000, SLOTS)))
    run("condor_advertise", "-multiple", "UPDATE_STARTD_AD", "-", input="\n".join(ads))
wait_for(lambda: len(run("condor_status", "-af", "Name").stdout.split()) >= SLOTS, "every slot", 1)

own, queries, peak_mb, seconds = measured("condor-hooks", "why", "--json")
answer = json.loads(Path("/tmp/printed").read_text())
assert sum(cause["count"] for cause in answer["causes"]) == JOBS
assert {"misspelt", "software", "version", "request", "conflict", "start", "busy"} <= {
    each["cause"] for each in answer["causes"]
}
show(f"why, {JOBS:,} jobs and {SLOTS:,} slots: its own CPU, beyond the queries", own, "s", most=3)
show("  its peak memory", peak_mb, "MB", most=300)
show("  the CPU of the condor_q and condor_status that it runs", queries, "s")
show("  on the clock", seconds, "s")

# condor_q analyses each job anew, so one of each kind is all that can be waited for.
own, _, peak_mb, seconds = measured("condor_q", "-better-analyze", "-constraint", "ProcId == 0")
show(f"condor_q -better-analyze, only {KINDS} of the jobs: its CPU", own, "s")
show("  its peak memory", peak_mb, "MB")
show("  on the clock", seconds, "s")
show("  lines printed", len(Path("/tmp/printed").read_text().splitlines()))
finish()
