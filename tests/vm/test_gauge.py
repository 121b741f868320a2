"""The cgroup gauge on a real kernel, with its samples at moments that a pool meets only by chance."""

import os
import subprocess
import sys

import pytest

from condor_hooks.usage.memory.cgroup_gauge import CgroupGauge
from condor_hooks.usage.meter import Meter
from condor_hooks.usage.sources.locate import open_cgroup
from condor_hooks.usage.sources.tree import ProcessTree
from harness.pool import MEMORY_CGROUPS

# The child fills twice, so that the count of faults cannot confirm the cgroup's mark.
JOB = """
import os
input()
print(flush=True)
input()
if not (child := os.fork()):
    for _ in range(2):
        b"x" * (100 << 20)
    os._exit(0)
os.waitid(os.P_PID, child, os.WEXITED | {flag})
print(flush=True)
input()
"""


def step(job):
    print(file=job.stdin, flush=True)
    job.stdout.readline()


@pytest.mark.parametrize("flag", [0, os.WNOWAIT], ids=["reaped", "unreaped"])
def test_a_childs_spike_between_two_samples_counts(flag):
    folder = MEMORY_CGROUPS / f"gauge-{flag}"
    folder.mkdir()
    command = [sys.executable, "-IS", "-c", JOB.format(flag=flag)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        (folder / "cgroup.procs").write_text(str(job.pid))
        step(job)
        cgroup = open_cgroup(job.pid, os.getpid())
        gauge = CgroupGauge(cgroup, cgroup.memory(), os.getpid(), from_inside=False)
        step(job)
        gauge.sample(thorough=False)
        cgroup.close()
        job.kill()
    assert gauge.peak()[0] == pytest.approx(100 * 1024, abs=5 * 1024)


# The cache of its first file leaves a mark that is higher than anything that the second can reach.
WRITER = """
import os, sys
def write(path, mb):
    with open(path, "wb") as file:
        for _ in range(mb):
            file.write(chunk)
chunk = b"x" * (1 << 20)
input()
print(flush=True)
input()
write(sys.argv[1], 120)
print(flush=True)
input()
os.unlink(sys.argv[1])
write(sys.argv[2], 60)
if os.path.isfile(sys.argv[2]):
    os.unlink(sys.argv[2])
print(flush=True)
input()
"""


@pytest.mark.parametrize(("path", "is_flagged"), [("/dev/shm/brief", True), ("/dev/null", False)])
def test_a_tmpfs_file_between_two_samples_and_below_an_earlier_mark_flags_the_peak(path, is_flagged):
    folder = MEMORY_CGROUPS / f"brief-{is_flagged}"
    folder.mkdir()
    command = [sys.executable, "-IS", "-c", WRITER, "/var/tmp/cached", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        (folder / "cgroup.procs").write_text(str(job.pid))
        step(job)
        meter = Meter.for_running_job(ProcessTree(job.pid), os.getpid(), missed_start=False)
        meter.sample()
        step(job)
        meter.sample()
        step(job)
        meter.finish()
        job.kill()
    assert meter.failures == []
    assert meter.figures()["peak_rss_kb"] < 20 * 1024
    assert meter.figures()["peak_rss_is_lower_bound"] == is_flagged
