"""The rarer holds."""

from __future__ import annotations

from ...jobs.holds import Stop
from ..finding import SITE
from .reasons import Told, with_reason

_TELL_ADMIN = "Show this to the admin."
_BY_CODE = {
    **dict.fromkeys((19, 48), Told("by the site's hook that prepares jobs", _TELL_ADMIN, SITE)),
    20: Told("for missing the deferral_time", "Submit again with a later time, or with a wider deferral_window."),
    22: Told("because the job's log cannot be written", "Check that the log's folder exists, and has room."),
    23: Told("because the owner's account cannot be used", _TELL_ADMIN, SITE),
    25: Told("for a bad cron schedule", "Correct the cron_* commands in the submit file."),
    36: Told("because a checkpoint failed", "Check checkpoint_exit_code and transfer_checkpoint_files."),
}


def explain(stop: Stop) -> Told:
    told = _BY_CODE.get(stop.code or 0) or Told(f"with code {stop.code}" if stop.code else "with no code")
    return told._replace(clause=with_reason(told.clause, stop))
