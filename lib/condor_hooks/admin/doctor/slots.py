"""The gate, and what the probes have put in the slot ads."""

from __future__ import annotations

import re
import time

from ...classads import clean_text
from ...htcondor.site import Site
from ...probes.catalog import PROBES
from ...probes.runner import TIMEOUT
from ...system.units import format_duration
from .finding import Finding, Findings


def _gate(site: Site) -> Findings:
    if "health-gate" not in site.enabled:
        return
    if "health" not in site.enabled:
        yield Finding("error", "gate", "The gate never closes without the health probe.", "condor-hooks enable health")
    for macro in site.ungated_starts():
        problem = f"{macro} (in {site.where(macro, 'STARTD')}) drops the health gate, so a sick node takes jobs."
        yield Finding("error", "gate", problem, "Add `&& $(CONDOR_HOOKS_GATE:true)` to it.")


def _slot_ads(site: Site) -> Findings:
    probes = [name for name in PROBES if name in site.enabled]
    if not site.runs("STARTD") or not (probes or "job-usage" in site.enabled):
        return
    ad, complaint = site.slot_ad()
    if not ad:
        problem = f"The collector has no slot of this machine. {clean_text(complaint, 150)}".strip()
        yield Finding(
            "warning", "slot-ads", problem, "Start HTCondor, and check that condor_status lists this machine."
        )
        return
    reconfig = "Run condor_reconfig. If that does not help, try `condor-hooks probe` and read the StartLog."
    if "job-usage" in site.enabled and ad.string("CondorHooksRoute") != site.get("CONDOR_HOOKS_ROUTE_IN_USE"):
        yield Finding("warning", "slot-ads", "The slot ads lack the settings of job-usage.", "Run condor_reconfig.")
    if errors := ad.string("CondorHooksBlackHoleErrors"):
        yield Finding(
            "warning", "settings", f"black-hole reports: {clean_text(errors)}", "Correct that, and run condor_reconfig."
        )
    verdicts = {ad.boolean("NODE_IS_HEALTHY"), ad.boolean("CondorHooksIsHealthy")}
    if verdicts == {True, False} and ad.string("CondorHooksBlackHole") != "closed":
        problem = (
            "The site publishes a NODE_IS_HEALTHY that differs from ours, CondorHooksIsHealthy. Either closes the gate."
        )
        yield Finding("warning", "clash", problem, "Move the site's check into health.d, to have one verdict.")
    for name in probes:
        last_run = ad.integer(f"{PROBES[name].prefix}LastRun")
        period = _seconds(site.get(f"STARTD_CRON_{PROBES[name].cron_name}_PERIOD", "STARTD"))
        allowed = (
            2 * period
            + _seconds(site.get("UPDATE_INTERVAL", "STARTD"))
            + _seconds(site.get(TIMEOUT.macro) or TIMEOUT.default)
        )
        errors = ad.string(f"{PROBES[name].prefix}Errors")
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


CHECKS = (
    _gate,
    _slot_ads,
)
