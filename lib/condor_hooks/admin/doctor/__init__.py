"""`condor-hooks doctor`: what is wrong with the live configuration, each finding with its fix."""

from __future__ import annotations

from ...htcondor.site import Site
from ...system.errors import UserError
from ...system.layout import has_tools
from . import files, slots, starter, wrapper
from .finding import Finding

_CHECKS = (*starter.CHECKS, *wrapper.CHECKS, *files.CHECKS, *slots.CHECKS)


def examine() -> list[Finding]:
    site = Site()
    try:
        site.macros()
    except UserError as error:
        return [Finding("unknown", "configuration", str(error), "Run this again once condor_config_val works.")]
    findings: list[Finding] = []
    checks = list(_CHECKS)
    if has_tools():
        from . import access_point

        checks += access_point.CHECKS
    for check in checks:
        try:
            findings += check(site)
        except (UserError, OSError) as error:
            findings.append(
                Finding("unknown", check.__name__.strip("_").replace("_", "-"), str(error), "Run this as root.")
            )
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.level)


def notes() -> list[str]:
    try:
        return list(wrapper.notes(Site()))
    except (UserError, OSError):  # a finding says why
        return []
