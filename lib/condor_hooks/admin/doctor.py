"""`condor-hooks doctor`: what is wrong with the live configuration, each finding with its fix."""

from __future__ import annotations

import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .. import hazards
from ..classads import clean_text, parse_ad
from ..errors import UserError
from ..history.spool import Spool
from ..probes.main import STATUS_PREFIXES
from ..units import format_duration
from ..usage import procfs
from .install import interpreter_problem
from .layout import Layout
from .probe import CRON_NAMES
from .site import OUR_KEYWORD, Site, condor_tool
from .snippets import RESTART_SCHEDD

EXIT_STATUS = {"warning": 1, "error": 2, "unknown": 3}  # as Nagios has them
_BACKLOG_SECONDS = 60


@dataclass(frozen=True)
class Finding:
    level: str
    check: str
    problem: str
    fix: str


Findings = Iterator[Finding]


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
            timeout = site.get(f"{macro}_TIMEOUT", "STARTER")
            is_ours = Path(path).name == "job_exit" and "condor-hooks" in _text_of(path)
            if not (is_ours and timeout in ("1", "2")):
                problem = (
                    f"On HTCondor {version}, if {hook} exits, so does the starter, and jobs that transfer files rerun "
                    f"for ever. If it stays, each job waits {timeout or 30} s."
                )
                fix = f"Set {macro}_TIMEOUT = 2, and have the hook stay alive until it is killed, as job_exit does."
                level = "warning" if is_ours or timeout in ("1", "2") else "error"
                yield Finding(level, "exit-hook-reruns-jobs", problem, fix)


