"""Whether the installed files can run, and the enabled snippets are in force."""

from __future__ import annotations

import os
import re
import stat
from pathlib import Path

from ...htcondor.site import Site
from ...system.layout import Layout
from ..interpreter import interpreter_of, interpreter_problem
from ..snippets import SNIPPETS
from .finding import Finding, Findings


def _programs(site: Site) -> dict[str, str]:
    """What HTCondor is told to run: every starter hook and wrapper, and our cron jobs and daemons."""
    ours = {
        name: path
        for name, path in site.macros().items()
        if re.fullmatch(r"\w+_CRON_CONDOR_HOOKS_\w+_EXECUTABLE|CONDOR_HOOKS_(AUTOSIZE|METRICS)", name)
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
    for python, lib in sorted({found for path in scripts if (found := interpreter_of(path))}):
        load = f"import sys; sys.path.insert(0, {lib!r}); import condor_hooks.meter.wrapper.parent_meter"
        if reason := interpreter_problem(python, load):
            problem = f"Jobs' users cannot run {python} with {lib} ({reason}), so nothing is measured."
            yield Finding(
                "error", "interpreter", problem, "Run `condor-hooks install --python /usr/bin/python3` as root."
            )


def _snippets(site: Site) -> Findings:
    for name in site.enabled:
        for problem, fix in SNIPPETS[name].faults(site, Layout.in_use()) if name in SNIPPETS else ():
            yield Finding("error", "snippets", problem, fix)


CHECKS = (
    _permissions,
    _interpreter,
    _snippets,
)
