"""Jobs and a node for trying autosize."""

import pytest

from harness.pool import processes, run

SMALL_NODE = """
MEMORY = 4096
use POLICY : HOLD_IF_MEMORY_EXCEEDED
STARTER_UPDATE_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
STARTER_UPDATE_INTERVAL_TIMESLICE = 1
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
DISABLE_SWAP_FOR_JOB = true
STARTD_ATTRS = $(STARTD_ATTRS) DISABLE_SWAP_FOR_JOB
"""
LOWER = {"MY_AutoSizeLower": True}
# Such a job waits until the test says `condor_qedit ID Go true`.
GATED = {"requirements": "MY.Go", "MY_Go": False}
PATIENT = "CONDOR_HOOKS_AUTOSIZE_WAIT = 60\n"  # so that on a busy machine too, no job starts unsized
# Holds a job that says `+Needs = MB` as if it had used that much, which spares the machine the memory.
ALWAYS_OVER = """
WANT_HOLD = ($(WANT_HOLD)) || (TARGET.Needs > MY.Memory) =?= true
PREEMPT = ($(PREEMPT)) || (TARGET.Needs > MY.Memory) =?= true
WANT_HOLD_SUBCODE = 102
"""
# One that is over its slot, or says so in `Needs`, stays until it is held, however long HTCondor takes to see that.
HOG = """#!/usr/bin/python3 -IS
import os, re, sys, time
size = int(sys.argv[1])
x = b"x" * (size << 20)
slot = int(re.search(r"(?m)^Memory = (\\d+)", open(os.environ["_CONDOR_MACHINE_AD"]).read())[1])
needs = re.findall(r"(?m)^Needs = (\\d+)", open(os.environ["_CONDOR_JOB_AD"]).read())
time.sleep(600 if max([size, *map(int, needs)]) > slot else int(sys.argv[2]))
sys.exit(int(sys.argv[3]) if sys.argv[3:] else 0)
"""


def hog(pool, size_mb, request_mb, batch, seconds=1, **commands):
    commands = {"MY_AutoSize": True, "batch_name": batch, **commands}
    return pool.submit(HOG, arguments=f"{size_mb} {seconds}", request_memory=request_mb, **commands)


def autosize(*words, **options):
    return run("condor-hooks", "autosize", *words, user="submitter", **options).stdout


def held(job):
    return job.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")


def node_fixture(config):
    """For a module whose tests need these slots."""

    @pytest.fixture(scope="module", autouse=True)
    def node(pool):
        pool.set_up(config=config)
        pool.restart_startd()
        yield
        pool.drain_queue()
        pool.set_up()
        pool.restart_startd()

    return node


def autosize_daemons():
    """The oldest first, as a child looks like its parent until it has started its own program."""
    return sorted(pid for pid, line in processes("condor").items() if "autosize.service" in line)


def most_at_once(ads):
    starts = [ad["JobCurrentStartDate"] for ad in ads]
    return max(sum(ad["JobCurrentStartDate"] <= start < ad["CompletionDate"] for ad in ads) for start in starts)
