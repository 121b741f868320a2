"""`condor-hooks run`, and with it the process handling that the wrapper and `group join` share."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from condor_hooks.record.figures import FIGURES
from harness.pool import BURN, PROJECT


def test_brief_spike_is_caught(cli):
    done = cli("run", "--json", "--", sys.executable, "-I", "-S", BURN, "instant")
    record = json.loads(done.stderr)
    _, truth, _, pid = done.stdout.split()
    assert record["peak_rss_kb"] == pytest.approx(int(truth), rel=0.05)
    assert (record["pid"], record["peak_rss_is_lower_bound"], record["exit_code"]) == (int(pid), False, 0)


def test_command_keeps_its_streams_arguments_and_status(cli):
    done = cli(
        "run",
        "-o",
        "record",
        "--",
        "sh",
        "-c",
        'cat; echo "$@" >&2; exit 7',
        "sh",
        "--",
        "--json",
        input="in",
        status=7,
    )
    assert (done.stdout, done.stderr) == ("in", "-- --json\n")
    assert "exit code 7" in (cli.folder / "record").read_text()


def test_environment_and_signals_are_as_without_us(cli):
    for name in ("environ", "status"):
        direct = subprocess.run(
            ["/bin/cat", f"/proc/self/{name}"],
            env={"PYTHONPATH": cli.environment["PYTHONPATH"]},
            capture_output=True,
            text=True,
        )
        cli.environment = {"PYTHONPATH": cli.environment["PYTHONPATH"]}  # no LANG, so Python adds LC_CTYPE
        under_us = cli("run", "--", "/bin/cat", f"/proc/self/{name}")
        direct, under_us = (
            [line for line in done.stdout.splitlines() if line.startswith(("PYTHON", "SigBlk", "SigIgn"))]
            for done in (direct, under_us)
        )
        assert under_us == direct != []


def test_death_by_signal_is_mirrored(cli):
    assert "signal 12" in cli("run", "--", "sh", "-c", "kill -USR2 $$", status=-signal.SIGUSR2).stderr


def test_signals_are_passed_on(cli):
    process = cli.start("run", "--", "sh", "-c", "trap 'exit 3' TERM; echo ready; while :; do sleep 0.1; done")
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert "exit code 3" in process.communicate(timeout=60)[1]


def test_ctrl_c_arrives_once(cli):
    count = (
        "import signal; signal.pthread_sigmask(0, {2}); print('ready', flush=True); signal.sigwait({2}); "
        "print('again:', signal.sigtimedwait({2}, 0.5))"
    )
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(
            sys.executable,
            [sys.executable, "-m", "condor_hooks", "run", "--", sys.executable, "-c", count],
            cli.environment,
        )
    shown = b""
    while b"ready" not in shown:
        shown += os.read(terminal, 999)
    os.write(terminal, b"\x03")
    while b"PID" not in shown:
        shown += os.read(terminal, 999)
    assert (b"again: None" in shown, os.waitpid(pid, 0)[1]) == (True, 0)


def test_commands_that_cannot_start(cli):
    assert "cannot run nothing-here" in cli("run", "--", "nothing-here", status=127).stderr
    assert '"exec_errno":13' in cli("run", "--json", "--", "/dev/null", status=126).stderr
    assert "name the command" in cli("run", status=2).stderr


@pytest.mark.parametrize("module", ["hooks.update", "hooks.resident", "hooks.exit", "wrapper", "wrapper.parent_meter"])
def test_per_job_code_imports_only_what_is_listed(module):
    allowed = {"__future__", "_json", "_socket", "errno", "select", "time", "_thread", "_signal"}
    collectors = ", ".join(f"condor_hooks.usage.collectors.{row.collector}" for row in FIGURES if row.collector)
    script = (
        f"import sys, os; sys.path.insert(0, '{PROJECT}/lib'); before = set(sys.modules); import "
        f"condor_hooks.meter.{module}, {collectors}; print(*set(sys.modules) - before)"
    )
    imported = subprocess.check_output([sys.executable, "-I", "-S", "-c", script], text=True).split()
    assert {name for name in imported if not name.startswith("condor_hooks")} <= allowed
    assert f"condor_hooks.meter.{module}" in imported


def test_run_in_a_job_with_a_gpu_that_the_real_library_cannot_reach(cli, tmp_path):
    job = {"_CONDOR_SCRATCH_DIR": str(tmp_path), "_CONDOR_JOB_AD": "/none", "_CONDOR_AssignedGPUs": "GPU-00000000"}
    done = cli("run", "--json", "--", sys.executable, "-c", "import time; time.sleep(0.5); exit(3)", env=job, status=3)
    assert ("gpu" in done.stderr, '"peak_processes":1' in done.stderr, "peak_disk_kb" in done.stderr) == (
        False,
        True,
        True,
    )


def test_a_daemons_cpu_and_a_folder_are_measured(cli):
    burn = "import os, time\nr, w = os.pipe()\nif os.fork(): os.close(w); os.read(r, 1); time.sleep(0.2)\n"
    burn += "elif not os.fork():\n os.setsid(); open('f', 'wb').write(os.urandom(1 << 20))\n"
    burn += " while time.process_time() < 1: pass\n time.sleep(1)"
    record = json.loads(cli("run", "--json", "--scratch", ".", "--", sys.executable, "-S", "-c", burn).stderr)
    assert (0.9 < record["cpu_seconds"] < 1.4, 1024 <= record["peak_disk_kb"] < 1100) == (True, True), record
