"""The site's own checks, with Nagios's exit codes."""

from __future__ import annotations

import os
import shlex
from functools import partial

from ...htcondor.settings import Setting, Settings
from ...system.scripts import executables_in, run_script
from ..environment import find_program
from ..runner import timeout_of
from ..verdicts import FAILED, OK, ROOT_PATH, WARNING, Checks, Verdict

CHECK_DIR = Setting("HEALTH_CHECK_DIR", "/etc/condor/health.d", "`site`: your own checks")
NAGIOS = Setting("HEALTH_NAGIOS", "", "`site`: Nagios plugins with their arguments, separated by `;`")
NHC = Setting(
    "HEALTH_NHC", "", "`site`: the command that runs LBNL's nhc, such as `/usr/sbin/nhc -c /etc/nhc/condor.conf`"
)
SETTINGS = (CHECK_DIR, NAGIOS, NHC)


def _is_nhc(program: str) -> bool:
    return os.path.basename(os.path.realpath(program)) == "nhc"


def site_check(command: list[str], timeout: float, was_failing: bool) -> Verdict:
    """0 is OK, 1 a warning, and all else a failure. A warning does not end a failure, and nhc fails with 1."""
    program, arguments = find_program(command[0], ROOT_PATH), command[1:]
    if _is_nhc(program):  # it would fail for being unable to write its log, or to mark the node, as condor
        arguments = ["-l", "-", *arguments, "MARK_OFFLINE=0"]
    script = run_script([program, *arguments], ROOT_PATH, timeout)
    can_warn = not was_failing and not any(map(_is_nhc, (program, *command[1:])))  # also behind sudo
    code = script.status or 0
    text = (script.stdout.strip() or script.stderr.strip()).partition("\n")[0].partition("|")[0].strip()
    level = code if code == OK or (code == WARNING and can_warn) else FAILED
    return level, text or (f"exit status {code}" if code >= 0 else f"crashed with signal {-code}")


def checks(settings: Settings) -> Checks:
    commands = [[path] for path in executables_in(settings.text(CHECK_DIR))]
    for line in (*settings.raw(NAGIOS).split(";"), settings.raw(NHC)):
        try:
            commands += filter(None, [shlex.split(line, comments=True)])
        except ValueError as error:
            settings.problems.append(f"the check `{line.strip()}` is left out: {error}")
    found: Checks = {}
    for command in commands:
        name = f"site {os.path.basename(command[0])}"
        found[f"{name} {len(found)}" if name in found else name] = partial(site_check, command, timeout_of(settings))
    return found