def _text_of(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read(4096)
    except OSError:
        return ""


def _programs(site: Site) -> dict[str, str]:
    """What HTCondor is told to run: every starter hook and wrapper, and our cron jobs."""
    ours = {
        name: path
        for name, path in site.macros().items()
        if re.fullmatch(r"\w+_CRON_CONDOR_HOOKS_\w+_EXECUTABLE", name)
    }
    wrappers = {name: site.macros().get(name, "") for name in ("USER_JOB_WRAPPER", "STARTER.USER_JOB_WRAPPER")}
    return {name: path for name, path in {**site.starter_hooks(), **wrappers, **ours}.items() if path}


def _permissions(site: Site) -> Findings:
    for macro, text in _programs(site).items():
        path = Path(text)
        if not os.path.isfile(path):
            yield Finding(
                "error",
                "permissions",
                f"{macro} names {path}, which is missing.",
                "Install it again, or remove the setting.",
            )
            continue
        for place in (path, path.parent):
            if place.stat().st_mode & stat.S_IWOTH:
                problem = f"{place} is world-writable: HTCondor refuses such a hook, and anyone could change {macro}."
                yield Finding("error", "permissions", problem, f"chmod o-w {place}")
        is_shared = path.stat().st_uid == 0  # in a personal HTCondor, jobs run as the owner
        closed = [folder for folder in path.parents if is_shared and not folder.stat().st_mode & stat.S_IXOTH]
        needed = 0o505 if is_shared else 0o500
        if path.stat().st_mode & needed != needed or closed:
            yield Finding(
                "error", "permissions", f"Jobs' users cannot run {path} ({macro}).", f"chmod a+rx {[*closed, path][0]}"
            )


def _interpreter(site: Site) -> Findings:
    scripts = [*_programs(site).values(), str(Layout.in_use().libexec / "job_exit")]
    pattern = re.compile(r"^hooks_python='(.*)'\nhooks_lib='(.*)'$", re.MULTILINE)
    for python, lib in sorted({found.groups() for path in scripts if (found := pattern.search(_text_of(path)))}):
        load = (
            f"import sys; sys.path.insert(0, {lib!r}); import condor_hooks.job.parent_meter, condor_hooks.job.resident"
        )
        if reason := interpreter_problem(python, load):
            problem = f"Jobs' users cannot run {python} with {lib} ({reason}), so nothing is measured."
            yield Finding(
                "error", "interpreter", problem, "Run `condor-hooks install --python /usr/bin/python3` as root."
            )


def _shadowing(site: Site) -> Findings:
    if "job-usage" not in site.enabled:
        return
    if site.get("CONDOR_HOOKS_ROUTE_IN_USE") == "wrapper":
        for macro in site.overriding_wrappers():
            problem = f"{macro} (in {site.where(macro)}) replaces our wrapper, so its jobs are not measured."
            yield Finding("error", "shadowed", problem, "Set it as plain USER_JOB_WRAPPER, and both will run.")
        return
    fix = "Run `condor-hooks disable job-usage`, then enable it again: it will take the wrapper route."
    for macro in site.own_hook_settings()[:1]:
        which, level = (
            ("no job is", "error") if macro.endswith("KEYWORD") else ("jobs that ask for it are not", "warning")
        )
        yield Finding(
            level, "shadowed", f"{macro} (in {site.where(macro)}) replaces {OUR_KEYWORD}, so {which} measured.", fix
        )


def _gate(site: Site) -> Findings:
    if "health-gate" not in site.enabled:
        return
    if "health" not in site.enabled:
        yield Finding("error", "gate", "The gate never closes without the health probe.", "condor-hooks enable health")
    for macro in site.ungated_starts():
        problem = f"{macro} (in {site.where(macro, 'STARTD')}) drops the health gate, so a sick node takes jobs."
        yield Finding("error", "gate", problem, "Add `&& $(CONDOR_HOOKS_GATE:true)` to it.")


def _slot_ads(site: Site) -> Findings:
    probes = [name for name in CRON_NAMES if name in site.enabled]
    if not site.runs("STARTD") or not (probes or "job-usage" in site.enabled):
        return
    machine = site.get("FULL_HOSTNAME")
    done = condor_tool(
        "condor_status", "-long", "-limit", "1", "-constraint", f'Machine == "{machine}" && !(DynamicSlot ?: false)'
    )
    ad = parse_ad(done.stdout.encode())
    if not ad:
        problem = f"The collector has no slot of {machine}. {clean_text(done.stderr, 150)}".strip()
        yield Finding(
            "warning", "slot-ads", problem, "Start HTCondor, and check that condor_status lists this machine."
        )
        return
    reconfig = "Run condor_reconfig. If that does not help, try `condor-hooks probe` and read the StartLog."
    if "job-usage" in site.enabled and ad.string("CondorHooksRoute") != site.get("CONDOR_HOOKS_ROUTE_IN_USE"):
        yield Finding("warning", "slot-ads", "The slot ads lack the settings of job-usage.", "Run condor_reconfig.")
    for name in probes:
        last_run = ad.integer(f"{STATUS_PREFIXES[name]}LastRun")
        period = _seconds(site.get(f"STARTD_CRON_{CRON_NAMES[name]}_PERIOD", "STARTD"))
        allowed = (
            2 * period
            + _seconds(site.get("UPDATE_INTERVAL", "STARTD"))
            + _seconds(site.get("CONDOR_HOOKS_PROBE_TIMEOUT") or "30")
        )
        errors = ad.string(f"{STATUS_PREFIXES[name]}Errors")
        if last_run is None:
            yield Finding("error", "slot-ads", f"The attributes of {name} are missing from the slot ads.", reconfig)
        elif time.time() - last_run > allowed:
            problem = (
                f"The attributes of {name} are stale: it last reported {format_duration(time.time() - last_run)} ago."
            )
            yield Finding("error", "slot-ads", problem, reconfig)
        if errors:
            yield Finding(
                "warning",
                "settings",
                f"{name} reports: {clean_text(errors, 2000)}",
                "Correct that, and run condor_reconfig.",
            )


def _seconds(text: str) -> int:
    found = re.fullmatch(r"(\d+)([smh]?)", text.lower())
    return int(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1) if found else 300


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


def _triggers(site: Site) -> Findings:
    if "job-finished" not in site.enabled:
        return
    spool = Spool(Path(site.get("CONDOR_HOOKS_FINISHED_DIR", "SCHEDD")))
    if site.get("PER_JOB_HISTORY_DIR", "SCHEDD") != str(spool.incoming):
        problem = (
            f"PER_JOB_HISTORY_DIR is changed in {site.where('PER_JOB_HISTORY_DIR', 'SCHEDD')}, so no trigger runs."
        )
        yield Finding("error", "shadowed", problem, "Remove that setting, or disable job-finished.")
    for backlog in spool.backlogs():
        age = time.time() - backlog.since
        if age > _BACKLOG_SECONDS or backlog.problem:
            waiting = f"{backlog.records} records have waited up to {format_duration(age)}"
            if backlog.trigger is None:
                yield Finding(
                    "error",
                    "backlog",
                    f"{waiting} in {spool.incoming}.",
                    f"Run `{RESTART_SCHEDD}`, and look for CONDOR_HOOKS_FINISHED in the SchedLog.",
                )
            else:
                problem = f"{waiting} for the trigger {backlog.trigger}. {clean_text(backlog.problem)}".strip()
                yield Finding(
                    "warning", "backlog", problem, f"Mend the trigger, or remove it and {spool.queue(backlog.trigger)}."
                )


_CHECKS: tuple[Callable[[Site], Findings], ...] = (
    *(_hazards, _permissions, _interpreter, _shadowing, _gate),
    *(_slot_ads, _cgroups, _chirp, _triggers),
)


def examine() -> list[Finding]:
    site = Site()
    try:
        site.macros()
    except UserError as error:
        return [Finding("unknown", "configuration", str(error), "Run this again once condor_config_val works.")]
    findings: list[Finding] = []
    for check in _CHECKS:
        try:
            findings += check(site)
        except (UserError, OSError) as error:
            findings.append(
                Finding("unknown", check.__name__.strip("_").replace("_", "-"), str(error), "Run this as root.")
            )
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.level)


def show(as_json: bool) -> int:
    findings = examine()
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2))
    else:
        levels = [finding.level for finding in findings]
        print(", ".join(f"{levels.count(level)} {level}" for level in dict.fromkeys(levels)) or "OK: nothing is wrong.")
        for finding in findings:
            print(f"\n{finding.level.upper()} [{finding.check}] {finding.problem}\n  Fix: {finding.fix}")
    return EXIT_STATUS[findings[0].level] if findings else 0
