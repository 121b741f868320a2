"""The cgroup readers, on trees that tests/vm/test_capture.py captured from a job that held 300 MiB."""

import importlib
import json
import os
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY

import pytest

from condor_hooks.meter.finder import EndWatcher
from condor_hooks.usage import meter as meter_module
from condor_hooks.usage.meter import Meter
from condor_hooks.usage.sources.locate import open_cgroup, shares_a_cgroup
from condor_hooks.usage.sources.tree import ProcessTree

# The meter imports these only when it needs them, and pyfakefs would leave them bound to the first test's files.
for _module in (
    "sources.cgroup_v1",
    "sources.cgroup_v2",
    "memory.cgroup_gauge",
    "memory.tree_gauge",
    "memory.brief_files",
):
    importlib.import_module(f"condor_hooks.usage.{_module}")

CAPTURES = {
    path.stem: json.loads(path.read_text()) for path in (Path(__file__).parents[1] / "data/cgroups").glob("*.json")
}


@pytest.fixture(params=["25-v2", "23-v2", "25-v1", "23-v1"])
def captured(request, fs, monkeypatch):
    capture = CAPTURES[request.param]
    for path, text in capture["files"].items():
        fs.create_file(path, contents=text)
    for path, owner in capture["owners"].items():
        os.chown(path, owner, owner)

    def pread(descriptor, size, offset):
        os.lseek(descriptor, offset, 0)
        return os.read(descriptor, size)

    monkeypatch.setattr("condor_hooks.usage.sources.cgroup.os.pread", pread, raising=False)
    return capture


def start_meter(capture):
    meter = Meter.for_running_job(ProcessTree(capture["job"]), capture["starter"], missed_start=False)
    meter.sample()
    return meter


def files_named(capture, *names):
    return [Path(path) for path in capture["files"] if path.startswith("/sys") and Path(path).name in names]


def test_reads_the_jobs_cgroup(captured):
    figures = start_meter(captured).figures()
    assert figures["peak_rss_source"] == f"cgroup-{captured['version']}"
    assert figures["peak_rss_kb"] == figures["rss_kb"] == pytest.approx(303 * 1024, rel=0.01)
    assert (figures["pids"], figures["oom_kills"], figures["cpu_seconds"] > 0) == ([captured["job"]], 0, True)


def test_no_peak_file_and_no_limit(captured):
    for path in files_named(
        captured, "memory.peak", "memory.max_usage_in_bytes", "memory.max", "memory.limit_in_bytes"
    ):
        path.unlink()
    assert start_meter(captured).figures()["peak_rss_kb"] == pytest.approx(303 * 1024, rel=0.01)


@pytest.mark.parametrize("left", ["", "anon 12"])
def test_a_cgroup_that_vanishes_zeroes_nothing(captured, left):
    meter = start_meter(captured)
    before = meter.figures()
    for path in captured["files"]:
        if path.startswith("/sys"):
            Path(path).write_text(left if path.endswith("memory.stat") else "")
    meter.finish()
    assert meter.figures() == {**before, "peak_rss_is_lower_bound": True, "timeline": ANY}


def test_the_starters_own_cgroup_is_not_the_jobs(captured):
    Path(f"/proc/{captured['job']}/cgroup").write_text(captured["files"][f"/proc/{captured['starter']}/cgroup"])
    assert open_cgroup(captured["job"], captured["starter"]) is None


def test_a_job_that_the_starter_has_not_finished_moving(captured):
    job, starter = captured["job"], captured["starter"]
    assert not shares_a_cgroup(job, starter)
    moved, unmoved = (captured["files"][f"/proc/{pid}/cgroup"].splitlines() for pid in (job, starter))
    last = ":devices:" if captured["version"] == "v1" else "0::"
    lines = [before if last in before else after for before, after in zip(unmoved, moved)]
    Path(f"/proc/{job}/cgroup").write_text("\n".join(lines))
    assert shares_a_cgroup(job, starter)


def test_a_hidden_starter_may_share_the_jobs_cgroup(captured):
    Path(f"/proc/{captured['starter']}/cgroup").unlink()
    assert shares_a_cgroup(captured["job"], captured["starter"])


def test_a_cgroup_that_is_not_mounted(captured):
    Path("/proc/self/mountinfo").write_text("")
    assert not shares_a_cgroup(captured["job"], captured["starter"])
    assert start_meter(captured).figures()["peak_rss_source"] == "process-tree"


@pytest.mark.parametrize("when", ["from the start", "later"])
def test_a_cgroup_with_another_job_in_it_is_given_up(captured, fs, when):
    meter = start_meter(captured) if when == "later" else None
    fs.create_file("/proc/9001/stat", contents="9001 (other) S 9000 " + "1 " * 30)
    fs.create_file("/proc/9000/stat", contents="9000 (condor_starter) S 1 " + "1 " * 30)
    for path in files_named(captured, "cgroup.procs"):
        if str(captured["job"]) in path.read_text().split():
            path.write_text(f"{captured['job']}\n9001\n")
    meter = meter or start_meter(captured)
    meter.sample(thorough=True)
    figures = meter.figures()
    assert (figures["peak_rss_source"], figures["peak_rss_is_lower_bound"], "cpu_seconds" in figures) == (
        "process-tree",
        True,
        False,
    )


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, cpu=0.0, monotonic=lambda: clock.now, thread_time=lambda: clock.cpu)
    monkeypatch.setattr(meter_module, "time", clock)
    return clock


def test_pause_grows_with_age(clock):
    meter = Meter(ProcessTree(os.getpid()))
    assert meter.pause() == meter_module.SHORTEST_PAUSE
    clock.now = 100
    assert [meter.pause() for _ in range(7)] == [0.04, 0.08, 0.16, 0.32, 0.64, 1, 1]


def test_mean_cost_keeps_to_the_budget_though_pauses_are_cut_short(clock):
    meter = Meter(ProcessTree(os.getpid()))
    for number in range(1000):
        clock.cpu += 0.08 if number % 10 == 0 else 0.01
        clock.now += meter.pause() * (0.1 if number % 5 == 0 else 1)
    assert clock.cpu / clock.now == pytest.approx(meter_module.BUSY_CPU_SHARE, rel=0.03)


@pytest.mark.parametrize("has_pidfd", [True, False])
def test_end_of_a_process_is_seen(monkeypatch, has_pidfd):
    import subprocess

    if not has_pidfd:
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        watcher = EndWatcher(process.pid)
        assert not watcher.has_ended(0)
        process.stdin.close()
        assert watcher.has_ended(60)
        watcher.close()
