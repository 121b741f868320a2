"""The meter, with every collector on, on steady jobs with real cgroups, in the emulated machine."""

import time
from pathlib import Path

from benchmarks import finish, meter_of, percent_of_a_core, rss_mb, show, steady_job
from harness.pool import Pool

pool = Pool()
pool.install()
pool.set_up(route="wrapper")
jobs = {count: pool.submit(steady_job(count), stream_output=True, request_memory=2048) for count in (1, 200)}
meters = {count: meter_of(job) for count, job in jobs.items()}
time.sleep(70)  # until the jobs count as steady
shares = percent_of_a_core(meters.values(), 120)
for count, pid in meters.items():
    show(f"{count} processes in a cgroup", shares[pid], "% core", most=0.1 if count == 1 else None)
    show(f"{count} processes in a cgroup", rss_mb(pid), "MB")
    status = Path(f"/proc/{pid}/status").read_text()
    show(
        "  of which its own, not the interpreter's shared files",
        int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6,
        "MB",
    )
finish()
