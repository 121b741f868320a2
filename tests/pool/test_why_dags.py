"""Whole DAGs that go wrong, or only seem to, under real DAGMan. Each remedy is followed as it is printed."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import autosize
from harness.broken_dags import COMMON, DAGS, sub
from harness.pool import PATIENCE, run, together, wait_for, write_executable
from harness.why import Answer, hooks, queue_ids, said

# Its state, how many nodes are done, and for the one cause: its name, its nodes, how many they block, and its words.
RIGHT = {
    "pre": ("failed", 0, "script", ["a"], 2, ["PRE script bad.sh exited with status 3", "| no such sample"]),
    "post": ("failed", 0, "script", ["a"], 2, ["POST script bad.sh exited with status 3", "SCRIPT DEBUG bad.sh.out"]),
    "pre, still running": ("running", 0, "script", ["a"], 2, ["PRE script bad.sh exited with status 3"]),
    "no script": ("failed", 0, "script", ["a"], 2, ["nowhere.sh could not be started", "work.dag, line 2"]),
    "no submit file": ("failed", 0, "submit", ["a"], 2, ["nowhere.sub could not be", "No such file", "line 1"]),
    "wrong submit file": ("failed", 0, "submit", ["a"], 2, ["wrong.sub could not be", "RequestCpus = 2 +"]),
    "no executable": ("stuck", 0, "exec", ["a"], 2, ["cannot find the executable"]),
    "no parse": ("failed", 0, "dag_file", None, None, ["work.dag, line 2, 'JOBB' is no command"]),
    "no such node": ("failed", 0, "dag_file", None, None, ["work.dag, line 3, PARENT names 'z'"]),
    "cycle": ("failed", 1, "dag_file", None, None, ["cycle: b > c > b"]),
    "job": ("failed", 1, "exit_code", ["a"], 2, ["1 job failed", "exit code 3", "| no such sample"]),
    "held": ("stuck", 0, "input", ["a"], 2, ["in.dat does not exist"]),
    "sub-DAG": ("failed", 0, "exit_code", ["a > x"], 3, ["in/x.err", "| no such sample"]),
    "held in a sub-DAG": ("stuck", 0, "input", ["a > x"], 2, ["in.dat does not exist"]),
    "no parse in a sub-DAG": ("failed", 0, "dag_file", None, None, ["inner.dag, line 2, PARENT names 'z'"]),
    "splice": ("failed", 0, "exit_code", ["a+x"], 3, ["| no such sample"]),
    "blamed": ("failed", 0, "exit_code", ["a"], 2, ["exit code 3", "POST script then exited with status 1"]),
    "aborted": ("failed", 0, "exit_code", ["a"], 2, ["exit code 3"]),
    "removed": ("failed", 0, "person", None, None, ["work.dag was removed before it had finished"]),
    "node removed": ("failed", 0, "person", ["a"], 2, ["1 job was removed by the user submitter"]),
    "final": ("failed", 2, "exit_code", ["a"], 2, ["exit code 3"]),
    "inline": ("failed", 0, "exit_code", ["a"], 2, ["| no such sample"]),
    "one of three": ("failed", 0, "exit_code", ["a"], 2, ["1 job failed", "exit code 1"]),
}
SUCCEEDED = {"forgiven": 3, "skipped": 3, "retried": 3, "rescued": 4, "retried sub-DAG": 3}
MENDED = {
    "pre": {"bad.sh": COMMON["good.sh"]},
    "no submit file": {"nowhere.sub": COMMON["good.sub"]},
    "no parse": {"work.dag": "JOB a good.sub\n"},
    "no such node": {"work.dag": "JOB a good.sub\n"},
    "sub-DAG": {"in/bad.sh": COMMON["good.sh"]},
    "no parse in a sub-DAG": {"inner.dag": "JOB x good.sub\n"},
    "held in a sub-DAG": {"in.dat": ""},
}


def write(folder, files):
    for name, text in files.items():
        write_executable(folder / name, text)
    run("chown", "-R", "submitter", folder)
    return folder


def submit(folder, *words):
    done = run("condor_submit_dag", *words, "work.dag", user="submitter", cwd=folder, check=False)
    return done.stdout.partition("submitted to cluster ")[2].partition(".")[0]


def wait(folder, *more):
    return hooks("why", "--wait", "work.dag", *more, cwd=folder, check=False)


def without_htcondor(folder, *words):
    """A copy of the folder, where no tool of HTCondor's is on the PATH."""
    copy = Path(shutil.copytree(folder, f"/tmp/copy-{folder.name}", dirs_exist_ok=True))
    done = run("/usr/bin/condor-hooks", "why", "--json", *words, cwd=copy, env={"PATH": "/nowhere"})
    assert done.stderr == ""
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def world(pool):
    pool.set_up(config="DAGMAN_MAX_SUBMIT_ATTEMPTS = 1\nDAGMAN_STARTUP_CYCLE_DETECT = false")
    folders = {name: write(pool.new_folder(), {**COMMON, **files}) for name, files in DAGS.items()}
    clusters = {name: submit(folder) for name, folder in folders.items()}

    def settle(name):
        folder, cluster = folders[name], clusters[name]
        if name in ("removed", "node removed"):
            (node,) = wait_for(lambda: queue_ids(f"DAGManJobId == {cluster} && JobStatus == 2"), "its node to run", 1)
            wait_for(lambda: "ULOG_EXECUTE" in (folder / "work.dag.dagman.out").read_text(), "DAGMan to see that", 1)
            run("condor_rm", cluster if name == "removed" else node, user="submitter")
        if RIGHT.get(name, ("",))[0] in ("stuck", "running"):
            sign = "ULOG_JOB_HELD|Node slow .*\\{"
            return wait_for(lambda: not run("grep", "-rqE", sign, folder, check=False).returncode, "its trouble", 1)
        wait_for(lambda: not cluster or not queue_ids(f"ClusterId == {cluster}"), f"{name} to end", 1)
        if name == "rescued":
            again = submit(folder)
            wait_for(lambda: not queue_ids(f"ClusterId == {again}"), "the rescue run to end", 1)
        return True

    assert all(each.result() for each in together({name: lambda name=name: settle(name) for name in DAGS}).values())
    yield SimpleNamespace(folders=folders, clusters=clusters)
    pool.drain_queue()


