"""What needs a real kernel of our own, but no HTCondor."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.pool import BURN, IS_V2, MEMORY_CGROUPS, PROJECT, processes, run, wait_for, write_executable

CLI = f"env PYTHONPATH={PROJECT}/lib {sys.executable} -m condor_hooks"


def test_reused_cgroup_does_not_lend_its_peak_or_its_totals():
    cgroup = MEMORY_CGROUPS / "reused"
    cgroup.mkdir()
    enter = f"echo $$ >{cgroup}/cgroup.procs; exec"
    run("sh", "-c", f'{enter} python3 -c \'open("/dev/shm/left", "wb").write(b"x" * (100 << 20)); b"x" * (600 << 20)\'')
    done = run("sh", "-c", f"{enter} {CLI} run --json -- {BURN} brief_spike")
    Path("/dev/shm/left").unlink()
    record = json.loads(done.stderr)
    assert record["peak_rss_source"].startswith("cgroup")
    assert record["peak_rss_kb"] == pytest.approx(int(done.stdout.split()[1]), rel=0.03)
    assert record["cpu_seconds"] < record["wall_seconds"] - 5


if not IS_V2:

    def test_check_in_uninterruptible_sleep_does_not_pile_up(tmp_path):
        """A frozen process of cgroup v1 is in state D, and survives SIGKILL."""
        freezer = Path("/sys/fs/cgroup/freezer/stuck")
        freezer.mkdir()
        (freezer / "freezer.state").write_text("FROZEN")
        stuck = write_executable(tmp_path / "bin/stuck", f"#!/bin/sh\necho $$ >{freezer}/cgroup.procs; sleep 1")
        start = (
            f"import sys; sys.path.insert(0, '{PROJECT}/lib'); from condor_hooks.probes.main import "
            "main; main('software', sys.argv[1:])"
        )
        command = [
            sys.executable,
            "-c",
            start,
            "COMMANDS:",
            stuck,
            "make",
            "STATE_DIR:",
            tmp_path,
            "PROBE_TIMEOUT:",
            "8",
        ]
        outputs = [run(*command, stdin=subprocess.DEVNULL).stdout for _ in range(3)]
        assert all("has_make = true" in output and "has_stuck = false" in output for output in outputs)
        assert ["still hangs" in output for output in outputs] == [False, True, True]
        assert len((freezer / "cgroup.procs").read_text().split()) == 1
        (freezer / "freezer.state").write_text("THAWED")
        wait_for(lambda: not any(str(stuck) in line for line in processes().values()), "the killed check to end")
        assert "has_stuck = true" in run(*command).stdout
