"""The meter, its gauges and its collectors, on made-up processes."""

import os
from types import SimpleNamespace

import pytest

from condor_hooks.record.timeline import Timeline
from condor_hooks.system import procfs
from condor_hooks.usage import collector
from condor_hooks.usage import meter as meter_module
from condor_hooks.usage.collectors.command import safe_name
from condor_hooks.usage.collectors.swap import Swap
from condor_hooks.usage.memory.cgroup_gauge import CgroupGauge
from condor_hooks.usage.meter import Meter, gauge_for_own_cgroup
from condor_hooks.usage.sources.tree import ProcessTree, held_together_kb
from harness.made_kernel import JOB, MIB, STARTER, Cgroup, Processes, ending

MARKER = b"SCRATCH", b"/a"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, cpu=5.0, monotonic=lambda: clock.now, thread_time=lambda: clock.cpu)
    for module in (meter_module, collector):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def proc(monkeypatch, clock):
    monkeypatch.setattr("condor_hooks.usage.collectors.gpu.assigned_gpus", lambda environment: "")
    processes = Processes(monkeypatch)
    processes.set(JOB)
    return processes


def after(meter, thorough=False):
    meter.sample(thorough)
    assert meter.failures == []
    return meter.figures()


def finally_(meter, end=None):
    meter.finish(end)
    assert meter.failures == []
    return meter.figures()


def peak(figures):
    return figures["peak_rss_kb"] / MIB, *(
        figures[f"peak_rss_{name}"] for name in ("source", "is_lower_bound", "may_include_files")
    )


def test_which_processes_are_the_jobs(proc):
    marked = {"session": 9, "started": 11, "environment": "SCRATCH=/a\0"}
    tree = ProcessTree(JOB, MARKER)
    assert (list(tree.refresh()), tree.ever_had_others) == ([JOB], False)
    proc.set(102, parent=JOB, session=9)
    proc.set(101, parent=102, session=9, started=11)  # a grandchild, with a lower number
    proc.set(103, parent=1)  # an orphan in its session
    proc.set(104, parent=1, **marked)  # a daemon
    proc.set(105, parent=JOB, state="Z")
    proc.set(60, parent=1, session=9, started=2)
    proc.set(106, parent=60, **marked)  # a daemon under an old subreaper
    proc.set(200, parent=STARTER, **marked)  # a hook
    proc.set(201, parent=200, **marked)
    proc.set(202, parent=1, **{**marked, "environment": "SCRATCH=/b\0"})
    proc.set(203, parent=1, started=9)
    proc.set(204, "condor_starter", parent=1, session=9, started=2)
    proc.set(205, parent=204, **marked)
    proc.set(os.getpid(), parent=1, **marked)
    assert (sorted(tree.refresh()), 105 in tree.stats, tree.ever_had_others) == (
        [JOB, 101, 102, 103, 104, 106],
        True,
        True,
    )
    proc.set(103, parent=1, session=9, started=99)  # its number, reused
    proc.end(202)
    assert 103 not in tree.refresh()
    proc.set(207, parent=JOB)
    tree.refresh()
    proc.set(202, parent=JOB)
    assert 202 in tree.refresh()
    adopting = ProcessTree(JOB, adopts=True)
    adopting.leave_out(207)
    assert ({200, 201} <= adopting.refresh().keys(), {104, 207} & adopting.refresh().keys()) == (True, set())


def test_one_process_is_exact_only_for_its_parent(proc):
    for end, expected in (
        (ending(300), (300, "rusage", False, True)),
        (ending(20), (22, "rusage", False, False)),
        (ending(300, had_children=True), (300, "rusage", True, True)),
        (ending(5), (22, "process-tree", True, False)),
        (None, (22, "process-tree", True, False)),
    ):
        meter = Meter(ProcessTree(JOB))
        proc.set(JOB, held=20, files=2)
        assert after(meter)["rss_kb"] == 20 * MIB
        proc.end(JOB)
        figures = finally_(meter, end)
        assert (peak(figures), figures["pids"], figures["peak_processes"], figures.get("peak_command")) == (
            expected,
            [JOB],
            1,
            None if end and end.had_children else "job",
        )
        assert [figures.get(name) for name in ("read_kb", "written_kb", "cpu_seconds")] == (
            [10, 20, 0] if end else [None] * 3
        )
    assert finally_(Meter(ProcessTree(JOB))) == {}


