"""The Monte Carlo example, with real JVMs."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness.pool import PATIENCE, PROJECT, Job, run, together, wait_for

EXAMPLE = PROJECT / "docs/examples/monte-carlo"
SETTINGS = "MAXJOBRETIREMENTTIME = ifThenElse(TARGET.Retires =?= true, 3600, 0)\nSTARTER_UPDATE_INTERVAL = 2"


@pytest.fixture(scope="module")
def folder(pool):
    pool.set_up(route="wrapper", config=SETTINGS)
    folder = pool.new_folder()
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    shutil.chown(folder, "submitter")
    run("sh", "-c", "javac -d classes *.java && jar cf monte-carlo.jar -C classes .", user="submitter", cwd=folder)
    return folder


class Group:
    def __init__(self, pool, folder, key):
        self.pool, self.folder, self.key = pool, folder, key

    def command(self, *words, **options):
        return run(
            "condor-hooks", "group", words[0], self.key, *words[1:], user="submitter", cwd=self.folder, **options
        )

    def start_manager(self):
        settings = (f"key={self.key}", f"stop_file={self.folder}/{self.key}.stop", "stream_output=true")
        done = run("condor_submit", "-terse", *settings, "manager.sub", user="submitter", cwd=self.folder)
        self.manager = Job(self.pool, done.stdout.split()[0], self.folder)

    def add_helpers(self, count, more=""):
        # Once each, so that a helper's output is of one run.
        text = (
            (EXAMPLE / "helper.sub")
            .read_text()
            .replace("queue", f"pause_ms = 100\nrequirements = NumJobStarts == 0\n{more}\nqueue")
        )
        (self.folder / f"{self.key}.sub").write_text(text)
        cluster = self.command("add", "-n", count, f"{self.key}.sub").stdout.split(".")[0]
        return [Job(self.pool, f"{cluster}.{process}", self.folder) for process in range(count)]

    @property
    def output(self):
        return self.manager.read(f"{self.key}.out")

    def events(self, helper):
        events = [json.loads(line) for line in re.findall(r"^\{.*\}$", self.output, re.MULTILINE)]
        return [event for event in events if event["member"].startswith(f"{helper.id}-")]

    def wait_for_event(self, helper, name, times=1):
        def look():
            found = [event for event in self.events(helper) if event["event"] == name]
            return len(found) >= times and found[-1]

        return wait_for(look, f"{name} of {helper.id} in {self.folder}/{self.key}.out")

    def wait_until_connected(self, *helpers, times=1):
        for helper in helpers:
            wait_for(
                lambda helper=helper: self.output.count(f"connected {helper.id}-") >= times, f"{helper.id} to connect"
            )

    def drawn_by(self, helper):
        return int(
            wait_for(
                lambda: re.search(r"drew (\d+)", helper.read(f"helper.{helper.id}.out")), f"the end of {helper.id}"
            )[1]
        )

    def finish(self):
        (self.folder / f"{self.key}.stop").touch()
        assert self.manager.finished()["ExitCode"] == 0, self.manager.read(f"{self.key}.err")
        assert float(re.search(r"^pi (.*)", self.output, re.MULTILINE)[1]) == pytest.approx(3.1416, abs=0.02)
        assert self.command("lookup", check=False).returncode == 1
        return int(re.search(r"^samples (\d+)", self.output, re.MULTILINE)[1])


def vacated_helper_is_saved(group):
    helpers = group.add_helpers(2)  # before their manager
    wait_for(lambda: "Job executing" in helpers[0].read(f"helper.{helpers[0].id}.log"), "a helper to start")
    group.start_manager()
    group.wait_until_connected(*helpers)
    status = json.loads(group.command("status", "--json").stdout)
    assert sorted(member["member"].split("-")[0] for member in status["members"]) == [helper.id for helper in helpers]
    assert group.command("lookup").stdout.strip() == status["address"]

    file = group.folder / f".condor-group-{group.key}"
    assert (file.stat().st_mode & 0o777, file.owner()) == (0o600, "submitter")
    token = json.loads(file.read_text())["token"]
    assert (
        token
        not in run(
            "sh", "-c", f"condor_q -allusers -long; ps axeww; cat /var/log/condor/*Log* {group.folder}/*.[eol]*"
        ).stdout
    )
    assert "already has a manager" in group.command("serve", "--address", "pool.test:1", check=False, input="").stderr

    helpers[0].do("condor_vacate_job")
    assert 20 < group.wait_for_event(helpers[0], "preempting")["seconds_left"] <= 25
    assert group.wait_for_event(helpers[0], "left")["how"] == "preempted"
    assert group.finish() == sum(map(group.drawn_by, helpers))
    assert (helpers[1].finished()["ExitCode"], file.exists()) == (0, False)


def hard_kill_and_suspension_are_noticed(group):
    group.start_manager()
    killed, suspended = group.add_helpers(2)
    group.wait_until_connected(killed, suspended)
    killed.do("condor_vacate_job", "-fast")
    suspended.do("condor_suspend")
    assert group.wait_for_event(suspended, "lost")["why"] == "no heartbeat"
    suspended.do("condor_continue")
    assert group.wait_for_event(suspended, "joined", times=2)["rejoined"] is True
    group.wait_until_connected(suspended, times=2)
    _, last = group.events(killed)  # HTCondor may kill the JVM an instant before `group join`
    assert (last["event"], last.get("signal")) in (("lost", None), ("left", 9))
    assert group.finish() >= group.drawn_by(suspended)


def evicted_manager_is_found_again(group):
    group.start_manager()
    leaving, staying = group.add_helpers(2)
    group.wait_until_connected(leaving, staying)
    leaving.do("condor_rm")
    group.wait_for_event(leaving, "left")
    first_address = group.command("lookup").stdout
    group.manager.do("condor_vacate_job")
    wait_for(lambda: any(event.get("rejoined") for event in group.events(staying)), "the helper to rejoin")
    wait_for(
        lambda: group.output.rpartition("listening")[2].count(f"connected {staying.id}-"),
        "its JVM to connect again",
    )
    assert group.command("lookup").stdout != first_address
    assert group.finish() == group.drawn_by(leaving) + group.drawn_by(staying)


STORIES = (vacated_helper_is_saved, hard_kill_and_suspension_are_noticed, evicted_manager_is_found_again)


@pytest.fixture(scope="module")
def stories(pool, folder):
    """All at once and in one folder, each under its own key."""
    results = together({story: lambda story=story: story(Group(pool, folder, story.__name__)) for story in STORIES})
    pool.drain_queue()
    return results


@pytest.mark.parametrize("story", STORIES)
def test_story(stories, story):
    stories[story].result()


def test_graceful_drain_warns_of_retirement(pool, folder):
    import subprocess

    group = Group(pool, folder, "by-hand")
    group.manager = Job(pool, None, folder)
    with (folder / "by-hand.out").open("w") as output:
        command = ["java", "-cp", "monte-carlo.jar", "Manager", "by-hand", str(10**12), "by-hand.stop"]
        manager = subprocess.Popen(command, stdout=output, cwd=folder, user="submitter", env={"PATH": "/usr/bin"})
    try:
        (helper,) = group.add_helpers(1, "MY.Retires = true\nmax_job_retirement_time = 50")
        group.wait_until_connected(helper)
        run("condor_drain", "-graceful", "-resume-on-completion", "pool.test")
        assert 0 < group.wait_for_event(helper, "retiring")["seconds_left"] <= 50
        group.wait_for_event(helper, "left")
        assert [event["event"] for event in group.events(helper)] == ["joined", "retiring", "preempting", "left"]
        (folder / "by-hand.stop").touch()
        assert manager.wait(PATIENCE) == 0
        assert f"samples {group.drawn_by(helper)}\n" in group.output
        # A job that is removed in mid-preemption stays in the queue (docs/htcondor-versions.md).
        helper.wait_in_queue(lambda ad: ad["JobStatus"] == 1, "the end of the eviction")
    finally:
        manager.kill()
        pool.drain_queue()


def test_without_want_io_proxy_the_error_gives_the_line(pool, folder):
    job = pool.submit(executable="/usr/bin/condor-hooks", arguments="group join some-key -- /bin/true")
    assert (job.finished()["ExitCode"], job.read("err").splitlines()[-1]) == (2, "want_io_proxy = true")


def test_add_keeps_a_transferred_program_and_its_arguments(pool, folder):
    import subprocess

    here = pool.new_folder()
    Path(here, "my helper").write_text('#!/bin/sh\nprintf "[%s]" "$CONDOR_GROUP_MANAGER" "$@"')
    Path(here, "my helper").chmod(0o755)
    Path(here, "h.sub").write_bytes(
        b'\xef\xbb\xbfExecutable=my helper\r\narguments = it\'s \\\r\n \\"$(Process)\\"\r\noutput = out\r\nQueue 5\r\n'
    )
    serve = ["condor-hooks", "group", "serve", "k", "--address", "pool.test:4242"]
    with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=here, user="submitter"):
        job = Job(
            pool, run("condor-hooks", "group", "add", "k", "h.sub", user="submitter", cwd=here).stdout.split()[0], here
        )
        assert (job.finished()["ExitCode"], job.read("out")) == (0, '[pool.test:4242][it\'s]["0"]')
