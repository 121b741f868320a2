"""Each remedy is run exactly as it is printed, for the queue and for the next run. And `--fix`, and a site's causes."""

import json
import re
import subprocess
from types import SimpleNamespace

import pytest

from harness import autosize
from harness.pool import Job, run, together, wait_for, write_executable
from harness.why import Answer, history_ids, hooks, machines, paste, queue_ids, said

CONFIG = """
use POLICY : HOLD_IF_MEMORY_EXCEEDED
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
# On 23 a slot can linger that long after a hold, and two of the jobs need the whole machine.
MachineMaxVacateTime = 2
KILLING_TIMEOUT = 5
has_numpy = true
numpy_version = "1.0"
Rack = "a"
STARTD_ATTRS = $(STARTD_ATTRS) has_numpy numpy_version Rack
SYSTEM_PERIODIC_HOLD = Grant =?= "none"
SYSTEM_PERIODIC_HOLD_SUBCODE = 7
CONDOR_HOOKS_CAUSE_NAMES = grant, licence, weekend broken
CONDOR_HOOKS_CAUSE_grant = HoldReasonCode =?= 26 && Grant == "none"
CONDOR_HOOKS_CAUSE_grant_REASON = "every job here must name its grant."
CONDOR_HOOKS_CAUSE_grant_FIX = Write +Grant in the submit file.
CONDOR_HOOKS_CAUSE_licence = ExitCode == 42 && ExitBySignal =?= false
CONDOR_HOOKS_CAUSE_licence_REASON = the licence server was down
CONDOR_HOOKS_CAUSE_licence_WHOSE = site
CONDOR_HOOKS_CAUSE_weekend = Queue =?= "weekend"
CONDOR_HOOKS_CAUSE_weekend_REASON = the weekend queue opens on Friday
CONDOR_HOOKS_CAUSE_weekend_WHOSE = nobody
CONDOR_HOOKS_CAUSE_broken = ExitCode ==
CONDOR_HOOKS_CAUSE_broken_REASON = never said
CONDOR_HOOKS_CAUSE_unlisted = true
"""
W7 = {"NUM_CPUS": 4, "START": "TARGET.MayUseW7 =?= true", "+Rack": '"b"', "STARTER": "/opt/w7-starter"}
PROJECT = "/home/submitter/project"
# On w7 that folder is empty, as if its file system were not mounted.
W7_STARTER = f"""#!/bin/bash
[[ $1 != -classad ]] || exec /usr/sbin/condor_starter "$@"
exec unshare -m bash -c 'mount -t tmpfs none {PROJECT} && exec /usr/sbin/condor_starter "$@"' - "$@"
"""
ON_W7 = '[ "$(pwd -P | cut -d/ -f3)" != w7 ]'
WITH_A_LINE = ("memory", "time", "misspelt input", "no output", "misspelt program", "typo", "clause", "version")
WITH_A_LINE += ("conflict", "too large", "too wide")
FOR_THE_QUEUE = (*WITH_A_LINE, "no folder", "not executable", "own policy")


@pytest.fixture(scope="module")
def world(pool):
    pool.set_up(config=CONFIG)
    run("mkdir", "-p", f"{PROJECT}/results", user="submitter")
    run("touch", f"{PROJECT}/in.dat", user="submitter")
    write_executable(W7["STARTER"], W7_STARTER)
    with machines(w7=W7):
        yield _fill(pool)
        pool.drain_queue()


