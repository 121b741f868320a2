"""Any other clause that no machine meets."""

from __future__ import annotations

from ...pool.match import Condition, Match
from ...pool.names import names_in
from ...text import shortened
from ..finding import IDLE, Finding
from ..requirements import Change
from .values import values_of

_MOST_NAMES = 4
_FIXES = {
    "filesystemdomain": "The machines do not share this file system. Set should_transfer_files = YES.",
    "hasfiletransferpluginmethods": "No machine can transfer that kind of URL. Check it, or ask the admin.",
    "availablegpus": "Ask less of the GPUs, in require_gpus and the gpus_minimum_* commands.",
}


def explain(match: Match, condition: Condition) -> Finding:
    of_slot = match.slot_names_in(condition)
    fix = next((_FIXES[name] for name in of_slot if name in _FIXES), "Change that clause, or do without it.")
    of_job = {
        name.key: name.spelled for name in names_in(condition.text) if not name.is_call and name.scope != "target"
    }
    evidence = [
        f"The job's {spelled} is {shortened(match.job.get(key, 'undefined'))}."
        for key, spelled in list(of_job.items())[:_MOST_NAMES]
        if key in match.job or key not in of_slot
    ]
    if of_slot.pop("availablegpus", None):
        # A machine publishes what its GPUs have in common under these names.
        wanted = (f"gpus_{name.key}" for name in names_in(match.job.get("requiregpus", "")))
        of_slot.update({name: match.slots.names[name] for name in wanted if name in match.slots.names})
    evidence += [values_of(match.slots, key, spelled) for key, spelled in list(of_slot.items())[:_MOST_NAMES]]
    # What condor_submit has added is needed, so the job would only fail without it.
    change = None if fix in _FIXES.values() else Change(dropped=condition.text)
    return Finding(IDLE, "requirements", f"because no machine meets {condition.shown}", evidence, fix, change=change)
