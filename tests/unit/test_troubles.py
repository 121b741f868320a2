"""Troubles in the words that real pools write, each with what `why` and the report must and must not say."""

import getpass
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from condor_hooks.cli import main
from harness.ads import finished, held, idle, text_of

TROUBLES = Path(__file__).parents[1] / "data/troubles"
# The command, its input, what it says, and what it does not.
RIGHT = [
    ("report", "request-never-stated.log", ["does not say what was requested"], ["not set", "Paste", "640"]),
    ("why", "url-404-hold-unspecified.log", ["reads.tar.gz: it was not found (404)"], ["no code"]),
    ("why", "url-status-cut-off.ads", ["access was refused (403)"], ["server is up"]),
    ("why", "one-cause-many-caches.ads", ["6 jobs are held because an input could not be fetched"], ["1 job is"]),
    ("report", "one-cause-many-caches.ads", ["6 jobs are held because an input could not be fetched"], ["other way"]),
    ("why", "one-cause-many-figures.log", ["6 jobs are held for"], ["1 job is"]),
    ("report", "one-cause-many-figures.log", ["6 jobs ran out of memory"], ["other way", "not set"]),
    ("why", "old-wording-output.log", ["did not write the output file result.csv"], ["transfer_input_files"]),
    ("why", "old-wording-input.log", ["could not store the input file reference.fa"], ["transfer_output_files"]),
    ("why", "memory-then-removed.log", ["memory limit of 2048 MB", "request_memory = 4096"], []),
    ("report", "memory-then-removed.log", ["ran out of memory at 2048 MB", "request_memory = 4096"], []),
    ("why", "reconnect-loop.log", ["keeps losing contact", "Less work will not help"], ["checkpoints"]),
    ("why", "shadow-exception-loop.log", ["failing to start", "Could not initiate file transfer"], []),
    ("why", "docker-daemon-down.ads", ["a machine's fault"], ["image's name"]),
    ("why", "docker-no-space.ads", ["no space", "a machine's fault"], ["image's name"]),
    ("why", "removed-for-idling.ads", ["waiting too long to start"], ["run time", "less work"]),
    ("why", "removed-for-staying-held.ads", ["in.dat does not exist", "staying held"], ["run time"]),
    ("why", "access-point-full.log", ["The quota is used up. Make room"], ["transfer_output_files"]),
    ("report", "small-request-fits.ads", ["request_memory = 100 fits"], ["128"]),
    ("report", "ran-out-at-zero.log", ["1 job ran out of memory,"], [" 0 MB"]),
    ("report", "one-log-an-item", ["48 jobs, from"], ["48 groups"]),
    ("why", "exit-128-plus-signal.log", ["139 is 128 + 11", "segmentation fault"], []),
    ("why", "site-wall-time.ads", ["+MaxRuntime = 2400"], []),
    ("why", "disk-hold-as-subcode-103.log", ["held for disk", "Raise request_disk"], ["run time"]),
    ("why", "two-answers.ads", ["request_memory = 9984"], []),
    ("report", "two-answers.ads", ["request_memory = 9984"], []),
    ("why", "two-units.ads", ["20480 MB"], ["GiB"]),
    ("report", "two-units.ads", ["20480 MB"], []),
    ("report", "one-job-of-a-cluster.ads 100.2", ["Other jobs of its cluster needed up to 3019 MB"], ["Paste"]),
    ("report", "request-since-replaced.ads", ["request_memory = 1024 fits"], ["16384 →"]),
    ("report", "cores-in-bursts.ads", ["in bursts"], ["Try 1 core", "request_cpus"]),
]