def _fill(pool):
    def submit(script="true", **commands):
        return pool.submit(script, **{"request_memory": 128, **commands})

    write_executable("/home/submitter/bin/analyse", "#!/bin/sh\n", owner="submitter")
    write_executable("/home/submitter/bin/plain", "#!/bin/sh\n", owner="submitter")
    run("chmod", "644", "/home/submitter/bin/plain")
    on_w7 = {"should_transfer_files": "NO", "MY_MayUseW7": True}
    on_w7["requirements"] = 'Machine == "w7.test" && TARGET.FileSystemDomain =!= ""'
    jobs = {
        "memory": autosize.hog(pool, 150, 128, "hog", MY_AutoSize=None),
        "time": submit("sleep 20", allowed_execute_duration=14),
        "misspelt input": submit(transfer_input_files="sampel.dat, job.sh", files={"sample.dat": ""}),
        "no output": submit("touch a", transfer_output_files="a, b"),
        "no folder": submit(should_transfer_files="NO", error="results/err"),
        "unmounted input": submit(input=f"{PROJECT}/in.dat", **on_w7),
        "unmounted output": submit(output=f"{PROJECT}/results/out", **on_w7),
        "misspelt program": submit(None, executable="/home/submitter/bin/analyze"),
        "not executable": submit(None, executable="/home/submitter/bin/plain"),
        "own policy": submit(periodic_hold="JobStatus == 1", requirements="NumHolds > 0"),
        "typo": submit(requirements="has_nunpy && Cpus > 0"),
        "clause": submit(requirements='has_numpy && Rack=="z"'),
        "version": submit(requirements='versionGE(numpy_version, "9")'),
        "conflict": submit(requirements='Machine == "pool.test" && Rack == "b"'),
        "too large": submit(request_memory=64000, MY_MayUseW7=True),
        "too wide": submit(request_cpus=64),
        "late input": submit(transfer_input_files="late.dat"),
        "no input": submit(transfer_input_files="never.dat"),
        "by hand": submit(transfer_input_files="job.sh", requirements="NumHolds > 0"),
        "overtaken": submit(transfer_input_files="late.dat"),
        "self-releasing": submit(transfer_input_files="never.dat", periodic_release="time() - QDate > 7200"),
        "grant": submit(MY_Grant='"none"', requirements="false"),
        "licence": submit("exit 42"),
        "weekend": submit(MY_Queue='"weekend"', requirements="false"),
        "machine": submit(ON_W7, count=24, MY_MayUseW7=True, requirements='Machine == "pool.test" || ProcId % 2 == 0',
                          rank='Machine == "w7.test"', batch_name="spread", hold=True),
    }  # fmt: skip
    run("condor_hold", jobs["by hand"].id, user="submitter")
    cluster = jobs["machine"].id.partition(".")[0]
    run("condor_qedit", cluster, "Requirements", '(Machine == "w7.test") == (ProcId % 2 == 0)')
    run("condor_release", cluster)
    idle = {jobs[name].id for name in ("typo", "clause", "version", "conflict", "too large", "too wide", "weekend")}
    wait_for(lambda: queue_ids("JobStatus != 5") == idle, "every job to be held, gone or idle for good", 1)
    wait_for(lambda: len(history_ids(f"ClusterId == {cluster}")) == 24, "the history", 0.5)
    return SimpleNamespace(jobs=jobs, why=Answer())


def cause_of(world, name):
    return world.why[world.jobs[name]]


def next_run(pool, job, cause, count=1):
    """A copy of its submit file, with the printed lines in the printed place."""
    folder = job.folder
    lines = (folder / "job.sub").read_text().splitlines()
    place = re.fullmatch(rf"in {folder}/job.sub, (?:in place of line (\d+)|above its queue line)", cause["file"])
    lines[slice(int(place[1]) - 1, int(place[1])) if place[1] else slice(-1, -1)] = cause["lines"]
    write_executable(folder / "next.sub", "\n".join([*lines[:-1], "hold = false", f"queue {count}\n"]))
    first = run("condor_submit", "-terse", "next.sub", user="submitter", cwd=folder).stdout.split()[0]
    return [Job(pool, f"{first.partition('.')[0]}.{number}", folder).finished()["ExitCode"] for number in range(count)]


@pytest.mark.parametrize(
    ("name", "whose", "release_alone"),
    [("memory", "user", False), ("by hand", "user", True), ("machine", "machine", None), ("licence", "site", None)],
)
def test_it_says_whose_it_is_and_whether_a_release_will_do(world, name, whose, release_alone):
    assert (cause_of(world, name)["whose"], cause_of(world, name).get("release_alone")) == (whose, release_alone)


@pytest.mark.parametrize("name", ["unmounted input", "unmounted output"])
def test_a_file_that_only_the_access_point_sees_is_not_taken_for_mended(world, name):
    cause = cause_of(world, name)
    assert (cause.get("release_alone"), cause["automatic"]) == (None, False), said(cause)
    assert "w7.test" in said(cause) and "should_transfer_files = YES" in said(cause)


