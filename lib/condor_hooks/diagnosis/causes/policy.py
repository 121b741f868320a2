"""An expression of the job's, the access point's or the machine's fired."""

from __future__ import annotations

import re

from ...htcondor import codes
from ...jobs.holds import Cause, Stop
from ..finding import SITE, Edit, Finding
from ..job import Job
from .reasons import Told, plain, with_reason

_QUOTED = re.compile(r"The (job attribute|system macro) (\w+) expression '(.*)' evaluated to (\w+)", re.DOTALL)
_OWN_FIX = "Change the job so that it keeps to the policy, or change the policy in the submit file."
_SITE_FIX = "Change the job so that it keeps to the policy, or ask the admin."


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.POLICY:
        return None
    if found := _QUOTED.search(stop.reason):
        is_own = found[1] == "job attribute"
        name = f"the submit file's {_submit_command(found[2])}" if is_own else f"the access point's {found[2]}"
        if found[4] == "UNDEFINED":
            fix = "It uses an attribute that the job lacks. Guard that with =?= or ?:."
            return Told(f"because {name} has no value: {plain(found[3])}", fix)
        return Told(f"by {name}: {plain(found[3])}", _OWN_FIX if is_own else _SITE_FIX)
    if stop.code == codes.JOB_POLICY:
        return Told(with_reason("by the submit file's policy", stop), _OWN_FIX)
    if stop.code == codes.SYSTEM_POLICY:
        return Told(with_reason("by the access point's policy", stop), _SITE_FIX)
    if stop.code == codes.STARTD_POLICY and not plain(stop.reason):
        return Told(
            "by the machine's WANT_HOLD policy, which gives no reason", "Ask the admin what that policy is.", SITE
        )
    if stop.code == codes.STARTD_POLICY:
        return Told(with_reason("by the machine's policy", stop), _SITE_FIX)
    # A removal has no code, so a reason in its author's own words does not tell whose it is.
    return Told(with_reason("with the reason", stop))


def look_closer(finding: Finding, jobs: list[Job]) -> None:
    """A queued job keeps its own policy, which would hold it again."""
    found = _QUOTED.search(jobs[0].stop.reason)
    if found and found[2] == "PeriodicHold" and jobs[0].can_be_released:
        finding.fix += " The queued jobs keep their policy, so the commands take it from them."
        finding.edits, finding.releases = [Edit(found[2], "false")], True


def _submit_command(attribute: str) -> str:
    """periodic_hold for PeriodicHold."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", attribute).lower()
