"""200 trivial jobs through the pool, with and without the suite, and how soon the PID shows."""

import time

from benchmarks import finish, medians, show
from harness.pool import Pool, routes, run, wait_for, write_executable

JOBS = 200
pool = Pool()
pool.install()
# An exit hook that does nothing but stay, as any must from 25.4.
STAY = write_executable("/opt/stay", "#!/bin/sh\nexec sleep 999")
BARE_HOOK = f"STARTER_JOB_HOOK_KEYWORD = BARE\nBARE_HOOK_JOB_EXIT = {STAY}\nBARE_HOOK_JOB_EXIT_TIMEOUT = 1"


def seconds_for_all(*snippets, **setup):
    pool.set_up(*snippets, **setup)
    job = pool.submit(executable="/bin/true", count=JOBS, request_memory=64, output=None, error=None)
    job.wait_for_event("Job executing")
    started = time.monotonic()
    job.wait_for_event("Job terminated", times=JOBS)
    seconds = time.monotonic() - started
    pool.drain_queue()
    return seconds


cases = {
    "stock": seconds_for_all,
    **{route: lambda route=route: seconds_for_all("job-pid", route=route) for route in routes()},
}
if "hooks" in cases:
    cases["bare"] = lambda: seconds_for_all(config=BARE_HOOK)
seconds = medians(2, **cases)
show(f"{JOBS} jobs on 16 slots, without the suite", seconds["stock"], "s")
show("wrapper route", (seconds["wrapper"] / seconds["stock"] - 1) * 100, "% more", most=15)
if "hooks" in cases:
    show("an exit hook that only stays for its second", (seconds["bare"] / seconds["stock"] - 1) * 100, "% more")
    show("hook route, against that", (seconds["hooks"] / seconds["bare"] - 1) * 100, "% more", most=15)

for route in routes():
    pool.set_up("job-pid", route=route)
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
