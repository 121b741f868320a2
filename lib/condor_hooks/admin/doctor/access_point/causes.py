"""Whether the site's own causes, which `why` and the report would otherwise pass over in silence, can be used."""

from __future__ import annotations

import re

from ....htcondor.site import Site
from ..finding import Finding, Findings

_MACRO = re.compile(r"CONDOR_HOOKS_CAUSE_(\w+?)(?:_REASON|_FIX|_WHOSE)?")
_A_HELD_JOB = {"jobstatus": "5", "holdreasoncode": "1", "holdreasonsubcode": "0", "holdreason": '"via condor_hold"'}


def _site_causes(site: Site) -> Findings:
    written = {found[1] for macro in site.macros("SCHEDD") if (found := _MACRO.fullmatch(macro))}
    if not written:
        return
    # Only a site that has causes needs what these import.
    from ....diagnosis.site_causes import NAMES, configured
    from ....pool.ads import is_true

    causes = configured()
    for cause in causes:
        if cause.fault:
            yield _finding(
                f"The cause {cause.name} is not used: {cause.fault}.", f"Correct that in {site.where(NAMES)}."
            )
        elif is_true(cause.expression, {}) and is_true(cause.expression, _A_HELD_JOB):
            problem = f"{cause.macro} is true for any job, so it hides every other cause."
            yield _finding(problem, f"Narrow it, in {site.where(cause.macro)}.")
    for name in sorted(written - {"NAMES", *(cause.name.upper() for cause in causes)}):
        yield _finding(
            f"The cause {name} is not used, as {NAMES} does not list it.", f"Add {NAMES} = $({NAMES}) {name}"
        )


def _finding(problem: str, fix: str) -> Finding:
    return Finding("warning", "site-causes", problem, fix)


CHECKS = (_site_causes,)
