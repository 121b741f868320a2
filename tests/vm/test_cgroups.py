"""Accuracy and harmlessness with real cgroups."""

import json
import warnings
from functools import partial

import pytest

from harness import known_answers
from harness.comparison import effects, held_effects
from harness.pool import (
    BURN,
    CGROUP_VERSION,
    WAIT_FOR_STARTER,
    all_routes,
    routes,
    run,
    together,
    wait_for,
    write_executable,
)

SHAPES = (
    *("spike_after_files", "big_read", "deleted_file", "mapped_file", "checkpoint", "steady", "shared_forks", "daemon"),
    *(
        "three_processes",
        "dev_shm",
        "instant",
        "brief_spike",
        "spike_before_exit",
        "child_spike",
        "threads",
        "sub_cgroup",
    ),
)
SHOW_CGROUP = f"""
{WAIT_FOR_STARTER}
cat /proc/self/cgroup
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  folder=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cat $folder/memory.max $folder/../memory.max
else
  cat /sys/fs/cgroup/memory$(grep :memory: /proc/self/cgroup | cut -d: -f3)/memory.limit_in_bytes
fi"""


def shapes_on(route):
    """With no exit hook, the hook route is sure of a peak only if the job lives on after it."""
    return SHAPES if route == "wrapper" else ("big_read", "steady", "sub_cgroup")


def observe_limits(pool):
    # Or the schedd may run them in a larger slot that an earlier job has left.
    shown = pool.submit(SHOW_CGROUP, request_memory=256, requirements="PartitionableSlot =?= true || Memory == 256")
    too_big = pool.submit(
        executable=BURN,
        arguments="steady",
        request_memory=128,
        requirements="PartitionableSlot =?= true || Memory == 128",
    )
    too_big.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")
    too_big.reports = [
        run("condor-hooks", "report", "--format", form, too_big.id, stdin=-3).stdout for form in ("json", "table")
    ]
    return {"cgroup": effects(shown), "oom": held_effects(too_big)}, too_big


@pytest.fixture(scope="module")
def stock(pool):
    pool.set_up()
    return observe_limits(pool)[0]


@pytest.fixture(scope="module")
def results(pool, stock):
    """By route, each shape's job and ad, and what `observe_limits` saw."""

    def burn(route, shape):
        # With no exit hook, the meter races the starter's last update. The ad says when it has lost.
        for _ in range(1 if route in routes() else 3):
            job = pool.burn(shape)
            if job.finished()["ChirpUsageIsFinal"] is not False:
                break
            warnings.warn(f"job {job.id}, {shape} on the {route} route, has no final figures", stacklevel=1)
        return job, job.finished()

    found = {}
    for route in all_routes():
        pool.set_up("memory-usage", route=route)
        tasks = {
            shape: partial(burn, route, shape)
            for shape in (*shapes_on(route), *(known_answers.SHAPES if route == "wrapper" else ()))
        }
        found[route] = together({**tasks, "limits": partial(observe_limits, pool)}, most=4)
    return found


each_route = pytest.mark.parametrize("route", all_routes())


@pytest.mark.parametrize(("route", "shape"), [(route, shape) for route in all_routes() for shape in shapes_on(route)])
def test_peak_is_within_three_percent_or_five_mib(pool, results, route, shape):
    job, ad = results[route][shape].result()
    truth = int(job.printed["peak"])
    row = {
        "htcondor": pool.version,
        "cgroups": CGROUP_VERSION,
        "route": route,
        "shape": shape,
        "truth_kb": truth,
        **job.printed,
    }
    row.update(
        {
            name: ad[name]
            for name in (
                "ChirpPeakRssKb",
                "ChirpPeakRssIsLowerBound",
                "ChirpPeakRssMayIncludeFiles",
                "ResidentSetSize_RAW",
            )
        }
    )
    with open(f"/out/accuracy-{pool.version[0]}-{CGROUP_VERSION}.jsonl", "a") as table:
        print(json.dumps(row), file=table)
    assert (ad["ChirpPeakRssSource"], ad["ChirpUsageIsFinal"]) == (f"cgroup-{CGROUP_VERSION}", True), ad
    if CGROUP_VERSION == "v1" and shape == "mapped_file" and ad["ChirpPeakRssMayIncludeFiles"]:
        # Version 1 cannot always tell a file that was mapped for a moment from a spike (docs/measurements.md).
        assert truth - 5 * 1024 < ad["ChirpPeakRssKb"] < truth + 400 * 1024, ad
    else:
        assert ad["ChirpPeakRssKb"] == pytest.approx(truth, rel=0.03, abs=5 * 1024), ad
    if shape == "sub_cgroup" and CGROUP_VERSION == "v2":
        assert job.printed["moved"] == "true"


