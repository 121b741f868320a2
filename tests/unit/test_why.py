"""`why` and `top` on histories and made jobs: failures, holds, progress, and text that stays text."""

import json
import os
import random
import subprocess
import time
from pathlib import Path

import pytest

from condor_hooks.classads import format_ad, parse_ad
from condor_hooks.diagnosis import failed, running
from condor_hooks.diagnosis.failed.machine import Draw, chance_of
from condor_hooks.diagnosis.job import ATTRIBUTES, job_of
from condor_hooks.diagnosis.pending.dag import unsubmitted_of
from condor_hooks.diagnosis.running.figures import figures_from
from condor_hooks.diagnosis.running.slow import usual_times
from condor_hooks.record.timeline import Timeline
from condor_hooks.text import shell_line
from condor_hooks.top.steps import steps_of

DATA = Path(__file__).parents[1] / "data"
NOW = int(time.time())


@pytest.fixture(autouse=True)
def _the_time_of_this_test(monkeypatch):
    """Jobs' times are compared with files' and with the clock, and a test may run minutes after the import."""
    monkeypatch.setitem(globals(), "NOW", int(time.time()))


def ad(process, **more):
    base = {"ClusterId": 7, "ProcId": process, "Owner": "alice", "Cmd": "/bin/work", "JobStatus": 4, "ExitCode": 0}
    base |= {"JobCurrentStartDate": NOW - 100, "CompletionDate": NOW, "RequestMemory": 1000, "NumJobStarts": 1}
    return {name: value for name, value in (base | more).items() if value is not None}


def job(process, **more):
    return job_of(dict.fromkeys(ATTRIBUTES.names) | ad(process, **more), is_in_queue=True)


def running_job(process, seconds, **more):
    return job(process, JobStatus=2, CompletionDate=None, ExitCode=None, JobCurrentStartDate=NOW - seconds, **more)


def said(jobs):
    return "\n".join(line for each in failed.findings(jobs) for line in (each.sentence, *each.evidence, *each.lines))


def blamed(jobs):
    return [finding for finding in failed.findings(jobs) if finding.cause == "machine"]


@pytest.fixture
def why(cli, tmp_path):
    def ask(ads, *options, command="why"):
        (tmp_path / "jobs.ads").write_bytes(b"".join(format_ad(each) + b"\n" for each in ads))
        return cli(command, "jobs.ads", *options).stdout

    return ask


# Machines


def test_a_machine_on_which_nothing_succeeds_is_blamed():
    jobs = [job(n, LastRemoteHost=f"slot1@w{n % 8}", ExitCode=int(n % 8 == 7 or n == 0)) for n in range(296)]
    assert [each.sentence for each in failed.findings(jobs)] == [
        "37 jobs failed in work: 37 of the 38 failures ran on w7, where nothing succeeded.",
        "1 job failed in work with exit code 1.",
    ]


def test_failures_that_fall_at_random_blame_no_machine():
    chance = random.Random(1)
    for _ in range(150):
        rate, machines = chance.choice([0.05, 0.3, 0.7]), chance.choice([2, 5, 30])
        hosts = [f"w{int(machines * chance.random() ** 2)}" for _ in range(chance.choice([6, 20, 100]))]
        assert not blamed([job(n, LastRemoteHost=w, ExitCode=int(chance.random() < rate)) for n, w in enumerate(hosts)])


def test_a_step_that_runs_on_one_machine_only_does_not_blame_it():
    def node(n, step, host, code):
        return job(0, ClusterId=n, DAGManJobId=1, DAGNodeName=f"{step}{n}", LastRemoteHost=host, ExitCode=code)

    assert not blamed(
        [node(n, "train", "gpu", 1) for n in range(30)] + [node(n, "sort", "w", 0) for n in range(30, 90)]
    )


def test_failures_that_are_neighbours_are_flagged_as_such():
    assert "neighbours" in said([job(n, LastRemoteHost=f"w{n // 20}", ExitCode=int(n < 20)) for n in range(60)])


def test_the_chance_is_fishers():
    # All 4 failures of 8 jobs on a machine that ran 4: 1 way in 70. The same for two kinds: its square.
    assert chance_of(4, [Draw(8, 4, 4)]) == pytest.approx(1 / 70)
    assert chance_of(8, [Draw(8, 4, 4)] * 2) == pytest.approx(1 / 4900)


# Endings and standard error


def test_an_oom_kill_is_named_with_a_larger_request():
    text = said([job(0, ExitCode=137, ChirpOomKills=1, MemoryProvisioned=1024)])
    assert "the kernel killed a process for its memory" in text and "request_memory = 2048" in text


