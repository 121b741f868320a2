"""The meter without cgroups: its cost on a real pool, beside prmon."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import PRMON, PYTHON, finish, meter_of, percent_of_a_core, rss_mb, show, steady_job
from harness.pool import LIB, PROJECT, Pool, run

MANY_SAMPLES = f"""
import os, sys
sys.path.insert(0, "{LIB}")
from condor_hooks.job.hooks import resident
from condor_hooks.job import board, watch
from condor_hooks.usage.memory import cgroup_gauge
from condor_hooks.usage.sources import cgroup_v2
from condor_hooks.system import procfs
from condor_hooks.usage.sources import tree
from condor_hooks.usage import meter
cgroup = cgroup_v2.CgroupV2(sys.argv[1])
gauge = cgroup_gauge.CgroupGauge(cgroup, cgroup.memory(), 1, False)
board.create()
count = 0
def has_ended(timeout):
    global count
    count += 1
    if count in (1000, 100_000):
        print(procfs.number(procfs.read("/proc/self/status"), b"VmRSS:"))
    return count == 100_000
watch.Watch(meter.Meter(tree.ProcessTree(os.getpid()), gauge), {{}}, None).follow(has_ended)
"""

folder = Path(tempfile.mkdtemp())
pool = Pool()
pool.install()
pool.set_up(route="wrapper")
for count in (1, 10, 100, 1000):
    job = pool.submit(steady_job(count), stream_output=True)
    meters = {"ours": meter_of(job)}
    if PRMON.exists():
        prmon = subprocess.Popen(
            [PRMON, "--pid", job.printed["pid"], "--interval", "1"], cwd=folder, stdout=-3, stderr=-3
        )
        meters["prmon at 1 s"] = prmon.pid
    time.sleep(25 if count < 1000 else 45)
    shares = percent_of_a_core(meters.values(), 30 if count < 1000 else 60)
    for name, pid in meters.items():
        show(f"{count} processes, no cgroup: {name}", shares[pid], "% core")
        show(f"{count} processes, no cgroup: {name}", rss_mb(pid), "MB")
    if PRMON.exists():
        prmon.kill()
    pool.drain_queue()

captured = json.loads((PROJECT / "tests/data/cgroups/25-v2.json").read_text())["files"]
for path, text in captured.items():
    if ".scope/" in path:
        (folder / Path(path).name).write_text(text)
early, late = map(int, run(PYTHON, "-I", "-S", "-c", MANY_SAMPLES, folder).stdout.split())
show("growth from sample 1,000 to 100,000, on a captured cgroup", late - early, "KiB", most=128)

finish()
