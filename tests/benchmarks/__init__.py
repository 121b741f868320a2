"""Benchmarks, each a program for tests/sandbox/run-benchmarks. A target is a ratio within one run where it can be."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PYTHON = "/usr/bin/python3"
LIBEXEC = Path("/usr/libexec/condor")
PRMON = Path("/out/prmon/bin/prmon")
_missed = []


def show(what, value, unit="", most=None, least=None):
    is_met = (most is None or value <= most) and (least is None or value >= least)
    target = f"at most {most:g}" if most is not None else f"at least {least:g}" if least is not None else None
    print(f"{what:<68}{value:>10.4g} {unit:<6}" + (f" {'ok' if is_met else 'MISSED'}: {target}" if target else ""))
    if not is_met:
        _missed.append(what)


def finish():
    sys.exit(bool(_missed))


def cpu_of(process):
    """Wait for it, and return the CPU seconds of it and the children that it waited for."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_utime + usage.ru_stime


def cpu_of_command(*command, **options):
    return cpu_of(subprocess.Popen([str(word) for word in command], **{"stdout": subprocess.DEVNULL, **options}))


def medians(rounds, **measurements):
    """Taken in turn, so that all see the same machine."""
    results = [[measure() for measure in measurements.values()] for _ in range(rounds)]
    return dict(zip(measurements, map(statistics.median, zip(*results))))


def cpu_so_far(pid):
    """Of the living threads, to the nanosecond."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def percent_of_a_core(pids, seconds):
    before, started = {pid: cpu_so_far(pid) for pid in pids}, time.monotonic()
    time.sleep(seconds)
    return {pid: (cpu_so_far(pid) - before[pid]) / (time.monotonic() - started) * 100 for pid in pids}


def rss_mb(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6


def steady_job(processes):
    """The text of a job whose processes hold 300 MiB between them and do nothing."""
    return (
        f"#!{PYTHON} -IS\nimport os, time\nfor _ in range({processes - 1}):\n    "
        f"os.posix_spawn('/bin/sleep', ['sleep', '3000'], {{}})\n"
        "x = b'x' * (300 << 20)\nprint('pid', os.getpid(), flush=True)\ntime.sleep(3000)\n"
    )


def meter_of(job):
    from harness.pool import run

    job.wait_for_output("pid")
    parent = run("ps", "-o", "ppid=", job.printed["pid"]).stdout.strip()
    return int(run("pgrep", "-x", "condor-hooks", "-P", parent, check=False).stdout or parent)
