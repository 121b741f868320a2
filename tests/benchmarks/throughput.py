"""300 short jobs through the pool, with and without the suite, and how soon the PID shows."""

import os
import time

import psutil

from benchmarks import finish, show
from harness.pool import Pool, run, wait_for

JOBS, ROUNDS, POOL_CPUS = 300, 3, 16
BATCH = JOBS // ROUNDS
pool = Pool()
pool.install()


def cpu_of_machine():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def run_batch(slots, seconds, *snippets):
    """The seconds that a batch takes, and the machine's CPU milliseconds."""
    pool.set_up(*snippets)
    commands = {"request_memory": 64, "request_cpus": POOL_CPUS // slots, "output": None, "error": None}
    job = pool.submit(executable="/bin/sleep", arguments=seconds, count=BATCH, **commands)
    job.wait_for_event("Job executing")
    started, cpu = time.monotonic(), cpu_of_machine()
    for count in range(10, BATCH + 1, 10):  # as each wait has a time limit
        job.wait_for_event("Job terminated", times=count)
    result = time.monotonic() - started, (cpu_of_machine() - cpu) * 1000
    pool.drain_queue()
    return result


# The target is held while the cores can keep up. With more slots, trivial jobs also queue for the CPU.
for slots, seconds, most in ((4, 1, 10), (min(os.cpu_count(), POOL_CPUS), 0, 10), (POOL_CPUS, 0, None)):
    # In turn, so that a change in the machine's load falls on both.
    rounds = [(run_batch(slots, seconds), run_batch(slots, seconds, "job-usage", "job-pid")) for _ in range(ROUNDS)]
    stock, ours = ([sum(figures) for figures in zip(*batches)] for batches in zip(*rounds))
    show(f"{JOBS} jobs of {seconds} s on {slots} slots and {os.cpu_count()} cores, without the suite", stock[0], "s")
    show("  with it", ours[0], "s")
    show("  that is", (ours[0] / stock[0] - 1) * 100, "% more", most=most)
    show("  CPU for each job", (ours[1] - stock[1]) / JOBS, "ms more")

delays = []
for _ in range(5):
    job = pool.submit("echo started $EPOCHREALTIME; sleep 99", stream_output=True)
    wait_for(lambda job=job: run("condor_q", job.id, "-af", "JobPid").stdout.strip().isdigit(), "the PID", pause=0.02)
    delays.append(time.time() - float(job.printed["started"]))
    job.do("condor_rm")
show("from the job's start to its PID in condor_q, worst of 5", max(delays), "s", most=2)
finish()
