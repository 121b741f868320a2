"""The lifecycle matrix: the same job, with and without the suite, meets each event at each moment of its life.

One round is one event. Its jobs, one for each moment, are brought to their moments together, and then the event hits
them all. A URL transfer plugin, which waits to be told, holds a job in its input or output transfer.
"""

import contextlib
import os
import signal
import subprocess
import time
import warnings
from collections import defaultdict

from .pool import IS_EMULATED, daemon_pids, processes, run, together, wait_for, write_executable

AFTER_EXIT = {f"{seconds} s after its exit": seconds for seconds in (3, 1.5, 0.8, 0.3, 0)}
# The first is just after its input has come, and the second as soon as its process exists. That cannot be timed
# to coincide with other jobs' exits, so it needs rounds of its own.
STARTING = ("first instant", "just spawned")
MOMENTS = ("input transfer", "first instant", "mid-run", *AFTER_EXIT, "output transfer")
PLUGIN = """#!/bin/bash
if [ "$1" = -classad ]; then
  printf '%s\\n' 'MultipleFileSupport = true' 'PluginType = "FileTransfer"' 'SupportedMethods = "gate"'
  exit
fi
request=$(cat "$2")
url=$(grep -o 'gate://[^"]*' <<<"$request" | head -n 1)
file=$(sed -n 's/.*LocalFileName *= *"\\([^"]*\\)".*/\\1/p' <<<"$request" | head -n 1)
gate=${url#gate://}
: >"$gate.reached"
exec 9<> <(:)
until [ -e "$gate.open" ]; do read -t 0.02 -u 9; done
[ "$5" = -upload ] || : >"$file"
printf '[ TransferSuccess = true; TransferUrl = "%s"; TransferFileName = "%s" ]' "$url" "$file" >"$4"
"""
CONFIG = "ENABLE_URL_TRANSFERS = true\nFILETRANSFER_PLUGINS = /opt/gate_plugin\nMAX_TRANSFER_HISTORY_LOG = 0\n"
# $1 is the submit folder, and $2 how its first start ends. It waits in `read`, as starting `sleep` is slow to emulate.
JOB = """#!/bin/bash
echo >>"$1/starts"
exec 9<> <(:)
until [ -e "$1/end" ]; do read -t 0.02 -u 9; done
echo made >result
: >marker
if [ "$(wc -l <"$1/starts")" = 1 ]; then
  case $2 in
  checkpoint) exit 85 ;;
  oom) exec python3 -IS -c 'b"x" * (400 << 20)' ;;
  esac
fi
exit 7
"""


def _tool(*command):
    return lambda pool, jobs: run(*command, check=False)


def _on_jobs(*command):
    return lambda pool, jobs: run(*command, *(job.id for job in jobs), check=False)


def _off(pool, jobs):
    run("condor_off", "-startd")
    yield
    wait_for(lambda: not daemon_pids("startd"), "the startd to end")
    run("condor_on", "-startd")


def _restart(pool, jobs):
    before = daemon_pids("startd")
    run("condor_restart", "-startd")
    yield
    wait_for(lambda: daemon_pids("startd") - before, "a new startd")


def _drain(pool, jobs):
    wait_for(lambda: run("condor_drain", "-resume-on-completion", "pool.test", check=False).returncode == 0, "a drain")


def _suspend(pool, jobs):
    _on_jobs("condor_suspend")(pool, jobs)
    yield
    time.sleep(1)  # the length of the suspension
    _on_jobs("condor_continue")(pool, jobs)


def _kill_shadows(pool, jobs):
    for pid in daemon_pids("shadow"):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


EVENTS = {
    "vacate": _tool("condor_vacate"),
    "fast vacate": _tool("condor_vacate", "-fast"),
    "vacate job": _on_jobs("condor_vacate_job"),
    "drain": _drain,
    "off": _off,
    "restart": _restart,
    "reconfig": _tool("condor_reconfig"),
    "hold": _on_jobs("condor_hold"),
    "rm": _on_jobs("condor_rm"),
    "suspend": _suspend,
    "killed shadow": _kill_shadows,
    # These two are how the job's first start ends. The slot is vacated around that.
    "checkpoint": _tool("condor_vacate"),
    "oom": _tool("condor_vacate"),
}
# The other events stop a running job. So the jobs at these moments get no other reason to end, and a lost signal shows.
GENTLE_EVENTS = ("reconfig", "suspend", "killed shadow")
RUNNING_MOMENTS = (*STARTING, "mid-run")
END_OF_RUN = ("Job was evicted", "Job was held", "Job was aborted", "Shadow exception", "Job reconnection failed")


def _submit(pool, event, moment):
    folder = pool.new_folder()
    for gate in ("input", "output"):
        if moment != f"{gate} transfer" and not (gate == "input" and moment in STARTING):
            (folder / f"{gate}.open").touch()
    commands = {"checkpoint_exit_code": 85, "transfer_checkpoint_files": "result"} if event == "checkpoint" else {}
    # With or without the suite, some races make a shadow sleep out the lease, as a vacate in input transfer does on 23.
    commands["job_lease_duration"] = 40 if IS_EMULATED else 20
    if moment in ("input transfer", *STARTING):
        commands["transfer_input_files"] = f"gate://{folder}/input"
    if moment == "output transfer":
        commands["transfer_output_remaps"] = f'"marker = gate://{folder}/output"'
    # Only a slot of its own size sets the limit that the job is to hit.
    wanted = "PartitionableSlot =?= true || Memory == 256"
    return pool.submit(
        JOB,
        folder=folder,
        arguments=f"{folder} {event.split()[0]}",
        request_memory=256,
        requirements=wanted,
        **commands,
    )


