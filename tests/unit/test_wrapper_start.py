"""The wrapper's shell, in the moment before the job starts."""

import signal
import subprocess

import pytest

from harness.pool import PROJECT, wait_for, write_executable


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "USR2", "QUIT", "WINCH"])
def test_a_signal_is_not_lost(tmp_path, name):
    """Or a job that is held or removed in its first instant runs on."""
    slow = f"#!/bin/sh\n: >{tmp_path}/reached; until [ -e {tmp_path}/go ]; do /bin/sleep 0.02; done; exit 1"
    python = write_executable(tmp_path / "python", slow)
    script = (PROJECT / "hooks/job_wrapper").read_text().replace("'/usr/bin/python3'", f"'{python}'")
    wrapper = write_executable(tmp_path / "job_wrapper", script.replace("/usr/bin/logger", "/bin/true"))
    number = signal.Signals[f"SIG{name}"]
    with subprocess.Popen(["env", "--default-signal", wrapper, "/bin/echo", "ran"], stdout=subprocess.PIPE) as process:
        wait_for((tmp_path / "reached").exists, "the trial of Python", 0.02)
        process.send_signal(number)
        (tmp_path / "go").touch()
        ending = process.communicate()[0], process.returncode
    assert ending == {"WINCH": (b"ran\n", 0), "QUIT": (b"", -signal.SIGKILL)}.get(name, (b"", -number))
