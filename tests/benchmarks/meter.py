"""The meter without cgroups, with every collector on: its cost on a real pool, beside prmon."""

import subprocess
import tempfile
import time

from benchmarks import PRMON, finish, meter_of, percent_of_a_core, rss_mb, show, steady_job
from harness.pool import Pool

pool = Pool()
pool.install()
pool.set_up("job-usage")
jobs = {count: pool.submit(steady_job(count), stream_output=True) for count in (1, 200)}
meters = {count: meter_of(job) for count, job in jobs.items()}
prmons = {
    count: subprocess.Popen(
        [PRMON, "--pid", job.printed["pid"], "--interval", "1"], cwd=tempfile.mkdtemp(), stdout=-3, stderr=-3
    )
    for count, job in jobs.items()
    if PRMON.exists()
}
time.sleep(60)  # until the jobs count as steady
shares = percent_of_a_core([*meters.values(), *(prmon.pid for prmon in prmons.values())], 120)
for count, pid in meters.items():
    show(f"{count} processes, no cgroup", shares[pid], "% core", most=0.1 if count == 1 else None)
    show("  its RSS", rss_mb(pid), "MB")
    if prmon := prmons.get(count):
        show("  prmon at 1 s", shares[prmon.pid], "% core")
        show("  against prmon", shares[pid] / shares[prmon.pid], "times", most=0.1 if count == 200 else None)
        prmon.kill()
finish()