@pytest.fixture
def ask(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def run(command, source, *words):
        """`source` is a file, the text of one, or ads."""
        if not isinstance(source, Path):
            (tmp_path / "jobs.log").write_bytes(source.encode() if isinstance(source, str) else text_of(source))
        assert main([command, str(source if isinstance(source, Path) else tmp_path / "jobs.log"), *words]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("command", "words", "says", "never"), RIGHT, ids=[" ".join(row[:2]) for row in RIGHT])
def test_the_answer(ask, command, words, says, never):
    name, *more = words.split()
    answer = ask(command, TROUBLES / name, *more)
    assert ([text for text in says if text not in answer], [text for text in never if text in answer]) == ([], [])


def test_every_file_has_its_answer():
    assert {row[1].split()[0] for row in RIGHT} == {path.name for path in TROUBLES.iterdir()}


def stopped(code, subcode, reason, **more):
    return [held(4096, HoldReasonCode=code, HoldReasonSubCode=subcode, HoldReason=reason, **more)]


FROM = "Error from slot1@w: "
PLUGIN = FROM + "FILETRANSFER:1:non-zero exit (1) from /usr/libexec/condor/curl_plugin. |Error: {} ( URL file = {} )|"
WORDINGS = {
    "8.8, a missing input": (
        stopped(13, 2, FROM + "SHADOW at 10.0.0.1 failed to send file(s) to <10.0.0.2:9618>: error reading from /h/in: (errno 2) No such file or directory; STARTER failed to receive file(s) from <10.0.0.1:9618>"),  # noqa: E501
        "the input file /h/in does not exist",
    ),
    "8.8, no folder for the output": (
        stopped(12, 2, FROM + "STARTER at 10.0.0.2 failed to send file(s) to <10.0.0.1:9618>; SHADOW at 10.0.0.1 failed to write to file /h/out/a: (errno 2) No such file or directory"),  # noqa: E501
        "the output file /h/out/a cannot be written",
    ),
    "curl, 403": (stopped(13, 0, PLUGIN.format("The URL returned error: 403", "https://h/x")), "refused (403)"),
    "curl, 503": (stopped(13, 0, PLUGIN.format("The URL returned error: 503", "https://h/x")), "server is up"),
    "curl, no such host": (stopped(13, 0, PLUGIN.format("Could not resolve host: h", "https://h/x")), "is not known"),
    "a 404 in a path": (stopped(13, 0, PLUGIN.format("Operation timed out", "https://h/404/x")), "too slow"),
    "S3": (stopped(13, 0, PLUGIN.format("NoSuchKey", "s3://bucket/key")), "not found"),
    "a site's limit, in its words": (
        [{**stopped(26, 1001, "Job used 5012MB of memory, requested 4096MB")[0], "RequestMemory": None, "MemoryProvisioned": None}],  # noqa: E501
        "request_memory = 8192",
    ),
    "the worker's stock hold": (
        stopped(21, 0, FROM + "The startd put this job on hold.  (At preemption time, WANT_HOLD evaluated to true: CondorHooksFailedStart || time() > 5)"),  # noqa: E501
        "by the machine's WANT_HOLD policy, which gives no reason",
    ),
    "Apptainer, a full disk": (stopped(45, 0, FROM + "FATAL: no space left on device"), "machine's fault"),
    "a flavour": (
        stopped(26, 0, "Job exceeded its wall time", JobFlavour="espresso", MaxRuntime=1200, LastJobStatus=2),
        "a longer +JobFlavour than espresso",
    ),
    "SIGKILL at the limit": ([finished(1020, 1024, ExitBySignal=True, ExitSignal=9)], "request_memory = 2048"),
    "137 at the limit": ([finished(1020, 1024, ExitCode=137)], "request_memory = 2048"),
    "SIGKILL far below it": ([finished(100, 1024, ExitBySignal=True, ExitSignal=9)], "the ads do not say that it did"),
    "132": ([finished(ExitCode=132)], "an illegal instruction"),
    "134": ([finished(ExitCode=134)], "an abort"),
    "a lowered job": ([held(128, AutoSizeOriginalMemory=4096, AutoSizeMemory=128)], "request_memory = 4096"),
}  # fmt: skip


@pytest.mark.parametrize("name", WORDINGS)
def test_another_wording(ask, name):
    ads, words = WORDINGS[name]
    assert words in ask("why", ads)


def test_a_reconnect_is_no_eviction(ask):
    runs = idle(JobStatus=2, NumJobStarts=1, NumShadowStarts=4, NumJobReconnects=3)
    assert "Nothing is wrong" in ask("why", [runs])
    assert "evicted" in ask("why", [{**runs, "NumJobStarts": 4, "NumJobReconnects": None}])


def event(number, job, when, text):
    return f"{number:03} ({job}.000.000) {when} {text}\n...\n"


SUBMITTED, EXECUTING = "Job submitted from host: <10.0.0.1:9618>", "Job executing on host: <10.0.0.2:9618>"


def test_running_jobs_that_keep_losing_contact_are_told(ask):
    lost = "Job reconnection failed\n    Job disconnected too long: JobLeaseDuration (2400 seconds) expired\n"
    lost += "    Can not reconnect to slot1@w, rescheduling job"
    story = ((0, SUBMITTED), (1, EXECUTING), (24, lost), (1, EXECUTING))
    log = "".join(
        event(number, job, f"2026-03-02 08:0{minute}:00", text)
        for minute, (number, text) in enumerate(story)
        for job in range(100, 111)
    )
    assert "11 jobs are running, and the access point keeps losing contact" in ask("why", log)


def test_a_log_with_no_year_may_run_over_new_year(ask):
    ended = "Job terminated.\n\t(1) Normal termination (return value 0)\n"
    ended += "\n".join(
        f"\t\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} {side} Usage"
        for span in ("Run", "Total")
        for side in ("Remote", "Local")
    )
    story = ((0, "12/31 23:00:00", SUBMITTED), (1, "12/31 23:30:00", EXECUTING), (5, "01/01 00:30:00", ended))
    log = "".join(event(number, 100, when, text) for number, when, text in story)
    (group,) = json.loads(ask("report", log, "--format", "json"))["groups"]
    assert (group["queue_seconds"], group["run_seconds"]) == (1800, 3600)


def test_a_traceback_after_exit_code_0_gets_a_word_only_if_the_job_is_asked_about(ask, tmp_path):
    error = tmp_path / "err"
    error.write_text('Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7\n')
    start = int(time.time()) - 600
    ads = [finished(start=start, Owner=getpass.getuser(), Err=str(error)), finished(start=start)]
    assert "traceback" not in ask("why", ads)
    assert re.search(r"ends in a traceback\..*KeyError: 7", ask("why", ads, "1.0"), re.DOTALL)


def test_a_name_means_the_same_jobs_to_every_command(ask):
    ads = [finished(ExitCode=1, DAGNodeName=f"{step}_{n}", DAGManJobId=9) for step in ("sort", "fit") for n in (1, 2)]
    ads.append(finished(ExitCode=1, JobBatchName="sort"))
    assert json.loads(ask("report", ads, "sort", "--format", "json"))["jobs"] == 3
    assert json.loads(ask("why", ads, "sort", "--json"))["jobs"]["failed"] == 3
    assert sum(step["total"] for step in json.loads(ask("top", ads, "sort", "--json"))["steps"]) == 3


def test_an_open_pipe_that_nobody_writes_to_is_not_waited_for(cli):
    reading, writing = os.pipe()
    process = cli.start("report", "my-batch", stdin=reading, stderr=subprocess.STDOUT)
    assert "my-batch" in process.communicate(timeout=120)[0]
    os.close(reading)
    os.close(writing)