def test_shared_pages_count_once(proc):
    meter = Meter(ProcessTree(JOB))
    proc.set(JOB, held=100, share=60)
    proc.set(101, parent=JOB, held=110, share=70)
    proc.set(102, parent=JOB, held=100, share=60)  # between vfork and exec
    assert peak(after(meter)) == (130, "process-tree", True, False)
    proc.end(102)
    proc.set(JOB, held=10, mark=100)
    assert after(meter)["rss_kb"] == 110 * MIB
    proc.set(101, parent=JOB, held=104, share=70)
    assert [after(meter, thorough)["rss_kb"] / MIB for thorough in (False, True)] == [110, 104]
    proc.end(JOB, 101)
    assert (peak(finally_(meter, ending(110))), meter.figures()["peak_processes"]) == (
        (130, "process-tree", True, False),
        3,
    )


def test_cpu_of_processes_that_nobody_waits_for(proc, clock):
    meter = Meter(ProcessTree(JOB))
    proc.set(JOB, cpu=1)
    proc.set(101, parent=JOB, cpu=2)  # waited for, with its own child
    proc.set(102, parent=101, cpu=4)
    proc.set(103, parent=1, cpu=8)  # a daemon
    proc.set(104, parent=JOB, cpu=16)  # gone, as its parent ignores SIGCHLD
    proc.set(105, parent=JOB, cpu=32)  # still there at the end
    assert "cpu_seconds" not in after(meter)
    proc.end(101, 102, 103, 104)
    proc.set(JOB, cpu=1, reaped=6)
    after(meter)
    proc.set(106, parent=JOB, cpu=64)  # waited for after the last sample
    after(meter)
    proc.end(JOB, 106)
    after(meter)
    clock.now += 3
    figures = finally_(meter, ending(cpu=71.5))
    assert (figures["cpu_seconds"], sum(Timeline.decode(figures["timeline"]).cpu_seconds)) == (
        127.5,
        pytest.approx(127.5, abs=0.5),
    )


def test_a_busy_daemon_is_watched_closely_while_the_job_is_young(proc, clock):
    meter = Meter(ProcessTree(JOB))

    def pause(age, **daemon):
        clock.now = 1000 + age
        proc.set(JOB, cpu=age)
        proc.set(101, **{"parent": 1, **daemon})
        meter.sample()
        return [meter.pause() for _ in range(9)][-1]

    assert [pause(20, cpu=1), pause(30, cpu=1), pause(40, cpu=2, parent=JOB), pause(119, cpu=3), pause(120, cpu=4)] == [
        0.1,
        1,
        1,
        0.1,
        1,
    ]


def test_the_command_at_the_peak(proc):
    meter = Meter(ProcessTree(JOB))

    def name_after(pid, name, **sizes):
        proc.set(pid, name, parent=JOB, **sizes)
        return after(meter).get("peak_command")

    assert name_after(101, "first", held=50) == "first"
    assert name_after(102, "second", held=60) == "second"
    proc.end(101, 102)
    assert name_after(103, "third", held=100) == "second"
    assert name_after(104, "spike", held=1, mark=300) == "spike"
    proc.end(JOB, 103, 104)
    assert finally_(meter, ending(600, had_children=True))["peak_command"] == "spike"
    assert "peak_command" not in finally_(meter, ending(601, had_children=True))
    assert safe_name(b'\xff\xc3\xa9 $\n"\\') == "\ufffd\xe9 ????"


def test_timeline_places_a_spike_that_no_sample_saw(proc, clock):
    meter = Meter(ProcessTree(JOB))
    for age, held, mark in ((0, 10, 0), (1.5, 10, 0), (4.5, 20, 999), (5.5, 5, 999)):
        clock.now = 1000 + age
        proc.set(JOB, held=held, mark=mark)
        figures = after(meter, thorough=True)
    assert figures["timeline"] == "1 1 5.5 1024:10,10,10,10,999,5 1:0,0,0,0,0,0"
    late = Meter(ProcessTree(JOB), missed_start=True)
    assert "timeline" not in after(late)


def in_cgroup(proc, monkeypatch, from_inside=False, cpu=0, **sizes):
    cgroup = Cgroup(os.getpid() if from_inside else JOB)
    cgroup.cpu, cgroup.totals, cgroup.swap = cpu, {"oom_kills": 2}, (0, 70)
    cgroup.set(**{"held": 1, **sizes})
    monkeypatch.setattr(meter_module, "open_cgroup", lambda pid, starter: cgroup if starter == STARTER else None)
    if not from_inside:
        return cgroup, Meter.for_running_job(ProcessTree(JOB), STARTER, missed_start=False)
    proc.set(os.getpid(), held=5, session=9)
    monkeypatch.setattr(os, "getppid", lambda: STARTER)
    gauge = gauge_for_own_cgroup()
    cgroup.members.append(JOB)
    return cgroup, Meter(ProcessTree(JOB), gauge)


