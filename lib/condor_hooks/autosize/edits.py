"""An edit, and the attributes that each kind of change sets. Values are ClassAd text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..classads import clean_text, format_value
from ..htcondor import codes
from ..jobs.holds import OUR_REMARK
from ..resources.usage import Sized
from ..sizing.run import JobId
from .job import Job
from .settings import GAVE_UP, PAUSES, REASON, WAITS_UNTIL, original_of, written_of

Values = dict[str, str]
# Nextflow asks for the queue once a minute, and the schedd looks at a job's policy as often.
_PAUSE_AFTER_SECONDS, _PAUSE_SECONDS, _PAUSE_SUBCODE = 120, 70, 270
_PAUSE_REASON = "autosize holds this task briefly, or Nextflow would fail it for waiting to start again"


@dataclass
class Edit:
    seen: Mapping[str, str | None]  # it is made only where the job is still so
    values: Values  # none, for a job that is only to be released
    release: bool = False
    ids: list[JobId] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the log: what it does to each kind of job, and why


def quoted(text: str) -> str:
    return format_value(clean_text(text, 900).rstrip("\\")).decode(errors="replace")


def requesting(job: Job, resource: Sized, amount: int, reason: str) -> Values:
    values = {resource.attribute: str(amount), written_of(resource): str(amount), REASON: quoted(reason)}
    if job.text(original_of(resource)) is None:
        values[original_of(resource)] = job.text(resource.attribute) or "0"
    return values


def pausing() -> Values:
    """Nextflow fails a task that has started and is then idle for long, but it waits for a held one."""
    waited = "time() - EnteredCurrentStatus"
    return {
        PAUSES: f"JobStatus == {codes.IDLE} && {waited} > {_PAUSE_AFTER_SECONDS}",
        "PeriodicHold": PAUSES,
        "PeriodicHoldReason": quoted(_PAUSE_REASON),
        "PeriodicHoldSubCode": str(_PAUSE_SUBCODE),
        "PeriodicRelease": f"HoldReasonCode =?= {codes.JOB_POLICY} && HoldReasonSubCode =?= {_PAUSE_SUBCODE} "
        f"&& {waited} > {_PAUSE_SECONDS}",
    }


def ending_its_wait() -> Values:
    return {WAITS_UNTIL: "0"}


def leaving_held(job: Job, reason: str, is_at_a_cap: bool) -> Values:
    """A site's policy may go by a hold's reason, so that is added to only where the hold is for the resource."""
    values = {REASON: quoted(reason), GAVE_UP: job.text("EnteredCurrentStatus") or "0"}
    if is_at_a_cap and job.outcome.why:
        values["HoldReason"] = quoted(f"{clean_text(job.outcome.why.reason, 500)}{OUR_REMARK}{reason})")
    return values