def test_a_sites_cause_is_told_in_its_words_by_why_top_and_the_report(world):
    assert [cause_of(world, name)["sentence"] for name in ("grant", "licence", "weekend")] == [
        "1 job is held: every job here must name its grant.",
        "1 job failed: the licence server was down.",
        "1 job is idle: the weekend queue opens on Friday.",
    ]
    assert cause_of(world, "grant")["fix"] == "Write +Grant in the submit file."
    assert "must name its grant" in hooks("top", world.jobs["grant"].id).stdout
    report = hooks("report", "submitter", "--format", "json", stdin=subprocess.DEVNULL).stdout
    assert "must name its grant. Write +Grant" in report and "licence server was down" in report


def test_doctor_names_the_causes_that_cannot_be_used(world):
    text = run("condor-hooks", "doctor", check=False).stdout
    assert re.findall(r"The cause (\w+) is not used", text) == ["broken", "UNLISTED"]


def test_wait_gives_up_on_a_hold_unless_a_policy_will_end_it(world):
    assert hooks("why", "--wait", world.jobs["no input"].id, check=False).returncode == 3
    job = world.jobs["self-releasing"]
    assert f"its periodic_release will release {job.id}" in said(world.why[job])
    with subprocess.Popen(["condor-hooks", "why", "--wait", job.id], user="submitter", stdout=subprocess.PIPE) as why:
        assert hooks("why", "--wait", world.jobs["clause"].id, check=False).returncode == 3
        assert why.poll() is None
        (job.folder / "never.dat").touch()
        run("condor_qedit", job.id, "PeriodicRelease", "true")
        assert (why.communicate()[0].startswith(b"1 job: 1 succeeded"), why.returncode) == (True, 0)


def test_the_line_for_the_next_run_works_in_the_place_that_is_named(pool, world):
    runs = {name: lambda name=name: next_run(pool, world.jobs[name], cause_of(world, name)) for name in WITH_A_LINE}
    assert {name: each.result() for name, each in together(runs).items()} == dict.fromkeys(WITH_A_LINE, [0])  # noqa: RUF024


def test_a_bad_machine_is_avoided_and_its_admin_told(pool, world):
    cause = cause_of(world, "machine")
    assert cause["for_the_admin"][0].startswith("On w7.test, 12 jobs of mine failed")
    assert next_run(pool, world.jobs["machine"], cause, 6) == [0] * 6


def test_fix_changes_nothing_without_a_yes(world):
    job = world.jobs["memory"]
    assert "Nothing was changed" in hooks("why", "--fix", job.id, input="n\n").stdout
    assert "add --yes" in hooks("why", "--fix", job.id, input="", check=False).stderr
    assert "Other users' jobs are left alone" in hooks("why", "--fix", "--yes", job.id, user=None).stdout
    assert (job.queued()["JobStatus"], job.queued()["RequestMemory"]) == (5, 128)


def test_the_commands_for_the_queue_let_each_job_succeed(world):
    for name in FOR_THE_QUEUE:
        assert cause_of(world, name)["commands"], said(cause_of(world, name))
        paste(cause_of(world, name))
    assert {name: world.jobs[name].finished()["ExitCode"] for name in FOR_THE_QUEUE} == dict.fromkeys(FOR_THE_QUEUE, 0)


def test_fix_applies_what_needs_no_person_and_never_ends_a_persons_hold(pool, world):
    jobs = world.jobs
    hog, typo = autosize.hog(pool, 150, 128, "other", MY_AutoSize=None), pool.submit("true", requirements="has_nunpy")
    hog.wait_in_queue(lambda ad: ad["JobStatus"] == 5, "the hold")
    for name in ("late input", "overtaken"):
        (jobs[name].folder / "late.dat").touch()
    files = {path: path.read_bytes() for job in (hog, typo) for path in job.folder.glob("job.*")}
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "user": "submitter"}
    with subprocess.Popen(["condor-hooks", "why", "--fix"], **options) as why:
        shown = ""
        while not shown.endswith("[y/N] "):
            shown += why.stdout.read(1) or pytest.fail(shown)
        # A person holds this one while the question stands.
        run("condor_qedit", jobs["overtaken"].id, "HoldReasonCode", "1")
        assert "Fixed 3 jobs" in why.communicate("y\n")[0]
    assert [job.finished()["ExitCode"] for job in (hog, typo, jobs["late input"])] == [0, 0, 0]
    left = ("by hand", "overtaken", "no input", "grant", "unmounted input", "unmounted output")
    assert {jobs[name].id for name in left} == queue_ids("JobStatus == 5")
    assert files == {path: path.read_bytes() for path in files}
    assert [cause for cause in json.loads(hooks("why", "--json").stdout)["causes"] if cause["automatic"]] == []
