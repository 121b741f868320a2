"""Where a job could tell that it runs under our wrapper."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...htcondor import hazards
from ...htcondor.site import Site
from ...meter.wrapper.failed_start import ATTRIBUTE
from ...system.layout import Layout
from .. import switches
from ..enabling import RESTART_STARTD
from .finding import Finding, Findings

_POLICY = re.compile(r"(STARTD\.|SLOT\w+_)?(PREEMPT|WANT_HOLD|WANT_SUSPEND|MAXJOBRETIREMENTTIME)(_VANILLA)?")
_OF_CODE_6 = re.compile(r"HoldReasonCode *(==|=\?=|is) *6\b", re.IGNORECASE)
_NO_DELAY = {"WANT_SUSPEND": "false", "MAXJOBRETIREMENTTIME": "0"}  # with these values the hold still comes at once


def _uses_wrapper(site: Site) -> bool:
    return site.runs("STARTD") and site.macros().get("CONDOR_HOOKS_ROUTE_IN_USE") == "wrapper"


def _failed_start(site: Site) -> Findings:
    if not _uses_wrapper(site):
        return
    for macro, value in site.macros("STARTD").items():
        policy = _POLICY.fullmatch(macro)
        if policy and value and ATTRIBUTE not in value and value.lower() != _NO_DELAY.get(policy[2]):
            problem = (
                f"{macro} (in {site.where(macro, 'STARTD')}) replaces the policy that holds a job whose program "
                "cannot start. Unless its access point has job-pid, such a job completes with 126 or 127."
            )
            fix = f"Set it as plain {policy[2]}."
            yield Finding("warning", "failed-start", problem, fix)


def _release_rules(site: Site) -> Findings:
    """The plain SYSTEM_PERIODIC_RELEASE is asked as if the code were 6, but a configuration cannot do so for a list."""
    if not site.runs("SCHEDD") or not {"job-usage", "job-pid"}.intersection(site.enabled):
        return
    for macro, value in site.macros("SCHEDD").items():
        if macro.startswith("SYSTEM_PERIODIC_RELEASE_") and "CONDORHOOKS" not in macro and _OF_CODE_6.search(value):
            problem = f"{macro} looks for hold code 6, but under the wrapper a program that cannot start has code 21."
            yield Finding("warning", "failed-start", problem, "Move that rule into plain SYSTEM_PERIODIC_RELEASE.")


def notes(site: Site) -> Iterator[str]:
    """What is no fault of the set-up, so that it does not count toward the exit status."""
    if not _uses_wrapper(site):
        return
    if _startd_predates_the_snippet(site):
        yield (
            "[small-stack] The startd has not restarted since job-usage was enabled or installed. If it never has "
            "under this version, a job with a stack_size of 262144 or less crashes its starter. "
            f"Run `{RESTART_STARTD}` when it suits you."
        )
    if site.slot_ad()[0].boolean("HasSingularity"):
        yield (
            "[container-shell] condor_ssh_to_job enters an Apptainer job, but if that has a PID namespace, the shell "
            "lacks the job's variables. The starter looks for the job at a fixed depth, and our wrapper adds a level."
        )
    if hazards.starter_overwrites_job_pid(site.version):
        yield (
            "[job-pid] On this HTCondor, JobPid can be the wrapper's in a job that sets WantIOProxy or "
            "WantRemoteUpdates, unless its access point has job-pid. ChirpJobPid is always the program's."
        )
    yield (
        "[wrapper] A job can tell that it is wrapped if it sets LD_DEBUG or LD_SHOW_AUXV, "
        "or if its kill_sig is SIGQUIT or SIGINT and comes in the instant in which bash drops it. See docs/meter.md."
    )


def _startd_predates_the_snippet(site: Site) -> bool:
    """It reads its job transforms only when it starts."""
    started = site.slot_ad()[0].integer("DaemonStartTime")
    layout = Layout.in_use()
    files = (layout.snippet("job-usage"), switches.path_of(switches.config_folder(None), "job-usage"))
    return bool(started and any(path.exists() and int(path.stat().st_ctime) > started for path in files))


CHECKS = (_failed_start, _release_rules)
