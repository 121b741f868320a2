"""The cgroup gauge on a real kernel, with its samples at moments that a pool meets only by chance."""

import os
import subprocess
import sys

import pytest

from condor_hooks.usage.memory.cgroup_gauge import CgroupGauge
from condor_hooks.usage.sources.locate import open_cgroup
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
