"""200 trivial jobs through the pool, with and without the suite, and how soon the PID shows."""

import os
import time

import psutil

from benchmarks import finish, show
from harness.pool import Pool, routes, run, wait_for, write_executable

JOBS, POOL_CPUS = 200, 16
pool = Pool()
pool.install()
# An exit hook that does nothing but stay, as any must from 25.4. The target allows for its one second.
STAY = write_executable("/opt/stay", "#!/bin/sh\nexec sleep 999")
BARE_HOOK = f"STARTER_JOB_HOOK_KEYWORD = BARE\nBARE_HOOK_JOB_EXIT = {STAY}\nBARE_HOOK_JOB_EXIT_TIMEOUT = 1"


def cpu_of_machine():
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def run_all(slots, *snippets, **setup):
    """The seconds that the jobs take, and the machine's CPU milliseconds for each."""
    pool.set_up(*snippets, **setup)
    cpus = POOL_CPUS // slots
    job = pool.submit(executable="/bin/true", count=JOBS, request_memory=64, request_cpus=cpus, output=None, error=None)
    job.wait_for_event("Job executing")
    started, cpu = time.monotonic(), cpu_of_machine()
    for count in range(10, JOBS + 1, 10):  # as each wait has a time limit
        job.wait_for_event("Job terminated", times=count)
    result = time.monotonic() - started, (cpu_of_machine() - cpu) / JOBS * 1000
    pool.drain_queue()
    return result


def seconds_to_end(*snippets, **setup):
    """From a job's last act to its end in the log: the mean of jobs that end at each tenth of the clock's second."""
    pool.set_up(*snippets, **setup)
    script = "import sys, time\ntime.sleep(1 - time.time() % 1 + float(sys.argv[1]))\nprint('ended', time.time())"
    delays = []
    for tenth in range(10):
        job = pool.submit(f"#!/usr/bin/python3 -IS\n{script}", arguments=(tenth + 0.5) / 10)
        wait_for(lambda job=job: job.count("Job terminated"), "the job's end", pause=0.01)
        delays.append(time.time() - float(job.printed["ended"]))
    return sum(delays) / len(delays)


def compare(what, ours, theirs, most=None):
    show(f"  {what}", (ours[0] / theirs[0] - 1) * 100, "% more", most=most)
    show("    CPU for each job", ours[1] - theirs[1], "ms more")


# The target is held at a slot for each core. With more, trivial jobs also queue for the CPU.
cores = min(os.cpu_count(), POOL_CPUS)
for slots in sorted({cores, POOL_CPUS}):
    most = 15 if slots == cores else None
    stock = run_all(slots)
    show(f"{JOBS} jobs on {slots} slots and {os.cpu_count()} cores, without the suite", stock[0], "s")
    show("    CPU for each job", stock[1], "ms")
    compare("wrapper route", run_all(slots, "job-pid", route="wrapper"), stock, most)
    if "hooks" in routes():
        bare = run_all(slots, config=BARE_HOOK)
        compare("an exit hook that only stays for its second", bare, stock)
        compare("hook route, against that", run_all(slots, "job-pid", route="hooks"), bare, most)

stock_ending = seconds_to_end()
for route in routes():
    show(f"{route} route: added to the end of a job", seconds_to_end("job-pid", route=route) - stock_ending, "s")
    delays = []
    for _ in range(5):
        job = pool.submit("echo started $EPOCHREALTIME; sleep 99", stream_output=True)
        wait_for(
            lambda job=job: run("condor_q", job.id, "-af", "JobPid").stdout.strip().isdigit(), "the PID", pause=0.02
        )
        delays.append(time.time() - float(job.printed["started"]))
        job.do("condor_rm")
    show(f"{route} route: from the job's start to its PID in condor_q, worst of 5", max(delays), "s", most=2)
finish()
