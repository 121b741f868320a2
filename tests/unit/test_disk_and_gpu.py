"""The two collectors that work apart from the samples. There is no GPU here: NVML's answers are made up."""

import configparser
import os
import tempfile
import threading
from types import SimpleNamespace

import psutil
import pynvml
import pytest
from packaging.requirements import Requirement

from condor_hooks.usage.collector import Subject
from condor_hooks.usage.collectors import disk, gpu
from condor_hooks.usage.memory.tree_gauge import TreeGauge
from condor_hooks.usage.sources import nvml
from condor_hooks.usage.sources.scratch import Scan
from condor_hooks.usage.sources.tree import ProcessTree
from harness.made_kernel import ending
from harness.pool import PROJECT, wait_for

MIB = 1 << 20


def subject(missed_start=False, **environment):
    tree = ProcessTree(os.getpid())
    job = Subject(
        TreeGauge(tree),
        tree,
        missed_start,
        {os.fsencode(name): os.fsencode(value) for name, value in environment.items()},
    )
    job.gauge.pids = [os.getpid()]
    return job


def test_scan_counts_blocks_once_and_follows_no_link(tmp_path):
    scratch = tmp_path / "scratch"
    (scratch / "deep/er").mkdir(parents=True)
    for path, size in (
        (scratch / "deep/er/a", 1),
        (scratch / "open", 2),
        (scratch / "deleted", 4),
        (tmp_path / "outside", 8),
        (tmp_path / "gone", 16),
    ):
        path.write_bytes(os.urandom(size * MIB))
    os.link(scratch / "deep/er/a", scratch / "again")
    (scratch / "to-file").symlink_to(tmp_path / "outside")
    (scratch / "to-folder").symlink_to(tmp_path)
    with (
        open(scratch / "sparse", "wb") as sparse,
        open(scratch / "open"),
        open(scratch / "deleted"),
        open(scratch / "deleted"),
        open(tmp_path / "gone"),
    ):
        sparse.truncate(99 * MIB)
        for path in (scratch / "deleted", tmp_path / "gone"):
            path.unlink()
        scans = Scan(str(scratch), [os.getpid(), 2**30]), Scan(str(scratch), [])
    assert [(scan.kb // 1024, scan.is_whole) for scan in scans] == [(7, True), (3, True)]


@pytest.mark.parametrize("limit", [("MOST_ENTRIES", 5), ("LONGEST_SCAN", 0)])
def test_scan_backs_off(tmp_path, monkeypatch, limit):
    for number in range(5):
        (tmp_path / str(number)).write_bytes(os.urandom(MIB))
    monkeypatch.setattr(f"condor_hooks.usage.sources.scratch.{limit[0]}", limit[1])
    scan = Scan(str(tmp_path), [])
    assert (scan.kb // 1024, scan.is_whole) == (4 if limit[1] else 0, False)


@pytest.mark.parametrize(("error", "is_whole"), [(FileNotFoundError, True), (PermissionError, False)])
def test_scan_goes_on_past_a_folder_that_is_gone_or_closed(tmp_path, monkeypatch, error, is_whole):
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_bytes(os.urandom(MIB))
    scandir, turns = os.scandir, iter(range(9))

    def failing_once(folder):
        if next(turns) == 1:
            raise error
        return scandir(folder)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing_once)
        scan = Scan(str(tmp_path), [])
    assert (scan.kb // 1024, scan.is_whole) == (2, is_whole)


@pytest.mark.parametrize("folder", ["tmp", "var/tmp"])
def test_a_deleted_file_in_tmp_counts_if_that_is_the_jobs_own(tmp_path, folder):
    with tempfile.TemporaryFile(dir=f"/{folder}") as file:
        file.write(os.urandom(4 * MIB))
        shared = Scan(str(tmp_path), [os.getpid()])
        (tmp_path / folder).mkdir(parents=True)
        private = Scan(str(tmp_path), [os.getpid()])
    assert (shared.kb // 4096, private.kb // 4096) == (0, 1)


def test_disk_keeps_its_peak_and_is_a_bound_until_the_end(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_LAST_SCAN_SECONDS", 60)
    monkeypatch.setattr(disk.Disk, "_written_kb", lambda self: 0)
    for missed_start in (False, True):
        (tmp_path / "file").write_bytes(os.urandom(MIB))
        collector = disk.Disk(subject(missed_start, _CONDOR_SCRATCH_DIR=tmp_path))
        wait_for(lambda collector=collector: collector.sample(thorough=True) or collector.figures, "a scan", 0.01)
        assert collector.figures == {"peak_disk_kb": 1024, "peak_disk_is_lower_bound": True}
        (tmp_path / "file").unlink()
        collector.finish(ending())
        assert collector.figures == {"peak_disk_kb": 1024, "peak_disk_is_lower_bound": missed_start}
    for job in (subject(), subject(_CONDOR_SCRATCH_DIR=tmp_path / "gone")):
        collector = disk.Disk(job)
        collector.finish(None)
        assert collector.figures == {}


def scanned(mb, changed_at=0, is_whole=True):
    return SimpleNamespace(kb=mb * 1024, folders_changed_at=changed_at, is_whole=is_whole)


# The input in MiB, then for each scan: what it found, all that was written so far, and when a name last changed.
DISK_CASES = {
    "a file came and went unseen": (0, [(0, 0, 0), (0, 300, 1)], (0, True)),
    "a file that a scan saw": (0, [(0, 0, 0), (300, 300, 1), (0, 300, 2)], (300, False)),
    "a file that grew after a scan saw it": (0, [(0, 0, 0), (100, 100, 1), (0, 300, 2)], (100, True)),
    "a smaller one came and went": (0, [(300, 300, 1), (0, 300, 2), (0, 590, 3)], (300, False)),
    "a later peak is higher than what was missed": (0, [(0, 100, 1), (300, 400, 2)], (300, False)),
    "input that was deleted at once": (300, [(0, 0, 1)], (0, True)),
    "input that stayed": (300, [(300, 0, 0), (310, 10, 1)], (310, False)),
    "a daemon ended and names changed": (0, [(50, 50, 1), (50, 0, 2)], (50, True)),
    "a daemon ended and nothing changed": (0, [(50, 50, 1), (50, 0, 1)], (50, False)),
    "a child was waited for late": (0, [(50, 50, 1), (50, 0, 1), (50, 50, 1)], (50, False)),
}


@pytest.mark.parametrize("case", DISK_CASES)
def test_disk_is_flagged_if_the_writes_could_hide_a_higher_peak(case):
    start, scans, expected = DISK_CASES[case]
    peak = disk.DiskPeak(start * 1024)
    for mb, written, changed_at in scans:
        peak.add(scanned(mb, changed_at), written * 1024, knows_every_writer=True)
    assert (peak.kb // 1024, peak.is_lower_bound) == expected


@pytest.mark.parametrize(
    ("last_scan", "is_bound"), [(scanned(1), False), (scanned(1, changed_at=1), True), (scanned(1, 0, False), True)]
)
def test_a_meter_that_is_not_the_parent_trusts_only_a_folder_that_is_as_it_was(last_scan, is_bound):
    peak = disk.DiskPeak(0)
    peak.add(scanned(1), 0, knows_every_writer=True)
    peak.add(last_scan, 0, knows_every_writer=False)
    assert peak.is_lower_bound == is_bound


@pytest.mark.parametrize(("written_mb", "is_bound"), [(1, False), (300, True)])
def test_a_last_scan_that_is_late_leaves_a_doubt_only_after_writes(tmp_path, monkeypatch, written_mb, is_bound):
    written, is_over = [0], threading.Event()
    scans = iter([lambda: scanned(50)])
    monkeypatch.setattr(disk, "Scan", lambda *_: next(scans, is_over.wait)())
    monkeypatch.setattr(disk.Disk, "_written_kb", lambda self: written[0])
    collector = disk.Disk(subject(_CONDOR_SCRATCH_DIR=tmp_path))
    wait_for(lambda: collector.sample(thorough=True) or collector.figures, "a scan", 0.01)
    written[0] = written_mb * 1024
    collector.finish(ending())
    is_over.set()
    assert collector.figures == {"peak_disk_kb": 50 * 1024, "peak_disk_is_lower_bound": is_bound}


@pytest.mark.parametrize(("cgroups_seconds", "is_bound"), [(5 + 1 + 2, False), (5 + 1 + 2 + 0.5, True)])
def test_only_cpu_time_that_is_nobodys_tells_of_a_lost_orphan(tmp_path, monkeypatch, cgroups_seconds, is_bound):
    """The job has used 5 s, the meter 1 s, and the reader of its GPUs 2 s."""
    monkeypatch.setattr(disk, "_LAST_SCAN_SECONDS", 60)
    monkeypatch.setattr(disk.Disk, "_written_kb", lambda self: 0)
    monkeypatch.setattr(disk.os, "times", lambda: SimpleNamespace(children_user=4, children_system=1))
    monkeypatch.setattr(disk.time, "process_time", lambda: 1)
    monkeypatch.setattr(disk.procfs, "stat", {1: SimpleNamespace(cpu_seconds=2)}.get)
    job = subject(_CONDOR_SCRATCH_DIR=tmp_path)
    job.gauge.helpers = {os.getpid(), 1}
    job.gauge.cgroup = SimpleNamespace(pids=lambda: job.gauge.helpers)
    job.cpu_seconds = cgroups_seconds
    collector = disk.Disk(job)
    collector.finish(ending())
    assert collector.figures["peak_disk_is_lower_bound"] == is_bound


@pytest.mark.parametrize(("folder", "expected"), [("/scratch", 300 * 1024), ("/home/user", 0)])
def test_input_counts_only_if_it_was_transferred(tmp_path, folder, expected):
    (tmp_path / "ad").write_text("TransferInputSizeMB = 302\nExecutableSize = 2048\n")
    job = subject(_CONDOR_SCRATCH_DIR="/scratch", _CONDOR_JOB_IWD=folder, _CONDOR_JOB_AD=tmp_path / "ad")
    assert disk.input_kb(job.environment) == expected


@pytest.mark.parametrize(("age", "cpu", "pause"), [(0, 0.019, 0.5), (8, 0, 2), (99, 0.06, 3), (10, 0.12, 190)])
def test_disk_pace(monkeypatch, age, cpu, pause):
    collector = disk.Disk(subject())
    monkeypatch.setattr(disk, "time", SimpleNamespace(thread_time=lambda: cpu))
    collector.job.age = lambda: age
    assert collector._pause() == pytest.approx(pause)


def test_a_scan_that_fails_leaves_a_lower_bound(tmp_path, monkeypatch):
    scans = iter([scanned(1)])
    monkeypatch.setattr(disk, "Scan", lambda *_: next(scans))
    monkeypatch.setattr(disk, "_LAST_SCAN_SECONDS", 60)
    monkeypatch.setattr(disk.Disk, "_written_kb", lambda self: 0)
    collector = disk.Disk(subject(_CONDOR_SCRATCH_DIR=tmp_path))
    collector.finish(ending())
    assert collector.figures == {"peak_disk_kb": 1024, "peak_disk_is_lower_bound": True}


def gpu_figures(monkeypatch, *lines, age=0):
    """What comes of a reader that prints these lines and then hangs."""
    monkeypatch.setattr(
        gpu, "READER", ["/bin/sh", "-c", 'test "$1" = GPU-1 && printf "$0"; exec /bin/sleep 600', "\n".join(lines)]
    )
    monkeypatch.setattr(gpu, "sees_the_drivers_pids", lambda: True)
    job = subject(_CONDOR_SCRATCH_DIR="/a", _CONDOR_JOB_AD="/a/ad", _CONDOR_AssignedGPUs="GPU-1")
    job.age, job.gauge.pids = lambda: age, [7, 8]
    collector = gpu.Gpu(job)
    (pid,) = job.gauge.helpers
    reader = psutil.Process(pid)
    wait_for(lambda: reader.name() == "sleep", "its lines", 0.005)
    assert (os.getpgid(pid), pid in job.tree.refresh()) == (pid, False)
    try:
        collector.finish(None)
    finally:
        assert os.waitpid(pid, 0)[1] == 9
    return collector.figures


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ("1 7:100:0 8:50:0 9:999:0 7:0:90 9:0:10", "2 7:120:0 8:0:30", "5 7:9"),
            {"peak_gpu_memory_kb": 150, "gpu_usage": 0.5},
        ),
        (("10 9:999:99", ""), {"peak_gpu_memory_kb": 0, "gpu_usage": 0}),
        (("9 9:999:99", ""), {}),
        (("1 7:100:0 0:0:-", ""), {"peak_gpu_memory_kb": 100}),
        (("10 7:-:0 7:0:50", ""), {"gpu_usage": 0.5}),
        ((), {}),
    ],
    ids=["shared with another", "unused", "too brief to tell", "MIG", "no memory figure", "a hung driver"],
)
def test_gpu_figures(monkeypatch, lines, expected):
    assert gpu_figures(monkeypatch, *lines) == expected


def test_a_driver_that_fails_or_falls_silent_gives_no_figure(monkeypatch):
    with pytest.raises(OSError, match="no GPU figures: no driver"):
        gpu_figures(monkeypatch, "error no driver", "")
    with pytest.raises(TimeoutError, match="did not answer"):
        gpu_figures(monkeypatch, "1 7:1:0", "", age=32)
    assert gpu_figures(monkeypatch, "1 7:1:0", "", age=31)["peak_gpu_memory_kb"] == 1


def test_nothing_starts_without_a_gpu_or_in_a_pid_namespace(monkeypatch):
    in_job = {"_CONDOR_SCRATCH_DIR": "/a", "_CONDOR_JOB_AD": "/a/ad"}
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/dev/nvidiactl")
    assert [gpu.assigned_gpus(job.environment) for job in (subject(**in_job), subject(_CONDOR_SCRATCH_DIR="/a"))] == [
        "",
        "all",
    ]
    monkeypatch.setattr(os, "readlink", {"/proc/self/ns/pid": "pid:[4026532000]"}.get)
    collector = gpu.Gpu(subject(**in_job, _CONDOR_AssignedGPUs="GPU-1"))
    collector.finish(None)
    assert (collector.figures, collector.job.gauge.helpers) == ({}, set())


@pytest.mark.parametrize(
    ("variable", "slot_ad", "expected"),
    [
        ("10000", None, ""),
        ("none", 'Name = "slot1_1"', ""),
        ("GPU-1", 'Name = "slot1_1"\nAssignedGPUs = "GPU-1"', "GPU-1"),
        ("GPU-1", None, "GPU-1"),
    ],
    ids=["HTCondor's word for none", "a site's word for none", "a GPU job", "an unreadable slot ad"],
)
def test_only_a_job_that_was_given_a_gpu_is_a_gpu_job(tmp_path, variable, slot_ad, expected):
    if slot_ad:
        (tmp_path / "slot").write_text(slot_ad)
    job = subject(
        _CONDOR_SCRATCH_DIR="/a",
        _CONDOR_JOB_AD="/a/ad",
        _CONDOR_MACHINE_AD=tmp_path / "slot",
        _CONDOR_AssignedGPUs=variable,
    )
    assert gpu.assigned_gpus(job.environment) == expected


@pytest.fixture
def driver(monkeypatch):
    """The real library's module, with a plain GPU, one that the cgroup hides, and one under MIG."""

    def answer(table):
        def call(*key):
            found = table[key[0] if len(key) == 1 else key]
            if isinstance(found, int):
                raise pynvml.NVMLError(found)
            return found

        return call

    def process(pid, size):
        return SimpleNamespace(pid=pid, usedGpuMemory=size)

    busy = [SimpleNamespace(pid=pid, smUtil=percent) for pid, percent in ((7, 100), (7, 51), (0, 5), (8, 101))]
    unsupported, hidden, none = (
        pynvml.NVML_ERROR_NOT_SUPPORTED,
        pynvml.NVML_ERROR_NO_PERMISSION,
        pynvml.NVML_ERROR_NOT_FOUND,
    )
    calls = {
        "Count": lambda: 4,
        "HandleByIndex": answer({0: "GPU-AAAA-1", 1: hidden, 2: "GPU-bbbb-1", 3: "GPU-dddd-1"}),
        "UUID": str,
        "MigMode": answer({"GPU-AAAA-1": unsupported, "GPU-bbbb-1": [1, 0], "GPU-dddd-1": [0, 1]}),
        "MaxMigDeviceCount": {"GPU-bbbb-1": 2}.get,
        "MigDeviceHandleByIndex": answer({("GPU-bbbb-1", 0): none, ("GPU-bbbb-1", 1): "MIG-cccc-1"}),
        "ComputeRunningProcesses": answer({"GPU-AAAA-1": [process(7, 2048)], "MIG-cccc-1": [process(9, None)]}),
        "GraphicsRunningProcesses": answer(
            {"GPU-AAAA-1": [process(7, 2048), process(8, 1024)], "MIG-cccc-1": unsupported}
        ),
        "ProcessUtilization": answer(
            {("GPU-AAAA-1", 5): busy, ("GPU-AAAA-1", 6): none, ("MIG-cccc-1", 5): unsupported}
        ),
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvmlDeviceGet{name}", call)
    return pynvml


def test_devices_by_htcondors_names(driver):
    assert nvml.devices(driver, "GPU-aaaa, MIG-cccc") == ["GPU-AAAA-1", "MIG-cccc-1"]
    assert nvml.devices(driver, "CUDA0") == ["GPU-AAAA-1", "MIG-cccc-1", "GPU-dddd-1"]
    with pytest.raises(LookupError, match="GPU-ffff"):
        nvml.devices(driver, "GPU-aaaa,GPU-ffff")


def test_a_gpu_that_is_assigned_twice_is_watched_once(driver):
    assert nvml.devices(driver, "GPU-aaaa,GPU-aaaa") == ["GPU-AAAA-1"]


def test_the_gpu_extra_refuses_an_older_nvidia_ml_py():
    setup = configparser.ConfigParser()
    setup.read(PROJECT / "setup.cfg")
    wanted = Requirement(setup["options.extras_require"]["gpu"]).specifier
    assert list(wanted.filter(["11.450.51", "11.510.69", "11.515.48"])) == ["11.515.48"]


def test_a_look_at_a_device(driver):
    assert nvml.look(driver, "GPU-AAAA-1", 5) == ["7:2:0", "8:1:0", "7:0:75.5"]
    assert nvml.look(driver, "GPU-AAAA-1", 6) == ["7:2:0", "8:1:0"]
    assert nvml.look(driver, "MIG-cccc-1", 5) == ["9:-:0", "0:0:-"]


def test_the_reader_slows_down_as_the_job_ages(driver, monkeypatch, capsys):
    now = [100.0]

    def sleep(seconds):
        now[0] += seconds
        if now[0] > 200:
            raise KeyboardInterrupt

    monkeypatch.setattr(nvml, "time", SimpleNamespace(monotonic=lambda: now[0], time=lambda: 5.5e-6, sleep=sleep))
    monkeypatch.setattr(driver, "nvmlInit", lambda: None)
    with pytest.raises(KeyboardInterrupt):
        nvml.main("MIG-cccc")
    lines = capsys.readouterr().out.splitlines()
    assert [lines[0], lines[11], lines[-1]] == [f"{seconds} 9:-:0 0:0:-" for seconds in ("0.500", "0.550", "5.000")]