@each_route
def test_a_plain_jobs_figure_has_no_flag(results, route):
    _, ad = results[route]["steady"].result()
    assert (ad["ChirpPeakRssIsLowerBound"], ad["ChirpPeakRssMayIncludeFiles"]) == (False, False)
    assert ad["MemoryUsage"] == -(-ad["ChirpPeakRssKb"] // 1024)


def test_only_a_lost_orphan_flags_the_disk_of_a_job_that_writes_nothing(results):
    ads = [results["wrapper"][shape].result()[1] for shape in ("steady", "child_spike", "unwaited_cpu")]
    assert [ad["ChirpPeakDiskIsLowerBound"] for ad in ads] == [False, False, True], ads


@each_route
def test_totals(results, route):
    _, ad = results[route]["big_read"].result()
    assert ad["ChirpCpuSeconds"] == pytest.approx(ad["RemoteUserCpu"] + ad["RemoteSysCpu"], rel=0.2, abs=3)
    assert (ad["ChirpOomKills"], ad["ChirpPeakSwapKb"], ad["ChirpPeakProcesses"]) == (0, 0, 1)
    if CGROUP_VERSION == "v2":
        assert set(ad["ChirpStallSeconds"]) == {"cpu", "memory", "io"}
    if CGROUP_VERSION == "v2" or route == "wrapper":  # the starter gives a job no blkio cgroup
        assert ad["ChirpReadKb"] == pytest.approx(400 * 1024, rel=0.05)
        assert ad["ChirpWrittenKb"] == pytest.approx(400 * 1024, rel=0.05)


@each_route
def test_the_cgroup_has_room_for_the_wrapper_and_the_oom_hold_is_as_without_the_suite(results, stock, route):
    observed, killed = results[route]["limits"].result()
    limit = (256 + 16 * (route == "wrapper")) << 20
    out = stock["cgroup"]["out"].replace(str(256 << 20), str(limit))
    assert observed == {**stock, "cgroup": {**stock["cgroup"], "out": out}}, f"{observed}\n{stock}"
    assert (stock["oom"]["HoldReasonCode"], str(256 << 20) in stock["cgroup"]["out"]) == (34, True)
    assert all(record.get("peak_rss_kb", 0) < 146 * 1024 for record in killed.records()), (
        killed.records(),
        killed.read("log"),
    )


@each_route
def test_report_on_a_job_that_its_cgroup_killed(results, route):
    _, killed = results[route]["limits"].result()
    (group,), text = json.loads(killed.reports[0])["groups"], killed.reports[1]
    assert (group["suggested_request_mb"], group.get("peak_max_kb", 1 << 17) >= 110 * 1024) == (256, True), group
    for part in (
        "is held",
        "ran out of memory",
        f"condor_qedit {killed.id} RequestMemory 256",
        f"condor_release {killed.id}",
    ):
        assert part in text
    print("\n", route, text, killed.records())


@pytest.mark.parametrize("shape", known_answers.SHAPES)
def test_known_answers(pool, results, shape):
    known_answers.check(shape, *results["wrapper"][shape].result(), f"{pool.version[0]}-{CGROUP_VERSION}")


def test_never_reads_a_cgroup_that_is_not_the_jobs_alone(pool):
    pool.set_up(route="wrapper", config="BASE_CGROUP =")
    steady, mapped = pool.burn("steady"), pool.burn("mapped_file")
    ad = steady.finished()
    assert not ad["ChirpPeakRssSource"].startswith("cgroup")
    assert ad["ChirpPeakRssKb"] == pytest.approx(int(steady.printed["peak"]), rel=0.03)
    # A process's high-water mark holds its mapped files, and then the figure must say so.
    assert mapped.finished()["ChirpPeakRssKb"] > 400 * 1024
    assert mapped.finished()["ChirpPeakRssMayIncludeFiles"] is True


@pytest.mark.parametrize("route", ["stock", "wrapper"])
def test_a_job_that_only_just_fits_its_cgroup_is_not_killed(pool, route):
    pool.set_up(route=route)
    script = "#!/usr/bin/perl\nmy $data = 'x'; $data x= 124 << 20; sleep 3"
    job = pool.submit(script, request_memory=128, requirements="PartitionableSlot =?= true || Memory == 128")
    wait_for(lambda: job.count("Job was held") or job.count("Job terminated"), "its end or its hold")
    assert (job.count("Job was held"), job.finished()["ExitCode"]) == (0, 0)


def test_autosize_rescues_a_job_that_its_cgroup_killed(pool):
    pool.set_up("autosize", route="wrapper")
    own_slot = "PartitionableSlot =?= true || Memory == RequestMemory"
    commands = {"request_memory": 128, "requirements": own_slot}
    script = "#!/usr/bin/python3 -IS\nb'x' * (400 << 20)"
    left, rescued = pool.submit(script, **commands), pool.submit(script, MY_AutoSize=True, **commands)
    left.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")
    ad = rescued.finished()
    assert (ad["ExitCode"], ad["LastHoldReasonCode"], ad["AutoSizeTried"]) == (0, 34, "128 256")
    assert (ad["RequestMemory"], left.queued()["JobStatus"], left.count("released")) == (512, 5, 0)


def test_a_jvm_that_dies_of_its_default_heap_when_lowered_runs_again_and_its_kind_is_left(pool):
    """Java takes a quarter of its cgroup's limit for its heap, so it fails in a slot that its peak would fit."""
    pool.set_up("autosize", route="wrapper", config="CLAIM_WORKLIFE = 0")
    write_executable(
        "/opt/heap/Heap.java", "class Heap { public static void main(String[] w) { w = new String[40 << 20]; } }"
    )
    run("javac", "-J-XX:TieredStopAtLevel=1", "-J-Xshare:auto", "/opt/heap/Heap.java")
    java = {"executable": "/usr/bin/java", "arguments": "-Xint -cp /opt/heap Heap", "MY_AutoSizeLower": True}
    assert pool.submit(**java).finished()["NumJobStarts"] == 1

    lowered = pool.submit(requirements="MY.AutoSizeBet > 0", **java).finished()
    assert (lowered["AutoSizeBet"], lowered["LastHoldReasonCode"], lowered["NumJobStarts"]) == (512, 3, 2)
    assert (lowered["ExitCode"], lowered["MemoryProvisioned"]) == (0, 1024)

    later = pool.submit(requirements="false", **java)
    assert "lately ended badly" in run("condor-hooks", "autosize", "watch", "--once", later.id, user="submitter").stdout
    pool.drain_queue()
