"""Some starters move a job into its cgroups only once it runs. However slow they are, the program must get in."""

import fcntl
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from condor_hooks.system import procfs
from harness.pool import BURN, IS_V2, WAIT_FOR_STARTER, condor_version, in_sandbox, processes, wait_for

WRAPPER = "/usr/libexec/condor/job_wrapper"
COMES_LATE = in_sandbox() and not IS_V2 and condor_version() < (23, 10, 1)
SCRIPT = f"echo started; {WAIT_FOR_STARTER}; cat /proc/self/cgroup; exec {BURN} steady"


def has_socket(pid):
    try:
        return any(os.readlink(path).startswith("socket:") for path in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False


@contextmanager
def job_with_stopped_starter(pool):
    """Gives the job and its first process. A lease on the wrapper holds the exec back until the starter is stopped."""
    pool.set_up(route="wrapper")
    pool.drain_queue()
    wait_for(lambda: not any("condor_starter" in line for line in processes().values()), "earlier starters to end")
    with open(WRAPPER) as lease:
        fcntl.fcntl(lease, fcntl.F_SETSIG, signal.SIGURG)  # ignored, where SIGIO would end us
        fcntl.fcntl(lease, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        job = pool.submit(SCRIPT)
        wait_for(lambda: fcntl.fcntl(lease, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the starter to run the wrapper")
        forks = [pid for pid, line in processes().items() if line.startswith("condor_starter")]
        (first,) = (pid for pid in forks if procfs.stat(pid).parent in forks)
        starter = procfs.stat(first).parent
        os.kill(starter, signal.SIGSTOP)
    try:
        yield job, first
    finally:
        os.kill(starter, signal.SIGCONT)


def assert_ran_in_its_cgroups(job):
    ad = job.finished()
    places = dict(line.split(":", 2)[1:] for line in job.read("out").splitlines() if line[0].isdigit())
    controllers = [""] if IS_V2 else ["memory", "cpu,cpuacct", "freezer", "devices"]
    assert [name for name in controllers if "htcondor" not in places[name]] == [], places
    assert (ad["ExitCode"], ad["NumJobStarts"], job.read("err")) == (0, 1, "")
    return ad


def test_a_starter_that_stalls_until_the_program_runs(pool):
    with job_with_stopped_starter(pool) as (job, _):
        wait_for(lambda: any("condor_chirp" in line for line in processes().values()), "the program to start")
    ad = assert_ran_in_its_cgroups(job)
    if COMES_LATE:
        assert ad["ChirpPeakRssKb"] is None
        job.wait_for_warning("runs without a meter")
    else:
        assert ad["ChirpPeakRssKb"] == pytest.approx(int(job.printed["peak"]), rel=0.03)


def test_a_starter_that_is_only_slow(pool):
    with job_with_stopped_starter(pool) as (job, first):
        wait_for(lambda: has_socket(first), "the wrapper to call the starter", pause=0.01)
    ad = assert_ran_in_its_cgroups(job)
    assert ad["ChirpPeakRssSource"].startswith("cgroup")
    assert ad["ChirpPeakRssKb"] == pytest.approx(int(job.printed["peak"]), rel=0.03)
