"""The wrapper's shell, in the moment before the job starts."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from harness.pool import PROJECT, together, wait_for, write_executable


def wrapper_with(python):
    script = (PROJECT / "hooks/job_wrapper").read_text().replace("'/usr/bin/python3'", f"'{python}'")
    return write_executable(python.parent / "job_wrapper", script.replace("/usr/bin/logger", "/bin/true"))


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "USR2", "QUIT", "WINCH"])
def test_a_signal_is_not_lost(tmp_path, name):
    """Or a job that is held or removed in its first instant runs on."""
    slow = f"#!/bin/sh\n: >{tmp_path}/reached; until [ -e {tmp_path}/go ]; do /bin/sleep 0.02; done; exit 1"
    write_executable(tmp_path / "python", slow)
    wrapper = wrapper_with(tmp_path / "python")
    number = signal.Signals[f"SIG{name}"]
    with subprocess.Popen(["env", "--default-signal", wrapper, "/bin/echo", "ran"], stdout=subprocess.PIPE) as process:
        wait_for((tmp_path / "reached").exists, "the trial of Python", 0.02)
        process.send_signal(number)
        (tmp_path / "go").touch()
        ending = process.communicate()[0], process.returncode
    assert ending == {"WINCH": (b"ran\n", 0), "QUIT": (b"", -signal.SIGKILL)}.get(name, (b"", -number))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("python", ["case $3 in -X) echo ran;; esac", "exit 1"], ids=["metered", "bare"])
def test_sigterm_is_lost_at_no_system_call(tmp_path, python):
    write_executable(tmp_path / "python", f"#!/bin/sh\n{python}")
    write_executable(tmp_path / "condor_config_val", "#!/bin/sh\n")
    (tmp_path / "ad").write_text("Cpus = 1\n")
    wrapper = wrapper_with(tmp_path / "python")
    environment = {"_CONDOR_MACHINE_AD": tmp_path / "ad", "_CONDOR_BIN": tmp_path}

    def output(name, *options):
        command = [shutil.which("strace"), "-o", tmp_path / f"{name}.trace", *options, wrapper, "/bin/echo", "ran"]
        with open(tmp_path / name, "w") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, start_new_session=True)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # the stopped fork, as the starter would
        process.wait()
        return (tmp_path / name).read_text()

    assert output("whole") == "ran\n"
    calls = re.findall(r"^(\w+)\(", (tmp_path / "whole.trace").read_text().rpartition("\nexecve(")[0], re.MULTILINE)
    counts, first_handler = Counter(calls), calls.index("rt_sigaction")
    before = Counter(calls[:first_handler])
    places = [f"{call}:when={n + 1}" for call in counts for n in range(before[call], counts[call]) if call != "execve"]
    runs = together(
        {place: lambda place=place: output(place, "-e", f"inject={place}:signal=TERM") for place in places}, 2
    )
    assert len(runs) > 100
    assert {place: run.result() for place, run in runs.items() if "ran" in run.result()} == {}
