"""What the starter is told to run, and whether that harms jobs or loses their figures."""

from __future__ import annotations

import re

from ...htcondor import hazards
from ...htcondor.site import OUR_KEYWORD, Site
from ...system import procfs
from ..interpreter import text_of
from .finding import Finding, Findings


def _hazards(site: Site) -> Findings:
    version = ".".join(map(str, site.version))
    uses_cgroups = bool(site.get("BASE_CGROUP", "STARTER"))
    for macro, path in site.starter_hooks().items():
        hook = f"{macro} (in {site.where(macro)})"
        if not macro.endswith("_JOB_EXIT"):
            if uses_cgroups and hazards.early_hook_loses_cgroup(site.version):
                problem = (
                    f"On HTCondor {version}, {hook} leaves each job without a cgroup, and so without a memory limit."
                )
                yield Finding("error", "hook-loses-cgroup", problem, "Remove the hook, or upgrade to 24.8.1 or later.")
        elif uses_cgroups and hazards.exit_hook_kills_machine(site.version):
            problem = f"On HTCondor {version}, the end of {hook} makes the starter kill every process on this machine."
            fix = "Remove the hook now, or upgrade to 23.10.21, 24.0.5, 24.5 or later."
            yield Finding("error", "exit-hook-kills-machine", problem, fix)
        elif hazards.exit_hook_ends_starter(site.version):
            problem = (
                f"On HTCondor {version}, {hook} harms jobs that transfer files. If it exits, they rerun for ever. "
                "If it waits and the slot is vacated meanwhile, they count as completed and their output is lost."
            )
            fix = "Remove the hook. A job wrapper can do its work after the job."
            # With so short a timeout, a hook of the site's may be one that waits. Ours always exits.
            may_wait = site.get(f"{macro}_TIMEOUT", "STARTER") in ("1", "2") and "condor-hooks" not in text_of(path)
            yield Finding("warning" if may_wait else "error", "exit-hook-reruns-jobs", problem, fix)
        elif macro.startswith(OUR_KEYWORD) and not hazards.early_hook_loses_cgroup(site.version):
            problem = (
                f"With {hook}, a job that is vacated as it ends can lose the output that it transfers, "
                "and one that ends while its access point is away runs again."
            )
            fix = "Unset CONDOR_HOOKS_EXIT_HOOK, unless your jobs transfer no files."
            yield Finding("warning", "exit-hook-loses-output", problem, fix)


def _shadowing(site: Site) -> Findings:
    if "job-usage" not in site.enabled:
        return
    if site.get("CONDOR_HOOKS_ROUTE_IN_USE") == "wrapper":
        for macro in site.overriding_wrappers():
            problem = f"{macro} (in {site.where(macro)}) replaces our wrapper, so its jobs are not measured."
            yield Finding("error", "shadowed", problem, "Set it as plain USER_JOB_WRAPPER, and both will run.")
        return
    fix = "Unset CONDOR_HOOKS_ROUTE, and the meter will run as the job's wrapper."
    for macro in site.own_hook_settings()[:1]:
        which, level = (
            ("no job is", "error") if macro.endswith("KEYWORD") else ("jobs that ask for it are not", "warning")
        )
        yield Finding(
            level, "shadowed", f"{macro} (in {site.where(macro)}) replaces {OUR_KEYWORD}, so {which} measured.", fix
        )


def _cgroups(site: Site) -> Findings:
    if not site.runs("STARTD"):
        return
    mounts = procfs.read("/proc/self/mounts")
    has_memory = re.search(rb" cgroup \S*\bmemory\b", mounts) or b"memory" in procfs.read(
        "/sys/fs/cgroup/cgroup.controllers"
    )
    effect = "so jobs get no cgroup, and a peak is exact only for one process on the wrapper route."
    if not has_memory:
        fix = "Mount /sys/fs/cgroup with the memory controller. In a container, have it delegated."
        yield Finding("warning", "cgroups", f"No memory cgroup is mounted, {effect}", fix)
    if not site.get("BASE_CGROUP", "STARTER"):
        yield Finding("warning", "cgroups", f"BASE_CGROUP is empty, {effect}", "Set BASE_CGROUP = htcondor.")


def _chirp(site: Site) -> Findings:
    level = "error" if "job-usage" in site.enabled else "warning"
    for macro, effect, macro_level in (
        ("ENABLE_CHIRP", "no figure reaches a job's ad", level),
        ("ENABLE_CHIRP_DELAYED", "most jobs get no figures", level),
        ("ENABLE_CHIRP_UPDATES", "JobPid and live figures do not reach condor_q", "warning"),
    ):
        if site.is_off(macro, "STARTER"):
            yield Finding(
                macro_level,
                "chirp",
                f"{macro} is off (in {site.where(macro, 'STARTER')}), so {effect}.",
                f"Set {macro} = true.",
            )
    prefixes = site.get("CHIRP_DELAYED_UPDATE_PREFIX", "STARTER")
    if not {"chirp*", "*"} & set(re.split(r"[\s,]+", prefixes.lower())):
        yield Finding(
            level, "chirp", f"CHIRP_DELAYED_UPDATE_PREFIX = {prefixes} refuses our attributes.", "Add Chirp* to it."
        )


CHECKS = (
    _hazards,
    _shadowing,
    _cgroups,
    _chirp,
)