def test_a_kill_that_nobody_saw_is_not_called_an_oom_kill():
    (finding,) = failed.findings([job(0, ExitCode=None, ExitBySignal=True, ExitSignal=9)])
    assert (finding.cause, finding.lines) == ("signal", ())


def test_like_messages_fold_and_others_do_not(tmp_path):
    for n, text in enumerate(["KeyError: 'a1'", "KeyError: 'b'", "OSError: full"]):
        (tmp_path / f"err{n}").write_text(f"early\n{text}\n")
    text = said([job(n, ExitCode=1, Iwd=str(tmp_path), Err=f"err{n}") for n in range(3)])
    assert "of 2 jobs ends much like this" in text and "| OSError: full" in text and "'b'" not in text


def test_a_file_that_a_later_job_wrote_is_not_shown(tmp_path):
    (tmp_path / "err").write_text("from the good job\n")
    shared = {"Iwd": str(tmp_path), "Err": "err"}
    assert "good job" not in said([job(0, ExitCode=1, CompletionDate=NOW - 5, **shared), job(1, **shared)])


def test_a_file_that_is_newer_than_the_job_is_not_shown(tmp_path):
    (tmp_path / "err").write_text("from another day\n")
    assert "written again" in said([job(0, ExitCode=1, CompletionDate=NOW - 9999, Iwd=str(tmp_path), Err="err")])


def test_a_pipe_as_standard_error_does_not_hang(tmp_path):
    os.mkfifo(tmp_path / "err")
    assert "Not a regular file" in said([job(0, ExitCode=1, Iwd=str(tmp_path), Err="err")])


def test_crlf_behind_env_is_found(tmp_path):
    (tmp_path / "a.py").write_bytes(b"#!/usr/bin/env python3\r\n")
    assert "CRLF" in said([job(0, ExitCode=127, Cmd=str(tmp_path / "a.py"))])


# The commands


@pytest.mark.parametrize("word", ["a b", "$(touch x)", "it's", "a\nb\x1b[2J'\\!7", "\u202e", ""])
def test_a_pasted_word_reaches_the_command_as_it_was(word, tmp_path):
    line = shell_line(["printf", "%s", word])
    assert line.isprintable()
    assert subprocess.run(["bash", "-c", line], capture_output=True, cwd=tmp_path).stdout == word.encode()


@pytest.mark.parametrize("command", ["why", "top"])
def test_no_control_sequence_is_printed(why, command):
    evil = "[red]\x1b[2J\x9b\x07"
    ads = [
        ad(0, ExitCode=1, JobBatchName=evil, LastRemoteHost=evil),
        ad(1, JobStatus=5, HoldReasonCode=3, HoldReason=evil),
    ]
    text = why(ads, command=command)
    assert "[red]" in text and all(line.isprintable() for line in text.split("\n"))


def test_jobs_from_a_file_get_no_command(why):
    held = ad(0, JobStatus=5, HoldReasonCode=34, HoldReasonSubCode=102, MemoryProvisioned=1024)
    (cause,) = json.loads(why([held], "--json"))["causes"]
    assert (cause["lines"], cause["commands"]) == (["request_memory = 2048"], [])


def test_an_idle_job_in_a_file_has_no_known_cause(why):
    (cause,) = json.loads(why([ad(0, JobStatus=1, CompletionDate=None)], "--json"))["causes"]
    assert cause["cause"] == "unknown"


def test_good_jobs_leave_nothing_to_say(why):
    assert why([ad(0), ad(1)]) == "2 jobs: 2 succeeded. Nothing is wrong that shows from here.\n"


def test_since_leaves_out_older_jobs(why):
    ads = [ad(0, ExitCode=1, CompletionDate=NOW - 7200), ad(1)]
    assert json.loads(why(ads, "--json", "--since", "1h"))["jobs"]["failed"] == 0


def test_a_hold_is_told_from_a_log(cli):
    assert "1 job is held for going over the memory limit" in cli("why", DATA / "cases/memory-hold.log").stdout


def test_without_htcondor_it_asks_for_a_file(cli):
    assert "Name a history file" in cli("why", "123.4", status=2).stderr


# Running jobs


def causes_of(each, slot=None):
    figures = figures_from(each, parse_ad(format_ad(slot)) if slot else None)
    return {concern.cause: concern.detail for concern in running.concerns([figures], {}, NOW)}


def metered(seconds, memory_mb, cores, **more):
    timeline = Timeline(1, [mb * 1024 for mb in memory_mb], cores).encode()
    figures = {"ChirpUsageRunStart": NOW - seconds, "ChirpPeakRssKb": max(memory_mb) * 1024, "ChirpUsageIsFinal": 0}
    return running_job(0, seconds, ChirpTimeline=timeline, **figures, **more)


