"""Memory and processors that are used up."""

from __future__ import annotations

from functools import partial

from ...htcondor.settings import Setting, Settings
from ...system import procfs
from ..verdicts import MIB, UNKNOWN, Checks, Verdict, at_least, at_most

MIN_MEMORY_MB = Setting("HEALTH_MIN_MEMORY_MB", "256", "`memory`: available memory")
MAX_SWAP = Setting("HEALTH_MAX_SWAP_PERCENT", "90", "`swap`: the share of it in use")
MAX_LOAD = Setting("HEALTH_MAX_LOAD_PER_CORE", "4", "`load`: over five minutes")
MAX_PRESSURE = Setting(
    "HEALTH_MAX_PRESSURE_PERCENT", "50", "`pressure`: the share of the last minute in which all work stalled on memory"
)
SETTINGS = (MIN_MEMORY_MB, MAX_SWAP, MAX_LOAD, MAX_PRESSURE)


def memory(least_mb: float, was_failing: bool) -> Verdict:
    import psutil

    return at_least(psutil.virtual_memory().available / MIB, least_mb, "MiB available", was_failing)


def swap(most_percent: float, was_failing: bool) -> Verdict:
    import psutil

    return at_most(psutil.swap_memory().percent, most_percent, "% used", was_failing)


def load(most_per_core: float, was_failing: bool) -> Verdict:
    import psutil

    return at_most(psutil.getloadavg()[1] / (psutil.cpu_count() or 1), most_per_core, " per core", was_failing)


def pressure(most_percent: float, was_failing: bool) -> Verdict:
    stalled = procfs.read("/proc/pressure/memory").partition(b"\nfull")[2].partition(b"avg60=")[2].split()
    if not stalled:
        return UNKNOWN, "the kernel does not measure it: boot with psi=1, or add pressure to CONDOR_HOOKS_HEALTH_SKIP"
    return at_most(float(stalled[0]), most_percent, "% of time stalled on memory", was_failing)


def checks(settings: Settings) -> Checks:
    limits = zip((memory, swap, load, pressure), SETTINGS)
    return {check.__name__: partial(check, settings.number(limit)) for check, limit in limits}