def check(answer, name):
    state, done, cause, nodes, blocks, words = RIGHT[name]
    (workflow,) = answer["workflows"]
    (found,) = (each for each in answer["causes"] if each["state"] != "pending")
    assert (workflow["state"], workflow.get("done", done)) == (state, done), workflow
    assert (found["cause"], found.get("nodes"), found.get("blocks")) == (cause, nodes, blocks), said(found)
    assert [each for each in words if each not in said(found)] == [], said(found)


@pytest.mark.parametrize("name", RIGHT)
def test_the_verdict_and_its_one_cause(world, name):
    check(Answer("work.dag", cwd=world.folders[name]).whole, name)


@pytest.mark.parametrize("name", RIGHT)
def test_the_folder_alone_gives_the_same(world, name):
    check(without_htcondor(world.folders[name], "work.dag"), name)


@pytest.mark.parametrize("name", SUCCEEDED)
def test_what_only_seems_wrong_has_succeeded(world, name):
    folder = world.folders[name]
    for answer in (Answer(world.clusters[name]).whole, without_htcondor(folder, ".")):
        assert [(each["state"], each["done"]) for each in answer["workflows"]] == [("succeeded", SUCCEEDED[name])]
        assert (answer["causes"], answer["jobs"]["failed"], answer["jobs"]["idle"]) == ([], 0, 0)
    assert wait(folder).returncode == 0


@pytest.mark.parametrize("name", ["sub-DAG", "held in a sub-DAG", "rescued"])
def test_every_command_sees_the_same_workflow_by_each_of_its_names(world, name):
    cluster, options = world.clusters[name], {"cwd": world.folders[name], "stdin": subprocess.DEVNULL}
    seen = set()
    for word in ("work.dag", cluster, f"work.dag+{cluster}"):
        why, top = (json.loads(hooks(command, word, "--json", **options).stdout) for command in ("why", "top"))
        report = json.loads(hooks("report", word, "--format", "json", **options).stdout)
        assert [each["done"] for each in top["workflows"]] == [each["done"] for each in why["workflows"]]
        seen.add((why["workflows"][0]["sentence"], json.dumps(why["jobs"]), len(top["steps"]), report["jobs"]))
    ((*_, reported),) = seen
    assert reported == (5 if name == "rescued" else 1)


def test_a_users_own_why_has_the_verdicts_of_the_latest_dags(world):
    answer = Answer().whole
    assert len(answer["workflows"]) == 20
    assert {"succeeded", "failed", "stuck"} <= {each["state"] for each in answer["workflows"]}


def test_wait_returns_when_only_a_person_can_help(world):
    done = wait(world.folders["held"])
    assert (done.returncode, done.stdout.partition(":")[0]) == (3, "work.dag is stuck")