def test_a_job_near_its_limit_is_said_to_grow_only_if_it_does():
    growing, level = ([*range(810, 890, 10)], [880] * 8)
    details = [causes_of(metered(10, memory, [1] * 8))["near_memory_limit"] for memory in (growing, level)]
    assert details == [
        "has reached 88% of its 1000 MB of memory, and was still growing (at most 2 s ago)",
        "has reached 88% of its 1000 MB of memory (at most 2 s ago)",
    ]


def test_an_earlier_runs_memory_is_not_this_runs():
    assert causes_of(running_job(0, 50, ResidentSetSize=990_000, StatsLastUpdateTimeStarter=NOW - 500)) == {}


def test_an_old_timeline_alone_does_not_show_a_hang():
    assert causes_of(metered(70, [5] * 5, [1, 1, 1, 0, 0])) == {}


def test_an_old_timeline_and_a_quiet_slot_do():
    slot = {"CPUsUsage": 0.0, "ResidentSetSize": 5000, "LastHeardFrom": NOW - 2}
    assert "for 65 s (as of 2 s ago)" in causes_of(metered(70, [5] * 5, [1, 1, 1, 0, 0]), slot)["no_cpu"]


def test_htcondors_own_total_shows_a_hang_without_the_meter():
    hung, busy = (running_job(0, 4000, RemoteUserCpu=cpu, StatsLastUpdateTimeStarter=NOW - 100) for cpu in (3, 900))
    assert (list(causes_of(hung)), causes_of(busy)) == (["no_cpu"], {})


def test_a_job_whose_slot_is_busy_again_is_not_listed():
    slot = {"CPUsUsage": 0.9, "ResidentSetSize": 5000, "LastHeardFrom": NOW}
    assert causes_of(running_job(0, 4000, RemoteUserCpu=3, StatsLastUpdateTimeStarter=NOW - 800), slot) == {}


def test_a_job_near_its_time_limit():
    assert list(causes_of(running_job(0, 3500, AllowedExecuteDuration=3600))) == ["near_time_limit"]


# Progress


def steps(jobs):
    figures = [figures_from(each, None) for each in jobs if each.ad["JobStatus"] == 2 and not each.is_dagman]
    return steps_of(jobs, [], figures, usual_times(jobs))


def test_the_time_left_is_the_work_left_at_todays_width():
    waiting = [job(n, JobStatus=1, CompletionDate=None, JobCurrentStartDate=None) for n in range(10, 18)]
    (step,) = steps([job(0), job(1), running_job(2, 50), running_job(3, 50), *waiting])
    assert step.seconds_left(NOW) == (2 * 50 + 8 * 100) / 2


def test_no_time_left_is_given_before_a_job_has_finished():
    assert steps([running_job(0, 50)])[0].seconds_left(NOW) is None


def test_a_nodes_retry_takes_the_place_of_its_failure():
    (step,) = steps([job(0, ClusterId=8 + n, DAGManJobId=1, DAGNodeName="a1", ExitCode=1 - n) for n in (0, 1)])
    assert (step.total, step.states[job(0).state]) == (1, 1)


def dagman(folder, **counts):
    of_dagman = {"Cmd": "/usr/bin/condor_dagman", "JobUniverse": 7, "Arguments": "-f -Dag 'my work.dag' -Lockfile x"}
    return running_job(0, 9, ClusterId=1, Iwd=str(folder), **of_dagman, **counts)


def test_dagmans_own_failure_is_told_only_if_no_node_explains_it():
    of_dagman = {"Cmd": "/usr/bin/condor_dagman", "JobUniverse": 7, "Iwd": "/w", "Err": "a.dag.lib.err"}
    manager, node = job(0, ClusterId=1, ExitCode=1, **of_dagman), job(0, ExitCode=1, DAGManJobId=1, DAGNodeName="a")
    assert [each.cause for each in failed.findings([manager, node])] == ["exit_code"]
    assert ["/w/a.dag.dagman.out" in each.fix for each in failed.findings([manager])] == [True]


def test_dagmans_count_wins_where_the_history_has_lost_nodes(tmp_path):
    (tmp_path / "my work.dag").write_text("".join(f"JOB a{n} a.sub\n" for n in range(5)))
    (tmp_path / "my work.dag.dagman.log").write_text("000 (001.000.000) 2026-01-01 00:00:00 Job submitted\n...\n")
    counts = [next(unsubmitted_of([dagman(tmp_path, DAG_NodesTotal=5, DAG_NodesUnready=left)])) for left in (2, 5)]
    assert [(each.count_of_nodes, bool(each.file)) for each in counts] == [(2, False), (5, True)]
