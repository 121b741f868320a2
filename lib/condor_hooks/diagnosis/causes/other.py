"""The rarer holds."""

from __future__ import annotations

from ...jobs.holds import Stop
from ..finding import SITE, USER
from .reasons import Told, with_reason

_TELL_ADMIN = "Show this to the admin."
_BY_CODE = {
    **dict.fromkeys((19, 48), ("by the site's hook that prepares jobs", _TELL_ADMIN)),
    20: ("for missing the deferral_time", "Submit again with a later time, or with a wider deferral_window."),
    22: ("because the job's log cannot be written", "Check that the log's folder exists, and has room."),
    23: ("because the owner's account cannot be used", _TELL_ADMIN),
    25: ("for a bad cron schedule", "Correct the cron_* commands in the submit file."),
    36: ("because a checkpoint failed", "Check checkpoint_exit_code and transfer_checkpoint_files."),
}


def explain(stop: Stop) -> Told:
    clause, fix = _BY_CODE.get(stop.code or 0, (f"with code {stop.code}" if stop.code else "with no code", ""))
    return Told(with_reason(clause, stop), fix, SITE if fix == _TELL_ADMIN else USER)
