"""Held, removed and failed jobs, on a pool that runs nothing of the suite."""

import sys
from types import SimpleNamespace

import pytest

from harness import autosize
from harness.pool import container_image, run, wait_for
from harness.why import Answer, history_ids, hooks, machines, paste, queue_ids, said, submit_dag

POLICIES = """
use POLICY : HOLD_IF_MEMORY_EXCEEDED
use POLICY : HOLD_IF_DISK_EXCEEDED
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
SYSTEM_PERIODIC_HOLD_NAMES = quoted worded
SYSTEM_PERIODIC_HOLD_quoted = NumJobStarts > 50 || Tag =?= "quoted"
SYSTEM_PERIODIC_HOLD_worded = Tag =?= "worded" || NumJobStarts > 60
SYSTEM_PERIODIC_HOLD_worded_REASON = "Not on this access point"
"""
KEY_ERROR = f"#!{sys.executable} -IS\nimport sys\n{{}}['sample_' + sys.argv[1]]\n"
ON_W7 = '[ "$(pwd -P | cut -d/ -f3)" = w7 ] && { echo "no /cvmfs here" >&2; exit 2; }; true'
OWN_FILES = {"error": "err.$(Process)", "output": None}


@pytest.fixture(scope="module")
def world(pool):
    _, apptainer = container_image()
    pool.set_up(config=POLICIES + apptainer)
    with machines(w7={"NUM_CPUS": 4, "START": "TARGET.MayUseW7 =?= true"}):
        yield _fill(pool)
        pool.drain_queue()


def _fill(pool):
    def submit(script="true", **commands):
        return pool.submit(script, **{"request_memory": 128, **commands})

    crlf = submit(hold=True)  # condor_submit would refuse it, but a script can change after that
    (crlf.folder / "job.sh").write_bytes(b"#!/bin/bash\r\necho done\r\n")
    no_token = submit(hold=True, MY_OAuthServicesNeeded='"box"')
    run("condor_release", crlf.id, no_token.id)
    held = {
        "memory": autosize.hog(pool, 150, 128, "hog", MY_AutoSize=None),
        "disk": submit("head -c 30M /dev/zero >big; sleep 600", transfer_output_files='""'),
        "time": submit("sleep 600", allowed_execute_duration=1),
        "input": submit(transfer_input_files="in_$(Process).dat", count=3),
        "output": submit("echo 'no convergence' >&2; exit 1", transfer_output_files="result.dat"),
        "missing executable": submit(None, executable="/no/such/program"),
        "not executable": submit(None, executable="/etc/passwd"),
        "interpreter": submit("#!/no/such/python\n"),
        "crlf": crlf,
        "credentials": no_token,
        "own policy": submit("sleep 600", periodic_hold="NumJobStarts > 5 || JobStatus == 2"),
        "own words": submit(
            "exit 3", on_exit_hold="ExitBySignal || ExitCode == 3", on_exit_hold_reason='"it went wrong"'
        ),
        "site's policy": submit("sleep 600", MY_Tag='"quoted"'),
        "site's words": submit("sleep 600", MY_Tag='"worded"'),
        "submitted on hold": submit(hold=True),
        "person": submit(requirements="false"),
        "escape": submit(requirements="false"),
    }
    run("condor_hold", held["person"].id, user="submitter")
    run("condor_hold", "-reason", "\x1b]0;owned\x07", held["escape"].id, user="submitter")
    # HTCondor does not hold a job whose image cannot start, but tries it again and again.
    looping = submit(MY_ContainerImage='"/no/such/image"', MY_WantContainer=True, MY_WantSandboxImage=True)
    gone = {
        "removed": submit(requirements="false"),
        "removed by policy": submit("sleep 600", periodic_remove="NumJobStarts > 5 || JobStatus == 2"),
        "given up": submit(transfer_input_files="gone.dat", periodic_remove="JobStatus == 5"),
        "key error": submit(KEY_ERROR, arguments="$(Process)", count=9, batch_name="keys", **OWN_FILES),
        "signal": submit("kill -SEGV $$", batch_name="crash"),
        "colours": submit(r"printf '\033[31mred\033[0m \033]0;title\007\n' >&2; exit 1", batch_name="colours"),
        # Every other job is sent to w7, so that both machines get some however quick either is.
        "machine": submit(
            ON_W7,
            count=24,
            batch_name="spread",
            MY_MayUseW7=True,
            requirements='(Machine == "w7.test") == (ProcId % 2 == 0)',
            **OWN_FILES,
        ),
        "chance": submit(
            "exit $(($1 % 3 == 0))",
            arguments="$(Process)",
            count=6,
            batch_name="flaky",
            MY_MayUseW7=True,
            requirements='(Machine == "w7.test") == (ProcId < 4)',
        ),
    }
    run("condor_rm", gone["removed"].id, user="submitter")
    nodes = "".join(f"JOB {step}{number} {step}.sub\n" for step in ("good", "bad") for number in (1, 2))
    subs = {"good.sub": "executable = /bin/true\nqueue\n", "bad.sub": "executable = /bin/false\nqueue\n"}
    folder, _ = submit_dag(pool, {"work.dag": nodes, **subs})
    looping.wait_in_queue(lambda ad: (ad["NumShadowStarts"] or 0) >= 3 or ad["JobStatus"] == 5, "three starts")
    wait_for(lambda: queue_ids("JobStatus != 5 || PeriodicRemove") <= {looping.id}, "every job to be held or gone", 1)
    wait_for(lambda: {job.id for job in gone.values()} <= history_ids(), "the history", 0.5)
    return SimpleNamespace(
        jobs=held | gone | {"container": looping}, why=Answer(), text=hooks("why", "--all").stdout, dag_folder=folder
    )


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("memory", "memory", ["is held for using more memory", "limit was 128 MB", "request_memory = 256"]),
        ("disk", "disk", ["is held for using more disk", "request_disk = "]),
        ("time", "time", ["longer than allowed_execute_duration", "The limit is 1 s"]),
        ("input", "input", ["3 jobs are held because the input file /home/", "/in_*.dat does not", "for 0, 1 and 2"]),
        ("output", "output", ["did not write the output file result.dat"]),
        ("missing executable", "exec", ["cannot find the executable /no/such/program"]),
        ("not executable", "exec", ["no permission to execute /etc/passwd"]),
        ("interpreter", "exec", ["cannot start /no/such/python"]),
        ("crlf", "exec", ["has Windows (CRLF) line ends"]),
        ("credentials", "credentials", ["missing or expired credentials"]),
        ("own policy", "policy", ["the submit file's periodic_hold", "What fired: JobStatus == 2"]),
        ("own words", "policy", ["policy: it went wrong", "What fired: ExitCode == 3"]),
        ("site's policy", "policy", ["by the access point's", 'What fired: Tag =?= "quoted"']),
        ("site's words", "policy", ["Not on this access point", 'What fired: Tag =?= "worded"']),
        ("submitted on hold", "person", ["hold = true"]),
        ("person", "person", ["is held by the user submitter"]),
        ("removed", "person", ["was removed by the user submitter"]),
        ("removed by policy", "policy", ["removed by the submit file's periodic_remove", "What fired: JobStatus == 2"]),
        ("given up", "input", ["was removed after being held because the input file", "removal was by the submit"]),
        (
            "key error",
            "exit_code",
            ["9 jobs failed in keys with exit code 1", "of 9 jobs ends much like", "| KeyError"],
        ),
        ("signal", "signal", ["on signal 11 (SIGSEGV)"]),
        ("machine", "machine", ["12 of the 12 failures ran on w7.test, where nothing succeeded", "| no /cvmfs here"]),
        ("chance", "exit_code", ["2 jobs failed in flaky with exit code 1", "2 of its 6 finished"]),
    ],
)
def test_it_names_the_cause(world, name, cause, words):
    found = world.why[world.jobs[name]]
    assert (found["cause"], [each for each in words if each not in said(found)]) == (cause, []), said(found)


