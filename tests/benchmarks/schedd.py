"""What 50,000 idle jobs cost a schedd with our access point's snippets, against a bare one."""

import time
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import cpu_so_far, finish, rss_mb, show
from harness.pool import Pool, daemon_pids, run, wait_for

CLUSTERS, JOBS = 5, 10_000
TEXT = f"executable = /bin/true\narguments = $(Process)\nrequest_memory = 2048\nqueue {JOBS}\n"

pool = Pool()
pool.install()
run("condor_off", "-fast", "-negotiator")


def cost(*snippets, config=""):
    """The schedd's MB, and the seconds of a submit: on the clock, and of the schedd's CPU."""
    pool.set_up(*snippets, config=f"SCHEDD_INTERVAL = 300\n{config}")
    run("condor_off", "-fast", "-schedd")
    wait_for(lambda: not daemon_pids("schedd"), "the schedd to stop")
    Path("/var/spool/condor/job_queue.log").unlink()
    run("condor_on", "-schedd")
    wait_for(lambda: run("condor_q", check=False).returncode == 0, "an empty schedd", 1)
    (schedd,) = daemon_pids("schedd")
    started, cpu = time.monotonic(), cpu_so_far(schedd)
    for _ in range(CLUSTERS):
        run("condor_submit", "-", user="submitter", cwd="/home/submitter", input=TEXT)
    seconds, cpu = time.monotonic() - started, cpu_so_far(schedd) - cpu
    time.sleep(10)  # for whatever autosize would do to them
    return rss_mb(schedd), seconds, cpu


SETUPS = {
    "bare": cost,
    "job-pid": partial(cost, "job-pid"),
    "job-pid and autosize for every job": partial(
        cost, "job-pid", "autosize", config="CONDOR_HOOKS_AUTOSIZE_JOBS = true"
    ),
}
rounds = [[measure() for measure in SETUPS.values()] for _ in range(3)]
medians = {name: [median(each) for each in zip(*results)] for name, results in zip(SETUPS, zip(*rounds))}
bare = medians.pop("bare")
show("a bare schedd", bare[0], "MB")
show("  the submits", bare[1], "s")
for name, ours in medians.items():
    show(f"with {name}: memory", ours[0] / bare[0], "times", most=1.25)
    show("  the submits, on the clock", ours[1] / bare[1], "times", most=1.25)
    show("  the schedd's CPU for them", ours[2] / bare[2], "times")
finish()
