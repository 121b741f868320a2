"""Each file of a cgroup, with numbers made so that no two can be mistaken for each other."""

import os

import pytest

from condor_hooks.system import procfs
from condor_hooks.usage.sources import locate
from condor_hooks.usage.sources.cgroup_v1 import CgroupV1
from condor_hooks.usage.sources.cgroup_v2 import CgroupV2

MIB = 1024
PAGE = procfs.PAGE_KB
HUGE_PAGE_SIZE = "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"


@pytest.fixture
def machine(monkeypatch):
    """The files outside the cgroup."""
    files, read = {}, procfs.read
    monkeypatch.setattr(
        procfs, "read", lambda path: files.get(path, "").encode() if path.startswith(("/proc", "/sys")) else read(path)
    )
    return files


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(str(text))


def stat(counts=None, **mib):
    numbers = {**{name: size << 20 for name, size in mib.items()}, **(counts or {})}
    return "".join(f"{name} {number}\n" for name, number in numbers.items())


def sample(cgroup):
    """Held, shared, other, peak, faulted and cached."""
    values = tuple(vars(cgroup.memory()).values())
    assert {type(value) for value in values} <= {int, type(None)}
    return values


def test_version_2(tmp_path, machine):
    machine[HUGE_PAGE_SIZE] = f"{32 << 20}\n"
    counts = {"pgfault": 1000, "thp_fault_alloc": 3}
    files = {
        "memory.stat": stat(counts, anon=300, file=70, kernel=5, kernel_stack=4, sock=2, shmem=20),
        "memory.peak": f"{500 << 20}\n",
        "memory.events": "oom 9\noom_kill 2\n",
        "memory.swap.current": f"{6 << 20}\n",
        "memory.swap.peak": f"{7 << 20}\n",
        "cpu.stat": "usage_usec 2500000\nuser_usec 1\n",
        "io.stat": f"8:0 rbytes={8 << 20} wbytes=1024 rios=1\n253:0 rbytes=2048 wbytes={(9 << 20) + 5} rios=1\n",
    }
    for resource, total in (("cpu", 1500000), ("memory", 250000), ("io", 4000000)):
        files[f"{resource}.pressure"] = f"some avg10=0.00 total={total}\nfull avg10=0.00 total=7\n"
    write(tmp_path, files)
    cgroup = CgroupV2(str(tmp_path))
    assert sample(cgroup) == (320 * MIB, 20 * MIB, 57 * MIB, 500 * MIB, 1000 * PAGE + 96 * MIB, 0)
    assert (cgroup.cpu_seconds(), cgroup.swap_kb()) == (2.5, (6 * MIB, 7 * MIB))
    stalls = {"cpu_stall_seconds": 1.5, "memory_stall_seconds": 0.25, "io_stall_seconds": 4}
    assert cgroup.counters() == {"oom_kills": 2, "read_kb": 8 * MIB, "written_kb": 9 * MIB, **stalls}


def test_version_2_on_an_old_kernel_with_only_the_memory_controller(tmp_path, machine):
    write(tmp_path, {"memory.stat": stat({"pgfault": 10}, anon=3, file=8, shmem=0, kernel_stack=1, slab=2)})
    cgroup = CgroupV2(str(tmp_path))
    assert sample(cgroup) == (3 * MIB, 0, 11 * MIB, None, 10 * PAGE, 0)
    assert (cgroup.cpu_seconds(), cgroup.swap_kb(), cgroup.counters()) == (None, (None, None), {})
    cgroup.close()
    assert cgroup.memory() is None


def test_version_1(tmp_path, machine):
    machine["/proc/vmstat"] = "nr_free_pages 1\nthp_fault_alloc 3\n"
    sizes = {"rss": 1, "total_cache": 70, "total_rss": 300, "total_shmem": 20, "total_swap": 6}
    devices = (
        f"8:0 Read {(8 << 20) + 5}\n8:0 Write 1024\n8:0 Total {99 << 20}\n9:0 Read 0\n9:0 Write {9 << 20}\nTotal 1\n"
    )
    files = {
        "memory/memory.stat": stat({"total_pgpgin": 1700, "total_pgfault": 1000}, **sizes),
        "memory/memory.max_usage_in_bytes": f"{500 << 20}\n",
        "memory/memory.kmem.usage_in_bytes": f"{5 << 20}\n",
        "memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n",
        "cpuacct/cpuacct.usage": "2500000000\n",
        "blkio/blkio.throttle.io_service_bytes": devices,
    }
    write(tmp_path, files)
    cgroup = CgroupV1({name: str(tmp_path / name) for name in ("memory", "cpuacct", "blkio")})
    assert sample(cgroup) == (320 * MIB, 20 * MIB, 55 * MIB, 500 * MIB, 1000 * PAGE + 6 * MIB, 700 * PAGE)
    assert (cgroup.cpu_seconds(), cgroup.swap_kb()) == (2.5, (6 * MIB, None))
    assert cgroup.counters() == {"oom_kills": 2, "read_kb": 8 * MIB, "written_kb": 9 * MIB}

    machine["/proc/vmstat"] = "thp_fault_alloc 4\n"  # another job's, as long as ours has had no fault
    assert cgroup.memory().faulted == 1000 * PAGE + 6 * MIB
    write(tmp_path, {"memory/memory.stat": stat({"total_pgfault": 1001}, **sizes)})
    assert cgroup.memory().faulted == 1001 * PAGE + 8 * MIB