def test_root_reads_what_a_dag_names_with_its_owners_rights(world):
    secret = Path("/root/secret")
    secret.write_text("*** Node=a Type=PRE Status=1\nhunter2\n")
    secret.chmod(0o600)
    folder = Path(shutil.copytree(world.folders["pre"], "/home/submitter/sly"))
    (folder / "a.debug").unlink()
    (folder / "a.debug").symlink_to(secret)
    run("chown", "-Rh", "submitter", folder)
    text = hooks("why", folder / "work.dag", user=None).stdout
    assert "PRE script" in text and "hunter2" not in text


# These change the DAGs, and so come last.


def test_once_mended_the_printed_commands_finish_each_dag(world):
    def go_on(name):
        folder = world.folders[name]
        answer = Answer(folder / "work.dag", cwd="/").whole
        write(folder, MENDED[name])
        commands = [command for each in (*answer["causes"], *answer["workflows"]) for command in each["commands"]]
        run("bash", "-ec", "\n".join(commands), user="submitter", cwd="/")
        done = wait(folder)
        return done.returncode, done.stdout.partition(":")[0]

    results = together({name: lambda name=name: go_on(name) for name in MENDED})
    assert {name: each.result() for name, each in results.items()} == dict.fromkeys(
        MENDED, (0, "work.dag has succeeded")
    )


def test_the_printed_line_keeps_a_scripts_last_words(world):
    folder = world.folders["post"]
    answer = Answer("work.dag", cwd=folder).whole
    (cause,) = answer["causes"]
    assert cause["file"] == "in place of work.dag, line 2"
    lines = (folder / "work.dag").read_text().splitlines()
    write(folder, {"work.dag": "\n".join([lines[0], *cause["lines"], *lines[2:], ""])})
    run("bash", "-ec", answer["workflows"][0]["commands"][0], user="submitter", cwd=folder)
    assert "| no such sample" in wait(folder).stdout


def test_fix_and_wait_take_a_stuck_dag_to_its_end(world):
    done = wait(write(world.folders["held"], {"in.dat": ""}), "--fix", "--yes")
    assert (done.returncode, "Fixed 1 job" in done.stdout, "work.dag has succeeded" in done.stdout) == (0, True, True)


def on_a_terminal(folder, keys=b""):
    ours, theirs = pty.openpty()
    options = {"stdin": theirs, "stdout": theirs, "env": {"PATH": "/usr/bin", "TERM": "xterm"}}
    top = subprocess.Popen(["condor-hooks", "top", "work.dag"], user="submitter", cwd=folder, **options)
    os.close(theirs)
    screen = b""
    try:
        while True:
            screen += os.read(ours, 1 << 16)
            if b"work.dag is running" in screen:
                os.write(ours, keys)
    except OSError:  # it has ended
        os.close(ours)
    return top.wait(PATIENCE), screen.decode()


def test_top_ends_on_q(world):
    assert on_a_terminal(world.folders["pre, still running"], b"q")[0] == 0


def test_top_ends_with_the_workflow(pool, world):
    folder = write(pool.new_folder(), {**COMMON, "work.dag": "JOB a good.sub\nJOB b good.sub\nPARENT a CHILD b\n"})
    submit(folder)
    status, screen = on_a_terminal(folder)
    assert (status, "work.dag has succeeded: 2 of 2 nodes done" in screen) == (0, True)


def test_watch_stays_with_a_dag_and_the_report_has_its_true_peaks_and_one_request(pool, world):
    pool.drain_queue()
    pool.set_up("job-usage", config=autosize.SMALL_NODE)
    nodes = {"big1": 150, "little1": 20, "little2": 20, "little3": 20}
    dag = "".join(f'JOB {node} job.sub\nVARS {node} mb="{mb}"\n' for node, mb in nodes.items())
    files = {"hog": autosize.HOG, "job.sub": sub("hog", "arguments = $(mb) 3"), "work.dag": dag}
    folder = write(pool.new_folder(), files)
    hooks("autosize", "watch", "--", "condor_submit_dag", "work.dag", cwd=folder)
    assert Answer("work.dag", cwd=folder).whole["workflows"][0]["state"] == "succeeded"
    groups = json.loads(hooks("report", "work.dag", "--format", "json", cwd=folder).stdout)["groups"]
    assert sorted((group["jobs"], group["exact"]) for group in groups) == [(1, 1), (3, 3)]
    assert [line for group in groups for line in group["paste"] if "memory" in line] == ["request_memory = 256"]