def test_an_image_that_cannot_start_is_named(world):
    text = said(world.why[world.jobs["container"]])
    assert "container" in text and "/no/such/image" in text


def test_a_dags_failures_are_traced_to_their_step(world):
    (cause,) = Answer("work.dag", cwd=world.dag_folder).causes
    assert "The step is bad (false) (2 of its 2 finished)" in said(cause)
    assert "In the other steps, with 2 finished jobs, none ended so" in said(cause)


def test_a_batch_can_be_named(world):
    assert [cause["count"] for cause in Answer("keys").causes] == [9]


def test_standard_error_that_the_caller_may_not_read_is_not_shown(world):
    world.jobs["colours"].folder.chmod(0o700)
    (cause,) = Answer("colours", user="daemon").causes
    assert "cannot be read (Permission denied)" in said(cause)
    assert "title" not in said(cause)


def test_no_control_sequence_reaches_the_terminal(world):
    assert "owned" in world.text and "title" in world.text
    assert all(line.isprintable() for line in world.text.split("\n"))


def test_a_name_that_means_nothing_is_said_so(world):
    done = hooks("why", "no-such-batch", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "no job, cluster, DAG, batch, user or file is named no-such-batch" in done.stderr


# These change the queue, and so come last.


@pytest.mark.parametrize("name", ["crlf", "memory", "submitted on hold"])
def test_the_pasted_commands_let_the_job_finish(world, name):
    paste(world.why[world.jobs[name]])
    assert world.jobs[name].finished()["ExitCode"] == 0


def test_a_command_for_several_jobs_reaches_those_and_no_others(world):
    job = world.jobs["input"]
    for process in range(3):
        (job.folder / f"in_{process}.dat").touch()
    before = queue_ids("JobStatus == 5")
    paste(world.why[job])
    assert before - queue_ids("JobStatus == 5") == set(world.why[job]["jobs"])


def test_it_says_what_autosize_has_done_and_will_do(pool, world):
    pool.drain_queue()
    pool.set_up("autosize", config=autosize.SMALL_NODE + "CONDOR_HOOKS_AUTOSIZE_MAX_MB = 256")
    job = autosize.hog(pool, 300, 128, "capped")
    job.wait_in_queue(lambda ad: ad["JobStatus"] == 5 and ad["AutoSizeFinalHold"], "the last hold")
    text = said(Answer(job.id)[job])
    assert "Autosize has changed the request" in text
    assert f"For {job.id}, autosize leaves it alone" in text