def test_version_1_with_only_the_memory_controller(tmp_path, machine):
    write(tmp_path, {"memory.stat": stat({"total_pgfault": 0}, total_cache=7, total_rss=3)})
    cgroup = CgroupV1({"memory": str(tmp_path)})
    assert sample(cgroup) == (3 * MIB, 0, 7 * MIB, None, 0, 0)
    assert (cgroup.cpu_seconds(), cgroup.swap_kb(), cgroup.counters()) == (None, (None, None), {})


def test_processes_of_nested_cgroups_count_and_closing_leaves_no_file_open(tmp_path):
    lists = {"cgroup.procs": "1\n2\n", "a/cgroup.procs": "", "a/deep/cgroup.procs": "3\n", "b/cgroup.procs": "4\n"}
    write(tmp_path, {"memory.stat": "", "memory.peak": "max\n", **lists})
    cgroup = CgroupV2(str(tmp_path))
    assert (sorted(cgroup.pids()), cgroup.memory()) == ([1, 2, 3, 4], None)
    cgroup.close()
    links = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
    assert [link for link in links if link.startswith(str(tmp_path))] == []


@pytest.mark.parametrize(
    ("cgroup", "mounts", "folders"),
    [
        ("0::/a/job:1", ["/ /cg rw - cgroup2 none rw"], {"": "/cg/a/job:1"}),
        ("0::/", ["/ /proc rw - proc proc rw", "/ /cg rw shared:9 - cgroup2 none rw"], {"": "/cg"}),
        ("0::/pod/job", ["/pod /my\\040cg rw - cgroup2 none rw"], {"": "/my cg/job"}),
        ("0::/pods/job", ["/pod /cg rw - cgroup2 none rw"], {}),
        ("0::/../job", ["/ /cg rw - cgroup2 none rw"], {}),
        (
            "2:cpu,cpuacct:/a\n1:memory:/b",
            ["/ /c rw - cgroup none rw,cpu,cpuacct", "/ /m rw - cgroup none rw,memory", "/ /u rw - cgroup2 none rw"],
            {"cpu": "/c/a", "cpuacct": "/c/a", "memory": "/m/b"},
        ),
    ],
)
def test_a_cgroups_folder_is_found_through_its_mount(machine, cgroup, mounts, folders):
    machine["/proc/7/cgroup"] = f"{cgroup}\n"
    machine["/proc/self/mountinfo"] = "".join(f"30 20 0:26 {mount}\n" for mount in mounts)
    assert locate.cgroup_folders(7) == folders


@pytest.mark.parametrize(
    ("job_user", "starter_user", "starter_path", "top"),
    [
        (1000, 0, "/condor", "/cg/slots/job"),
        (1000, 0, "/slots/job/starter", "/cg/slots/job/own"),
        (1000, 0, None, "/cg/slots/job/own/leaf"),
        (1000, 1000, "/condor", "/cg/slots/job/own/leaf"),
        (0, 1000, "/condor", "/cg/slots/job/own/leaf"),
    ],
)
def test_a_job_is_measured_from_the_top_of_the_tree_that_it_was_given(fs, job_user, starter_user, starter_path, top):
    fs.create_file("/proc/self/mountinfo", contents="30 20 0:26 / /cg rw - cgroup2 none rw\n")
    for folder in ("job", "job/own", "job/own/leaf"):
        fs.create_file(f"/cg/slots/{folder}/memory.stat")
        os.chown(f"/cg/slots/{folder}", job_user, job_user)
    for pid, user, path in ((7, job_user, "/slots/job/own/leaf"), (6, starter_user, starter_path)):
        fs.create_file(f"/proc/{pid}/cgroup", contents=f"0::{path}\n" if path else "")
        fs.create_file(f"/proc/{pid}/status", contents=f"Name:\tx\nUid:\t{user}\t{user}\n")
    assert locate.open_cgroup(7, 6).folder == top


def test_on_version_1_only_the_jobs_own_folders_are_read_and_a_hook_stands_for_a_hidden_starter(fs):
    mounts = (f"30 20 0:26 / /{name} rw - cgroup none rw,{name}\n" for name in ("memory", "cpuacct"))
    fs.create_file("/proc/self/mountinfo", contents="".join(mounts))
    fs.create_file("/memory/job/memory.stat")
    fs.create_file("/cpuacct/condor/cpuacct.usage", contents="5\n")
    fs.create_file("/proc/7/cgroup", contents="2:cpuacct:/condor\n1:memory:/job\n")
    hook = fs.create_file(f"/proc/{os.getpid()}/cgroup", contents="2:cpuacct:/condor\n1:memory:/condor\n")
    cgroup = locate.open_cgroup(7, 6)
    assert (cgroup.folder, cgroup.cpu_seconds()) == ("/memory/job", None)
    hook.set_contents("1:memory:/job/hook\n")
    assert locate.open_cgroup(7, 6) is None