def test_the_wrapper_and_an_earlier_job_are_not_counted(proc, monkeypatch):
    cgroup, meter = in_cgroup(proc, monkeypatch, from_inside=True, cpu=40, held=25, shared=20, peak=900)
    cgroup.set(125, shared=20)
    cgroup.cpu, cgroup.totals, cgroup.swap = 41.5, {"oom_kills": 3, "read_kb": 7.0}, (9, 70)
    figures = after(meter)
    assert (peak(figures), figures["pids"]) == ((100, "cgroup-v2", False, False), [JOB])
    assert [figures[name] for name in ("cpu_seconds", "oom_kills", "read_kb", "peak_swap_kb")] == [1.5, 1, 7, 9]
    cgroup.set(45, shared=10)  # the job has deleted some of what was left
    cgroup.cpu, cgroup.totals, cgroup.swap = None, {"oom_kills": 4}, (0, 80)
    assert [after(meter)[name] for name in ("rss_kb", "oom_kills", "peak_swap_kb")] == [30 * MIB, 1, 9]
    proc.set(os.getpid(), held=7, session=9)
    assert after(meter, thorough=True)["rss_kb"] == 28 * MIB
    figures = finally_(meter, ending(cpu=9))
    assert [figures[name] for name in ("cpu_seconds", "oom_kills", "read_kb", "written_kb", "peak_swap_kb")] == [
        1.5,
        2,
        7,
        20,
        80,
    ]


@pytest.mark.parametrize(("cpu", "expected"), [(1.1, (30, 1.1, 2)), (1.2, (10, 0, 0))])
def test_a_hook_tells_a_reused_cgroup_by_its_cpu(proc, monkeypatch, cpu, expected):
    proc.set(JOB, cpu=1)
    _, meter = in_cgroup(proc, monkeypatch, cpu=cpu, held=30, shared=20)
    figures = after(meter)
    assert (figures["rss_kb"] / MIB, figures["cpu_seconds"], figures["oom_kills"]) == expected


def test_a_cgroup_with_a_stranger_or_without_the_job_is_not_used(proc, monkeypatch):
    proc.set(300, parent=1, session=9)
    for members in ([JOB, 300], [], [JOB]):
        cgroup = Cgroup(*members)
        cgroup.is_gone = members == [JOB]
        monkeypatch.setattr(meter_module, "open_cgroup", lambda *_, cgroup=cgroup: cgroup)
        assert (peak(after(Meter.for_running_job(ProcessTree(JOB), STARTER, False)))[1], cgroup.is_gone) == (
            "process-tree",
            True,
        )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda proc, cgroup: None, (1, True, False)),
        (lambda proc, cgroup: proc.set(JOB, mark=310, files=10), (300, False, False)),
        (lambda proc, cgroup: proc.set(JOB, faults=9), (300, True, True)),
        (lambda proc, cgroup: proc.set(JOB, children=[101]), (300, True, True)),
        (lambda proc, cgroup: cgroup.members.append(101), (300, True, True)),
    ],
    ids=["no process was that large", "one was", "a reaped child", "an unreaped child", "one that has just ended"],
)
def test_a_claim_of_the_cgroup_is_checked_against_the_processes(proc, monkeypatch, change, expected):
    cgroup, meter = in_cgroup(proc, monkeypatch, other=50)
    after(meter)
    cgroup.set(1, peak=350, faulted=2000, other=0 if expected[1] else 50)
    change(proc, cgroup)
    size, _, *flags = peak(after(meter))
    assert (size, *flags) == expected


def test_the_parents_mark_settles_what_the_cgroup_hid(proc, monkeypatch):
    for end, expected in (
        (ending(305), (300, False)),
        (ending(305, had_children=True), (300, True)),
        (ending(), (1, True)),
    ):
        proc.set(JOB, files=5)
        cgroup, meter = in_cgroup(proc, monkeypatch, from_inside=True, held=5, peak=900)
        cgroup.set(6)
        after(meter)
        proc.end(JOB)
        cgroup.members.remove(JOB)
        cgroup.set(5, faulted=800)
        assert peak(finally_(meter, end))[0:3:2] == expected


