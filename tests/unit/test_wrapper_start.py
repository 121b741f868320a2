"""The wrapper's shell, in the moment before the job starts."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest

from harness.pool import PROJECT, together, wait_for, write_executable

BASH_VARIABLES = """
MINE BASHOPTS BASHPID BASH_ALIASES BASH_ARGV0 BASH_CMDS BASH_COMPAT BASH_ENV BASH_REMATCH BASH_XTRACEFD CDPATH
CHILD_MAX COPROC ENV EXECIGNORE FUNCNAME FUNCNEST GLOBIGNORE GLOBSORT HISTSIZE HOME IFS LANG LC_ALL LC_CTYPE LINENO
MAPFILE OLDPWD OPTIND PATH POSIXLY_CORRECT PPID PS4 PWD RANDOM SECONDS SHELL SHELLOPTS SHLVL TERM TMOUT TMPDIR TZ UID
_ folder hooks_ad hooks_answers hooks_fork hooks_fork_PID hooks_library_failed hooks_next hooks_python hooks_signals
"""
PYTHONS = {
    "metered": 'case "$*" in -V) echo Python 3.99.0;; *condor_hooks.meter*) case $3 in -X) echo ran;; esac; esac',
    "bare": "exit 1",
}


def wrapper_with(python):
    script = (PROJECT / "hooks/job_wrapper").read_text().replace("'/usr/bin/python3'", f"'{python}'")
    return write_executable(python.parent / "job_wrapper", script.replace("/usr/bin/logger", "/bin/true"))


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1", "USR2", "QUIT", "WINCH"])
def test_a_signal_is_not_lost(tmp_path, name):
    """Or a job that is held or removed in its first instant runs on."""
    slow = f"#!/bin/sh\n: >{tmp_path}/reached; while [ -e {tmp_path}/reached ]; do /bin/sleep 0.02; done; exit 1"
    write_executable(tmp_path / "python", slow)
    wrapper = wrapper_with(tmp_path / "python")
    number = signal.Signals[f"SIG{name}"]
    with subprocess.Popen(["env", "--default-signal", wrapper, "/bin/echo", "ran"], stdout=subprocess.PIPE) as process:
        wait_for((tmp_path / "reached").exists, "the trial of Python", 0.02)
        process.send_signal(number)
        (tmp_path / "reached").unlink()  # A file to wait for might go with the folder, before an orphan sees it.
        ending = process.communicate()[0], process.returncode
    assert ending == {"WINCH": (b"ran\n", 0), "QUIT": (b"", -signal.SIGKILL)}.get(name, (b"", -number))


@pytest.mark.parametrize("value", ["1", "-1", "x y", ""])
@pytest.mark.parametrize("route", ["metered", "no Python", "no library"])
def test_no_variable_of_bashs_keeps_the_job_from_running(tmp_path, route, value):
    script = (PROJECT / "hooks/job_wrapper").read_text().replace("/usr/bin/logger", "/bin/true")
    script = script.replace("'/usr/bin/python3'", "/no/python" if route == "no Python" else sys.executable)
    script = script.replace("'/usr/lib/condor-hooks'", "/no/lib" if route == "no library" else f"{PROJECT}/lib")
    wrapper = write_executable(tmp_path / "job_wrapper", script)
    environment = dict.fromkeys(BASH_VARIABLES.split(), value)
    with open(tmp_path / "out", "w") as out:
        status = subprocess.run([wrapper, "/usr/bin/env"], env=environment, stdout=out, check=False).returncode
    seen = (tmp_path / "out").read_text().splitlines()
    assert (status, f"MINE={value}" in seen) == (0, True)
    if route == "metered":
        assert seen == [f"{name}={value}" for name in environment]


def could_be_handled(name, trace):
    """How often bash makes some calls depends on when its child ends, so a run may never come to its signal."""
    before, signal_line, _ = trace.partition(f"--- SIG{name} ")
    # Bash ignores QUIT until a script's first line. And it catches INT and QUIT up to the exec, though after the
    # last line it no longer acts on them. docs/meter.md says so.
    since_trap = before.partition("rt_sigaction(SIGQUIT, {sa_handler=0x")[2]
    is_at_the_exec = re.search(r"rt_sigaction\(SIGXCPU, \{sa_handler=SIG_DFL[^}]*\}, \{sa_handler=0x", since_trap)
    is_beyond_us = {"TERM": False, "INT": is_at_the_exec, "QUIT": is_at_the_exec or not since_trap}[name]
    return bool(signal_line) and not is_beyond_us


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("name", ["TERM", "INT", "QUIT"])
@pytest.mark.parametrize("python", PYTHONS)
def test_a_signal_is_lost_at_no_system_call(tmp_path, python, name):
    write_executable(tmp_path / "python", f"#!/bin/sh\n{PYTHONS[python]}")
    write_executable(tmp_path / "condor_config_val", "#!/bin/sh\n")
    (tmp_path / "ad").write_text("Cpus = 1\n")
    wrapper = wrapper_with(tmp_path / "python")
    environment = {"_CONDOR_MACHINE_AD": tmp_path / "ad", "_CONDOR_BIN": tmp_path}

    def traced(place, *options):
        """The job's output, and the shell's system calls."""
        out, trace = tmp_path / place, tmp_path / f"{place}.trace"
        command = [shutil.which("env"), "--default-signal", shutil.which("strace"), "-o", trace, *options]
        with open(out, "w") as file:
            process = subprocess.Popen(
                [*command, wrapper, "/bin/echo", "ran"],
                stdout=file,
                stderr=file,
                env=environment,
                start_new_session=True,
            )
        try:
            wait_for(lambda: os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), place, 0.002)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # the stopped fork, as the starter would
            process.wait()
        return out.read_text(), trace.read_text()

    output, trace = traced("whole")
    assert output == "ran\n"
    first = trace.index("rt_sigaction")
    before, counts = (
        Counter(re.findall(r"^(\w+)\(", trace[:end], re.MULTILINE)) for end in (first, trace.rindex("\nexecve("))
    )
    places = [f"{call}:when={n + 1}" for call in counts for n in range(before[call], counts[call]) if call != "execve"]
    runs = together({place: partial(traced, place, "-e", f"inject={place}:signal={name}") for place in places}, 2)
    hit = {place: run.result()[0] for place, run in runs.items() if could_be_handled(name, run.result()[1])}
    assert len(hit) > 100
    assert {place: output for place, output in hit.items() if "ran" in output} == {}
