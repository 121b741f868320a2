"""The site's own checks, with Nagios's exit codes."""

from __future__ import annotations

import os
from functools import partial

from ...htcondor.settings import Setting, Settings
from ...system.scripts import executables_in, run_script
from ..runner import timeout_of
from ..verdicts import FAILED, OK, ROOT_PATH, WARNING, Checks, Verdict

CHECK_DIR = Setting("HEALTH_CHECK_DIR", "/etc/condor/health.d", "`site`: your own checks")
SETTINGS = (CHECK_DIR,)


def site_check(path: str, timeout: float, was_failing: bool) -> Verdict:
    """0 is OK, 1 a warning, and all else a failure. A warning does not end a failure."""
    script = run_script([path], ROOT_PATH, timeout)
    code = script.status or 0
    text = (script.stdout.strip() or script.stderr.strip()).partition("\n")[0].partition("|")[0].strip()
    level = code if code == OK or (code == WARNING and not was_failing) else FAILED
    return level, text or (f"exit status {code}" if code >= 0 else f"crashed with signal {-code}")


def checks(settings: Settings) -> Checks:
    paths = executables_in(settings.text(CHECK_DIR))
    return {f"site {os.path.basename(path)}": partial(site_check, path, timeout_of(settings)) for path in paths}