def _bring_to_moments(jobs):
    for moment, job in jobs.items():
        if moment == "output transfer":
            (job.folder / "end").touch()
        sign = {**dict.fromkeys(("input transfer", *STARTING), "input.reached"), "output transfer": "output.reached"}
        path = job.folder / sign.get(moment, "starts")
        wait_for(lambda path=path, job=job: path.exists() or job.count("Job was held"), f"{path} for {moment}", 0.02)
    steps = [(seconds, jobs[moment].folder / "end") for moment, seconds in AFTER_EXIT.items() if moment in jobs]
    if "first instant" in jobs:
        steps.append((0.04, jobs["first instant"].folder / "input.open"))
    hit_at = time.monotonic() + max((seconds for seconds, _ in steps), default=0)
    for seconds, path in sorted(steps, reverse=True):
        time.sleep(max(hit_at - seconds - time.monotonic(), 0))
        path.touch()
    if job := jobs.get("just spawned"):
        (job.folder / "input.open").touch()
        wait_for(lambda: any(f" {job.folder} " in line for line in processes().values()), "the job's process", 0.001)


def _let_finish(job):
    for name in ("input.open", "end", "output.open"):
        (job.folder / name).touch()


def _free_suspended_transfer(job):
    """HTCondor suspends a transfer without telling the schedd, which then refuses to continue the job."""
    slots = run("condor_status", "-direct", "pool.test", "-af", "JobId", "Activity", check=False).stdout
    if f"{job.id} Suspended" in slots.splitlines() and not job.count("Job was suspended"):
        run("condor_vacate_job", "-fast", job.id, check=False)


def _outcome(job, event):
    """What the user gets. A start counts if the program really ran."""

    def settled():
        if job.count("Job was held") and (ad := job.queued())["JobStatus"] == 5:
            return ad
        if job.count("Job was suspended") > job.count("Job was unsuspended"):  # the continue came too soon for it
            run("condor_continue", job.id, check=False)
        elif event == "suspend":
            _free_suspended_transfer(job)
        # A hold can still catch a job whose end is logged, so only one that has left the queue is settled.
        has_ended = job.count("Job terminated") or job.count("Job was aborted")
        return has_ended and job.queued()["JobStatus"] in (None, 3, 4) and job.finished()

    ad = wait_for(settled, f"job {job.id} in {job.folder} to end or be held", pause=0.2)
    status = {3: "removed", 4: "completed", 5: "held"}[ad["JobStatus"]]
    detail = {"completed": "ExitSignal" if ad["ExitBySignal"] else "ExitCode", "held": "HoldReasonCode"}.get(status)
    return status, detail and ad[detail], job.read("result") == "made\n", job.read("starts").count("\n")


def one_round(pool, event, moments):
    """{moment: (status, exit or hold code, whether the output came back, starts)}"""
    jobs = {moment: _submit(pool, event, moment) for moment in moments}
    _bring_to_moments(jobs)
    rest = EVENTS[event](pool, jobs.values())
    steps = () if rest is None or isinstance(rest, subprocess.CompletedProcess) else rest
    next(iter(steps), None)
    time.sleep(3 if IS_EMULATED else 1)  # so that the event meets the jobs where they are
    to_be_stopped = [job for moment, job in jobs.items() if moment in RUNNING_MOMENTS and event not in GENTLE_EVENTS]
    for job in jobs.values():
        if job not in to_be_stopped:
            _let_finish(job)
    for job in to_be_stopped:
        wait_for(lambda job=job: any(map(job.count, END_OF_RUN)), f"{event} to stop job {job.id} in {job.folder}")
        _let_finish(job)
    list(steps)
    outcomes = together({moment: lambda job=job: _outcome(job, event) for moment, job in jobs.items()})
    outcomes = {moment: result.result() for moment, result in outcomes.items()}
    pool.drain_queue()
    return outcomes


def observe(pool, event, moments, route, rounds=1, config=""):
    """{moment: the set of outcomes}"""
    write_executable("/opt/gate_plugin", PLUGIN)
    pool.set_up(*["job-pid"] * (route != "stock"), route=route, config=CONFIG + config)
    seen = defaultdict(set)
    for _ in range(rounds):
        for moment, outcome in one_round(pool, event, moments).items():
            seen[moment].add(outcome)
    return seen


def unexplained(ours, control):
    """The outcomes that the control lacks. An event races with a job's start and end, with or without us, so at those
    moments the control's outcomes on either side of the race count too. From 0.8 s after the exit, they do not."""
    sides = dict.fromkeys(STARTING, ("input transfer", "mid-run"))
    sides["0 s after its exit"] = ("mid-run", "output transfer", "0.3 s after its exit")
    sides["0.3 s after its exit"] = ("0 s after its exit", "output transfer", "0.8 s after its exit")
    extra = {
        moment: outcomes.difference(control[moment], *(control.get(side, ()) for side in sides.get(moment, ())))
        for moment, outcomes in ours.items()
    }
    return {moment: outcomes for moment, outcomes in extra.items() if outcomes}


def compare(pool, event, route, moments=MOMENTS, rounds=1, config="", control_rounds=4):
    """What we got, what the control got, and what of ours it lacks after up to `control_rounds` more rounds."""
    ours = observe(pool, event, moments, route, rounds, config)
    control = observe(pool, event, moments, "stock", rounds)
    for _ in range(control_rounds):
        if not (lacking := unexplained(ours, control)):
            break
        warnings.warn(f"{event}: the control runs one more round, as it has yet to show {lacking}", stacklevel=1)
        for moment, outcomes in observe(pool, event, moments, "stock").items():
            control[moment] |= outcomes
    return dict(ours), dict(control), unexplained(ours, control)
