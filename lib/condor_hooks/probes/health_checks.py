"""The health checks. Each returns (level, text), given whether it failed last time.

A check that failed must clear its threshold by a margin to pass again, so that a node does not flap.
"""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable
from functools import partial

import psutil

from ..drop_ins import executables_in
from ..settings import Settings
from ..usage import procfs
from .runner import run_command

OK, WARNING, FAILED = 0, 1, 2
Verdict = tuple[int, str]
HealthCheck = Callable[[bool], Verdict]

MARGIN = 0.1
_MIB = 1 << 20
_CLOCK_UNSYNCHRONISED = 5  # adjtimex's TIME_ERROR


def _at_least(value: float, least: float, what: str, was_failing: bool) -> Verdict:
    least *= 1 + MARGIN * was_failing
    return (OK, "") if value >= least else (FAILED, f"{value:.0f} {what}, needs {least:.0f}")


def _at_most(value: float, most: float, what: str, was_failing: bool) -> Verdict:
    most *= 1 - MARGIN * was_failing
    return (OK, "") if value <= most else (FAILED, f"{value:.1f}{what}, allowed {most:.3g}")


def disk(folder: str, least_mb: float, was_failing: bool) -> Verdict:
    return _at_least(psutil.disk_usage(folder).free / _MIB, least_mb, "MiB free", was_failing)


def inodes(folder: str, least: float, was_failing: bool) -> Verdict:
    counts = os.statvfs(folder)
    return _at_least(counts.f_favail, least, "free", was_failing) if counts.f_files else (OK, "")  # btrfs has no limit


def write(folder: str, was_failing: bool) -> Verdict:
    data = os.urandom(4096)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(data)
        os.fsync(file.fileno())
        file.seek(0)
        return (OK, "") if file.read() == data else (FAILED, "what was written reads back changed")


def mount(folder: str, was_failing: bool) -> Verdict:
    with os.scandir(folder) as entries:  # has autofs mount it
        next(entries, None)
    os.statvfs(folder)  # unlike a listing, never answered from the cache
    mounts = {part.mountpoint for part in psutil.disk_partitions(all=True) if part.fstype != "autofs"}
    return (OK, "") if os.path.realpath(folder) in mounts else (FAILED, "not mounted")


def memory(least_mb: float, was_failing: bool) -> Verdict:
    return _at_least(psutil.virtual_memory().available / _MIB, least_mb, "MiB available", was_failing)


def swap(most_percent: float, was_failing: bool) -> Verdict:
    return _at_most(psutil.swap_memory().percent, most_percent, "% used", was_failing)


def load(most_per_core: float, was_failing: bool) -> Verdict:
    return _at_most(psutil.getloadavg()[1] / (psutil.cpu_count() or 1), most_per_core, " per core", was_failing)


def pressure(most_percent: float, was_failing: bool) -> Verdict:
    stalled = procfs.read("/proc/pressure/memory").partition(b"\nfull")[2].partition(b"avg60=")[2].split()
    return _at_most(float(stalled[0]) if stalled else 0, most_percent, "% of time stalled on memory", was_failing)


def clock(was_failing: bool) -> Verdict:
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))  # all zero: read only
    return (FAILED, "not synchronised") if state == _CLOCK_UNSYNCHRONISED else (OK, "")


def site_check(path: str, was_failing: bool) -> Verdict:
    """A Nagios plugin: 0 is OK, 1 a warning, and all else a failure. A warning does not end a failure."""
    code, output = run_command([path], {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"})
    text = output.strip().partition("\n")[0].partition("|")[0].strip()
    level = code if code == OK or (code == WARNING and not was_failing) else FAILED
    return level, text or (f"exit status {code}" if code >= 0 else f"crashed with signal {-code}")


def configured(settings: Settings) -> dict[str, HealthCheck]:
    """The site's checks by name. A name's first word is its kind."""
    found: dict[str, HealthCheck] = {}
    for folder in settings.names("HEALTH_FOLDERS") or filter(None, (settings.raw("EXECUTE"), "/tmp")):
        found[f"disk {folder}"] = partial(disk, folder, settings.number("HEALTH_MIN_DISK_MB"))
        found[f"inodes {folder}"] = partial(inodes, folder, settings.number("HEALTH_MIN_INODES"))
        found[f"write {folder}"] = partial(write, folder)
    found.update({f"mount {folder}": partial(mount, folder) for folder in settings.names("HEALTH_MOUNTS")})
    found["memory"] = partial(memory, settings.number("HEALTH_MIN_MEMORY_MB"))
    found["swap"] = partial(swap, settings.number("HEALTH_MAX_SWAP_PERCENT"))
    found["load"] = partial(load, settings.number("HEALTH_MAX_LOAD_PER_CORE"))
    found["pressure"] = partial(pressure, settings.number("HEALTH_MAX_PRESSURE_PERCENT"))
    found["clock"] = clock
    folder = settings.text("HEALTH_CHECK_DIR")
    found.update({f"site {os.path.basename(path)}": partial(site_check, path) for path in executables_in(folder)})

    skipped = {name.lower() for name in settings.names("HEALTH_SKIP")}
    words = {name: set(name.lower().split()) for name in found}
    for unknown in sorted(skipped.difference(("mount", "site"), *words.values())):
        settings.problems.append(f"CONDOR_HOOKS_HEALTH_SKIP names {unknown}, which is no check")
    return {name: check for name, check in found.items() if not words[name] & skipped}