@pytest.mark.parametrize(("flags", "is_lower_bound"), [(0, True), (4, False)])
def test_a_process_that_leaves_the_cgroup_alive_makes_the_peak_a_bound(proc, monkeypatch, flags, is_lower_bound):
    cgroup, meter = in_cgroup(proc, monkeypatch)
    cgroup.members.clear()
    proc.set(JOB, flags=flags)
    assert peak(after(meter))[2] is is_lower_bound


def test_another_job_that_joins_at_the_very_end_is_noticed(proc, monkeypatch):
    cgroup, meter = in_cgroup(proc, monkeypatch, held=500)
    proc.set(400, "condor_starter", parent=1, session=9)
    proc.set(401, parent=STARTER, session=9)  # an ssh session of our own starter's
    cgroup.members.append(401)
    assert peak(after(meter))[:3] == (500, "cgroup-v2", False)
    proc.set(402, parent=400, session=9)
    cgroup.members.append(402)
    assert peak(finally_(meter, ending(20)))[:3] == (20, "rusage", True)


def test_steadiness_and_climbing(proc):
    cgroup = Cgroup(JOB)
    cgroup.set(100)
    gauge = CgroupGauge(cgroup, cgroup.memory(), STARTER, from_inside=False)

    def step(*sizes, **more):
        cgroup.set(*sizes, **more)
        cgroup.members.append(len(cgroup.members) + 500)
        return gauge.sample(thorough=False), gauge.is_climbing, len(gauge.pids)

    assert [step(100), step(101), step(200), step(199), step(197), step(197, other=2)] == [
        (True, False, 1), (True, True, 1), (False, True, 1), (True, False, 1), (False, False, 6), (False, False, 7),
    ]  # fmt: skip


def test_pace(proc, clock, monkeypatch):
    cgroup, meter = in_cgroup(proc, monkeypatch)

    def pause(age, cpu):
        clock.now, clock.cpu = 1000 + age, clock.cpu + cpu
        meter.sample()
        return [meter.pause() for _ in range(14)][-1]

    assert [
        pause(0, 0),
        pause(5, 0),
        pause(6, 0.013),
        pause(20, 0),
        pause(100, 0),
        pause(101, 0.0062),
    ] == pytest.approx([0.02, 0.5, 1, 1, 1, 3])
    assert (pause(102, 9), pause(122, 0), pause(142, 0)) == pytest.approx((30, 30, 20))
    cgroup.set(500)
    assert (pause(143, 0), pause(143, 0)) == (0.005, 1)


def test_every_thirtieth_sample_is_thorough_and_a_broken_collector_costs_only_its_figure(proc, monkeypatch):
    calls = []
    monkeypatch.setattr(Swap, "sample", lambda self, thorough: calls.append(thorough) or 1 / (32 - len(calls)))
    meter = Meter(ProcessTree(JOB))
    for _ in range(40):
        meter.sample()
    assert (calls, [type(error) for error in meter.failures], "rss_kb" in meter.figures()) == (
        [True, *[False] * 29, True, False],
        [ZeroDivisionError],
        True,
    )
    monkeypatch.setattr(Swap, "__init__", lambda self, job: 1 / 0)
    assert [type(error) for error in Meter(ProcessTree(JOB)).failures] == [ZeroDivisionError]


@pytest.mark.parametrize(("since", "together"), [({}, 110), ({"held": 50}, 100), ({"held": 90}, 110), (None, 90)])
def test_shared_pages_are_not_counted_twice_when_a_process_lets_go_in_mid_sample(proc, since, together):
    for pid, held, share in ((JOB, 60, 20), (101, 61, 45), (102, 62, 45)):
        proc.set(pid, held=held, share=share)
    listed = {pid: procfs.memory(pid) for pid in (JOB, 101, 102)}
    if since is None:
        del proc.files[f"/proc/{JOB}/status"]
    elif since:
        proc.set(JOB, share=20, **since)
    assert held_together_kb(listed) == together * MIB


def test_the_last_pages_of_a_mapped_file_are_no_spike(proc, monkeypatch):
    cgroup, meter = in_cgroup(proc, monkeypatch, from_inside=True, held=5)
    for files, faulted in ((0, 55), (391, 75), (400, 76)):  # a fault maps many pages of a file
        proc.set(JOB, held=50, files=files)
        cgroup.set(55, other=files and 400, faulted=faulted, peak=files and 465)
        after(meter, thorough=files < 400)
    proc.end(JOB)
    cgroup.members.remove(JOB)
    cgroup.set(5)
    assert peak(finally_(meter, ending(450)))[0] == pytest.approx(50, abs=5)
