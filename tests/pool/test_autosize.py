"""Autosize under real daemons. The node has 4,096 MiB, and holds a job that goes over its slot."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from condor_hooks.autosize.scope import Scope
from condor_hooks.system.errors import UserError
from harness.autosize import (
    ALWAYS_OVER,
    GATED,
    HOG,
    LOWER,
    PATIENT,
    SMALL_NODE,
    autosize,
    autosize_daemons,
    held,
    hog,
    most_at_once,
    node_fixture,
)
from harness.pool import PATIENCE, Ad, Job, processes, run, wait_for, write_executable

_small_node = node_fixture(SMALL_NODE)


@pytest.fixture(autouse=True)
def _empty_queue(pool):
    yield
    pool.drain_queue()


def test_rescue_touches_only_what_opted_in_and_was_held_for_memory(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    others = [
        hog(pool, 400, 128, "not opted in", MY_AutoSize=None),
        hog(pool, 400, 128, "opted out", MY_AutoSize=0),
        hog(pool, 20, 128, "time", seconds=600, allowed_execute_duration=2),
        by_hand := hog(pool, 20, 128, "by hand", seconds=600),
    ]
    by_hand.wait_for_event("Job executing")
    by_hand.do("condor_hold", "-reason", "too much memory", "-subcode", "102")
    for job in others:
        held(job)
    ad = hog(pool, 400, 128, "rescued").finished()
    assert (ad["ExitCode"], ad["AutoSizeOriginalMemory"], 400 < ad["RequestMemory"] <= 1024) == (0, 128, True)
    assert "held for memory at 128" in ad["AutoSizeReason"]
    assert [(job.queued()["JobStatus"], job.count("released"), job.queued()["AutoSizeReason"]) for job in others] == [
        (5, 0, None)
    ] * 4
    (row,) = json.loads(run("condor-hooks", "autosize", "status", "rescued", "--json", user="submitter").stdout)
    assert (row["finished"], row["rescued"], 400 < row["largest_need_mb"] < 430) == (1, 1, True)
    assert "rescued" in run("condor-hooks", "autosize", "status").stdout


@pytest.mark.parametrize(
    ("setting", "size", "cap"), [("MAX_MB = 300", 400, "the site's maximum of 300"), ("TRIES = 0", 400, "the last try")]
)
def test_it_stops_at_a_cap(pool, setting, size, cap):
    pool.set_up("job-usage", "autosize", config=f"{SMALL_NODE}CONDOR_HOOKS_AUTOSIZE_{setting}")
    job = hog(pool, size, 128, cap[:8].strip())
    ad = job.wait_in_queue(lambda ad: ad["AutoSizeFinalHold"], "autosize to give up")
    assert (ad["JobStatus"], cap in ad["HoldReason"], "at 128" in ad["HoldReason"], ad["RequestMemory"] <= 300) == (
        5,
        True,
        True,
        True,
    )


def test_it_stops_at_the_largest_slot_that_could_run_the_job(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE + ALWAYS_OVER)
    job = hog(pool, 20, 3000, "huge", seconds=600, MY_Needs=5000)
    ad = job.wait_in_queue(lambda ad: ad["AutoSizeFinalHold"], "autosize to give up")
    assert ad["RequestMemory"] == 4096
    assert "held for memory at 3000, 4096 MB" in ad["HoldReason"]
    assert "the largest slot of 4096" in ad["HoldReason"]


def test_siblings_are_lowered_and_run_many_at_once_and_a_large_one_finishes(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    batch = hog(pool, "$INT(size)", 2048, "thirty", seconds=8, count=30, size="($(Process) == 25 ? 900 : 60)", **LOWER)
    cluster = batch.id.split(".")[0]
    ads = [Job(pool, f"{cluster}.{process}", batch.folder).finished() for process in range(30)]
    assert [(ad["JobStatus"], ad["ExitCode"]) for ad in ads] == [(4, 0)] * 30
    assert sum(ad["RequestMemory"] <= 512 and ad["AutoSizeOriginalMemory"] == 2048 for ad in ads) >= 15
    assert (most_at_once(ads) >= 6, ads[25]["RequestMemory"] > 900) == (True, True)
    (group,) = json.loads(run("condor-hooks", "report", cluster, "--format", "json", stdin=-3).stdout)["groups"]
    assert group["autosize_saved_gib_hours"] > 15 * 1.5 * 8 / 3600


@pytest.mark.parametrize(
    ("slots", "is_lowered"),
    [
        ("MODIFY_REQUEST_EXPR_REQUESTMEMORY = quantize(RequestMemory, {2048})", True),
        ("SLOT_TYPE_1_PARTITIONABLE = false\nSLOT_TYPE_1 = cpus=1, memory=2048\nNUM_SLOTS_TYPE_1 = 2", False),
    ],
    ids=["rounded up", "static"],
)
def test_where_the_slot_stays_as_large_no_job_is_stranded_and_nothing_counts_as_saved(pool, slots, is_lowered):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE + slots)
    pool.restart_startd()
    try:
        cluster = hog(pool, 60, 2048, slots[:6], seconds=2, count=8, **LOWER).id.split(".")[0]
        ad = Job(pool, f"{cluster}.7", None).finished()
        assert (ad["ExitCode"], ad["RequestMemory"] < 2048, ad["MemoryProvisioned"]) == (0, is_lowered, 2048)
        (row,) = json.loads(autosize("status", cluster, "--json"))
        assert row["saved_gib_hours"] == 0
    finally:
        pool.set_up(config=SMALL_NODE)
        pool.restart_startd()


def test_a_dag_is_sized_label_by_label_and_no_user_steers_another(pool):
    pool.set_up("job-usage", "autosize", config=f"{SMALL_NODE}CONDOR_HOOKS_AUTOSIZE_JOBS = bps_job_label =!= undefined")
    run("useradd", "-m", "neighbour", check=False)
    Path("/home/neighbour/n.sub").write_text(
        'executable = /bin/true\nrequirements = false\nrequest_memory = 2048\n+bps_job_label = "bias"\n'
        "+AutoSizeLower = true\nqueue\n"
    )
    theirs = Job(
        pool, run("condor_submit", "-terse", "n.sub", user="neighbour", cwd="/home/neighbour").stdout.split()[0], None
    )
    folder = pool.new_folder()
    write_executable(
        folder / "task", "#!/usr/bin/python3 -IS\nimport sys, time\nb'x' * (int(sys.argv[1]) << 20)\ntime.sleep(1)"
    )
    (folder / "node.sub").write_text(
        'executable = task\narguments = $(size)\nrequest_memory = 2048\nMY.bps_job_label = "$(label)"\n'
        "should_transfer_files = YES\n+AutoSizeLower = true\n"
        "requirements = $(first) || AutoSizeMemory > 0\nqueue\n"
    )
    sizes = {"bias": 40, "stack": 900}
    lines = [
        f'JOB {label}{number} node.sub\nVARS {label}{number} label="{label}" size="{size}" first="{number == 0}"'
        for label, size in sizes.items()
        for number in range(3)
    ]
    (folder / "w.dag").write_text("\n".join([*lines, "PARENT bias0 stack0 CHILD bias1 bias2 stack1 stack2", ""]))
    for path in folder.iterdir():
        shutil.chown(path, "submitter")
    dag = run("condor_submit_dag", "w.dag", user="submitter", cwd=folder).stdout.split("to cluster ")[1].split(".")[0]
    assert Job(pool, f"{dag}.0", folder).finished()["ExitCode"] == 0
    text = run("condor_history", "-long", "-constraint", f"DAGManJobId == {dag} && AutoSizeMemory > 0").stdout
    requests = sorted((ad["bps_job_label"], ad["RequestMemory"]) for ad in map(Ad, text.strip().split("\n\n")))
    assert [label for label, _ in requests] == ["bias", "bias", "stack", "stack"]
    assert max(mb for _, mb in requests[:2]) <= 1024 < 1200 < min(mb for _, mb in requests[2:])
    assert theirs.queued()["RequestMemory"] == 2048


def test_watch_dry_run_restore_and_late_materialization(pool):
    """By a user, on an access point with nothing enabled."""
    pool.set_up("job-usage", config=SMALL_NODE)
    hog(pool, 60, 2048, "mine", MY_AutoSize=None).finished()
    late = hog(pool, 60, 2048, "mine", count=3, max_idle=2, requirements="Memory < 0", MY_AutoSize=None)
    job = Job(pool, f"{late.id.split('.')[0]}.1", late.folder)
    before = job.wait_in_queue(lambda ad: ad["ProcId"], "the second job").text

    assert autosize("watch", "--once") == ""  # they have not opted in
    assert "2 idle from 2048" in autosize("watch", "--once", "--dry-run", "--lower", "mine")
    assert job.queued()["RequestMemory"] == 2048
    assert "only +AutoSizeLower = true would let it be lowered" in autosize("watch", "--once", "mine")
    autosize("watch", "--once", "--lower", "mine")
    assert (job.queued()["RequestMemory"] == 1024, "AutoSizeFits" in job.queued().text) == (True, True)
    assert "2 jobs" in autosize("restore")
    kept = ("Requirements =", "RequestMemory =")
    assert sorted(line for line in job.queued().text.splitlines() if line.startswith(kept)) == sorted(
        line for line in before.splitlines() if line.startswith(kept)
    )
    assert "opted out" in autosize("watch", "--once", "mine")


def start_watch(*words, **options):
    command = ["condor-hooks", "autosize", "watch", *words]
    return subprocess.Popen(command, user="submitter", env={"PATH": "/usr/bin"}, text=True, **options)


def is_watching(process):
    """`watch` catches SIGTERM once it has found its jobs. Until then, a schedd that is away is an error to it."""
    caught = re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(caught, 16) & 1 << (signal.SIGTERM - 1)


def test_kills_copies_and_a_restart_never_double_a_job_twice(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    batch = hog(pool, 180, 128, "raced", count=8, requirements="MY.MayStart", MY_MayStart=False)
    copies = [start_watch(start_new_session=True, stdout=subprocess.DEVNULL) for _ in range(2)]
    wait_for(lambda: all(map(is_watching, copies)), "both copies to be at work")
    run("condor_qedit", batch.id.split(".")[0], "MayStart", "true")
    for times in (1, 3):
        batch.wait_for_event("Job was held", times)
        killed = wait_for(autosize_daemons, "the daemon")[0]
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda killed=killed: killed not in autosize_daemons(), "its end")
    pool.restart_schedd()
    ads = [Job(pool, f"{batch.id.split('.')[0]}.{process}", batch.folder).finished() for process in range(8)]
    assert {(ad["ExitCode"], ad["RequestMemory"], ad["AutoSizeOriginalMemory"]) for ad in ads} == {(0, 256, 128)}
    assert {ad["AutoSizeTried"] for ad in ads} <= {"128", None}
    assert [copy.wait(PATIENCE) for copy in copies] == [0, 0]
    pool.set_up(config=SMALL_NODE)
    wait_for(lambda: not autosize_daemons(), "the master to stop it")


def test_a_job_that_was_edited_but_not_released_is_only_released(pool):
    pool.set_up(config=SMALL_NODE)
    job = hog(pool, 180, 128, "half done")
    hold = held(job)["EnteredCurrentStatus"]
    run("condor_qedit", job.id, "RequestMemory", 256, "AutoSizeRescuedHold", hold)
    pool.set_up("autosize", config=SMALL_NODE)
    assert (job.finished()["ExitCode"], job.finished()["RequestMemory"]) == (0, 256)


def test_a_rescue_clears_the_rounded_usage_that_stays_in_the_ad(pool):
    """The schedd rounds 1,000 MiB up to 1,221, and the policy would hold the next run for that."""
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    job = hog(pool, 1000, 128, "rounded", requirements="PartitionableSlot =?= true || Memory < 2 * RequestMemory")
    ad = job.finished()
    tried = [int(word) for word in ad["AutoSizeTried"].split()]
    assert (ad["ExitCode"], max(tried) < 1030) == (0, True), ad["AutoSizeReason"]


def test_an_edit_of_jobs_that_have_moved_on_is_no_fault(pool):
    pool.set_up(config=SMALL_NODE)
    job, schedd = hog(pool, 20, 128, "idle", requirements="false"), Scope("true")
    assert schedd.edit("JobStatus == 2", {"RequestMemory": "256"}) == 0
    assert (schedd.edit("JobStatus == 1", {"RequestMemory": "384"}), job.queued()["RequestMemory"]) == (1, 384)
    with pytest.raises(UserError, match="immutable"):
        schedd.edit("JobStatus == 1", {"ClusterId": "0"})


def test_a_job_is_not_lowered_below_what_its_own_earlier_run_used(pool):
    pool.set_up("job-usage", config=SMALL_NODE)
    evicted = hog(pool, 700, 2048, "uneven", seconds=600, requirements="NumJobStarts =!= 1")
    evicted.wait_in_queue(lambda ad: ad["JobStatus"] == 2, "the start")
    wait_for(lambda: "true" in run("condor_status", "-af", "MemoryUsage > 690").stdout, "its peak", pause=0.3)
    evicted.do("condor_vacate_job")
    evicted.wait_in_queue(lambda ad: ad["JobStatus"] == 1, "the eviction")
    hog(pool, 60, 2048, "uneven").finished()
    hog(pool, 60, 2048, "uneven").finished()
    fresh = hog(pool, 60, 2048, "uneven", requirements="false")
    autosize("watch", "--once", "--lower")
    assert evicted.queued()["RequestMemory"] == 2048
    assert 700 < fresh.queued()["RequestMemory"] < 2048


def test_a_start_that_a_worker_refuses_ends_a_bet_and_a_hold_before_the_start_does_not(pool):
    """The startd asks START again as the shadow activates its claim, and by then the job counts as running."""
    start = "START = (TARGET.IsUnwelcome && TARGET.JobStatus == 2 && TARGET.NumShadowStarts == 1) =!= true"
    pool.set_up("job-usage", config=SMALL_NODE + start)
    hog(pool, 60, 2048, "not yet").finished()
    refused = hog(pool, 60, 2048, "not yet", MY_IsUnwelcome=True, **GATED)
    paused = hog(pool, 60, 2048, "not yet", **GATED)
    for _ in range(2):  # the second pass must not take back what the first did
        autosize("watch", "--once", "--lower")
        assert [job.queued()["RequestMemory"] for job in (refused, paused)] == [1024, 1024]
    paused.do("condor_hold")
    paused.do("condor_release")
    run("condor_qedit", "submitter", "Go", "true")
    ads = [job.finished() for job in (refused, paused)]
    assert [(ad["ExitCode"], ad["NumJobStarts"], ad["RequestMemory"]) for ad in ads] == [(0, 1, 2048), (0, 1, 1024)]


def test_any_requirements_survive_an_edit_and_a_restore(pool):
    pool.set_up("job-usage", config=SMALL_NODE)
    hog(pool, 60, 2048, "awkward").finished()
    awkward = (
        "Mine =?= 1 && Yours isnt undefined",
        r"""regexp("^a\.b\d+$", Machine) && Site == "it's \"here\" é" """,
        "Load < 0.1 && Big > 1e12 && member(Arch, {1, 2.50}) ? [a = 1].a : false || false",
    )
    jobs = [hog(pool, 60, 2048, "awkward", requirements=f"Memory < 0 && ({text})") for text in awkward]

    def requirements():
        return [run("condor_q", "-allusers", job.id, "-af:r", "Requirements").stdout.strip() for job in jobs]

    before = requirements()
    autosize("watch", "--once", "--lower")
    assert requirements() == [f"({text}) && AutoSizeFits" for text in before]
    assert [job.queued()["RequestMemory"] for job in jobs] == [1024] * 3
    run("condor-hooks", "autosize", "restore", user="submitter")
    assert requirements() == before


def test_a_job_that_could_start_at_once_is_sized_first(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE + PATIENT)
    hog(pool, 180, 128, "gated").finished()
    second = hog(pool, 180, 128, "gated", **LOWER)
    assert second.finished()["RequestMemory"] == 256
    assert second.count("Job was held") == 0


@pytest.mark.parametrize("text", [r"it's \"here\" é", "$(DOLLAR)(x)"])
def test_the_wait_leaves_any_requirements_as_they_are(pool, text):
    pool.set_up("autosize", config=SMALL_NODE + PATIENT)
    awkward = rf'regexp("^a\.b\d+", Machine) && Site == "{text}"'
    plain, sized = (
        hog(pool, 60, 2048, "waits", requirements=awkward, MY_AutoSizeLower=value) for value in (False, True)
    )
    before, after = (run("condor_q", job.id, "-af:r", "Requirements").stdout.strip() for job in (plain, sized))
    assert after.removesuffix(") && (time() > MY.AutoSizeWaitsUntil) =!= false") in (before, f"({before}")


def test_a_request_that_is_an_expression_is_rescued_and_can_be_restored(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    request = "NumJobStarts > 0 ? 256 : 128"
    retry = {"periodic_release": "HoldReasonCode =?= 34 && HoldReasonSubCode =?= 0"}
    assert hog(pool, 180, request, "grows", **retry).finished()["ExitCode"] == 0
    waiting = hog(pool, 180, request, "grows", requirements="false", **retry)
    waiting.wait_in_queue(lambda ad: ad["AutoSizeMemory"] == 256, "its raise")
    run("condor-hooks", "autosize", "restore", user="submitter")
    assert f"RequestMemory = {request}" in waiting.queued().text.splitlines()


def test_a_job_with_no_request_is_rescued(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    assert hog(pool, 180, None, "no request").finished()["ExitCode"] == 0


def test_a_job_that_is_held_for_disk_is_rescued_and_its_sibling_raised(pool):
    policy = 'SYSTEM_PERIODIC_HOLD = DiskUsage > RequestDisk\nSYSTEM_PERIODIC_HOLD_REASON = "over its disk"'
    pool.set_up("job-usage", "autosize", config=SMALL_NODE + policy)
    script = "head -c 30M /dev/zero >big\ngrep -q '^RequestDisk = 20480$' $_CONDOR_JOB_AD && sleep 600\nrm big"
    commands = {"batch_name": "disk", "request_disk": "20 MB", "MY_AutoSize": True}
    ad = pool.submit(script, **commands).finished()
    assert ad["AutoSizeOriginalDisk"] == 20480 < 30 * 1024 < ad["AutoSizeDisk"]
    sibling = pool.submit(script, requirements="false", **commands)
    sibling.wait_in_queue(lambda ad: (ad["AutoSizeDisk"] or 0) > 30 * 1024, "its raise")


def test_a_rescued_nextflow_task_that_waits_is_held_and_released_by_its_own_policy(pool):
    pool.set_up("job-usage", "autosize", config=SMALL_NODE)
    hog(pool, 20, 3968, "fills the node", seconds=600, MY_AutoSize=None).wait_for_event("Job executing")
    task = pool.submit(
        files={".command.run": HOG},
        executable=".command.run",
        transfer_executable=True,
        arguments="180 1",
        request_memory=128,
        MY_AutoSize=True,
    )
    task.wait_in_queue(lambda ad: ad["JobStatus"] == 1 and ad["AutoSizeTried"], "its rescue")
    for status in (5, 1):
        run("condor_qedit", task.id, "EnteredCurrentStatus", int(time.time()) - 200)
        task.wait_in_queue(lambda ad, status=status: ad["JobStatus"] == status, f"status {status}")


def test_watch_gives_its_commands_exit_status(pool):
    assert start_watch("--", "sh", "-c", "exit 7").wait() == 7


def test_watch_passes_on_a_signal_and_leaves_no_job_lowered(pool):
    pool.set_up("job-usage", config=SMALL_NODE)
    first = hog(pool, 60, 2048, "beside", MY_AutoSize=None)
    first.finished()
    script = "trap 'exit 9' TERM; condor_submit -terse -a requirements=false job.sub; sleep 600 & wait"
    with start_watch("--lower", "--", "bash", "-c", script, cwd=first.folder, stdout=subprocess.PIPE) as process:
        job = Job(pool, process.stdout.readline().split()[0], first.folder)
        job.wait_in_queue(lambda ad: ad["RequestMemory"] == 1024, "its lowering")
        process.terminate()
        assert process.wait() == 9
    assert job.queued()["RequestMemory"] == 2048
    for pid, line in processes("submitter").items():
        if line.startswith("sleep 600"):
            os.kill(pid, signal.SIGKILL)
