"""CPU of the installed hooks, with this program in the starter's place and a real job ad."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import LIBEXEC, PYTHON, cpu_of, cpu_of_command, finish, medians, percent_of_a_core, show
from harness.fake_starter import FakeStarter
from harness.made_history import as_text, made_ads
from harness.pool import run, wait_for

run("make", "install")
scratch = Path(tempfile.mkdtemp())
starter = FakeStarter(scratch)
ad = scratch / ".job.ad"
ad.write_text(as_text({name: value for name, value in next(made_ads(1)).items() if not name.startswith("Chirp")}))
(scratch / ".machine.ad").write_text(ad.read_text() + 'CondorHooksNextWrapper = ""\n')
ENVIRONMENT = {
    "_CONDOR_SCRATCH_DIR": str(scratch),
    "_CONDOR_CHIRP_CONFIG": starter.config,
    "_CONDOR_MACHINE_AD": f"{scratch}/.machine.ad",
    "_CONDOR_JOB_AD": str(ad),
    "_CONDOR_JOB_PIDS": "",
}
JOB = ("/bin/sleep", "0.2")


def start_hook(name, *arguments):
    with ad.open() as stdin:
        return subprocess.Popen([LIBEXEC / name, *arguments], stdin=stdin, env=ENVIRONMENT)


def start_resident():
    resident = start_hook("update_job_info")
    wait_for(lambda: os.path.exists(f"/proc/{resident.pid}/fd/77"), "the meter", pause=0.005)
    return resident


def run_job(*wrapper):
    return cpu_of_command(*wrapper, *JOB, env=ENVIRONMENT, start_new_session=True)


parts = {}


def hook_route():
    starter.take_updates()
    resident = start_resident()
    run_job()
    parts["update"] = cpu_of(start_hook("update_job_info"))
    parts["exit"] = cpu_of(start_hook("job_exit_nowait", "exit"))
    resident.kill()
    assert ("set_job_attr_delayed", "ChirpPeakRssKb") in starter.take_updates()
    return parts["update"] + parts["exit"] + cpu_of(resident)


old = Path(tempfile.mkdtemp())
run("tar", "-xf", "/release-11ed989.tar", "-C", old)
run("make", "install", "PREFIX=/opt/last-release", cwd=old)
OLD = Path("/opt/last-release/libexec/condor")


def seconds_to_start(wrapper):
    """Until the job's first instruction."""
    started = time.time()
    return float(run(wrapper, "/bin/date", "+%s.%N", env=ENVIRONMENT, start_new_session=True).stdout) - started


cpu = medians(
    40,
    old_wrapper=lambda: run_job(OLD / "job_wrapper") - run_job(),
    old_start=lambda: seconds_to_start(OLD / "job_wrapper"),
    start=lambda: seconds_to_start(LIBEXEC / "job_wrapper"),
    python=lambda: cpu_of_command(PYTHON, "-I", "-S", "-c", "pass", env=ENVIRONMENT),
    hooks=hook_route,
    update=lambda: parts["update"],
    exit=lambda: parts["exit"],
    wrapper=lambda: run_job(LIBEXEC / "job_wrapper") - run_job(),
)
show("python3 -I -S -c pass", cpu["python"] * 1000, "ms")
show("a later update_job_info call", cpu["update"] / cpu["python"], "times", most=2)
show("job_exit", cpu["exit"] / cpu["python"], "times", most=2.3)
show("all hooks of a 0.2 s job", cpu["hooks"] / cpu["python"], "times", most=8)
show("the wrapper around a 0.2 s job", cpu["wrapper"] / cpu["python"], "times", most=4.2)
show("  against the last release", cpu["wrapper"] / cpu["old_wrapper"], "times")
show("the wrapper's delay of a job's start", cpu["start"] * 1000, "ms")
show("  against the last release", cpu["start"] / cpu["old_start"], "times", most=1)


def lost_signals(wrapper, number, tries=1000):
    """Of signals spread evenly over the wrapper's start, how many do not end the job."""
    lost = 0
    for step in range(tries):
        command = [wrapper, "/bin/sleep", "60"]
        with subprocess.Popen(command, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.DEVNULL) as job:
            time.sleep(cpu["start"] * step / tries)
            job.send_signal(number)
            try:
                job.wait(timeout=2)
            except subprocess.TimeoutExpired:
                lost += 1
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
    return lost


for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
    show(f"{number.name} lost, of 1,000 spread over that delay", lost_signals(LIBEXEC / "job_wrapper", number))

resident = start_resident()
time.sleep(3)
show("waiting through an input transfer", percent_of_a_core([resident.pid], 20)[resident.pid], "% core", most=0.5)
resident.kill()
finish()
