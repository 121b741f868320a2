"""An edit, and the attributes that each kind of change sets. Values are ClassAd text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..classads import clean_text, format_value
from ..htcondor import codes
from ..jobs.holds import OUR_REMARK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.run import JobId
from . import moments
from .job import Job, whole_number
from .settings import FITS, GAVE_UP, KEPT_CLAIM, KILLED, PAUSES, REASON, WAITS_UNTIL, original_of, written_of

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


def refusing_large_slots(job: Job, now: int) -> Values:
    """The schedd would reuse its claims on the old, large slots, and so a lower request would free nothing.

    A slot that is cut from now on must always do, whatever its size, as a site may round requests up.
    """
    is_old_and_large = f"TARGET.Memory >= 2 * RequestMemory && TARGET.EnteredCurrentState < {now}"
    values = {FITS: f"(TARGET.DynamicSlot && {is_old_and_large}) =!= true"}
    requirements = job.text("Requirements") or "true"
    if FITS not in requirements:
        values["Requirements"] = f"({requirements}) && {FITS}"
    return values


def holding_if_a_child_is_killed(job: Job) -> Values:
    """The kernel may kill one process of a lowered job, and the job then ends with its work half done."""
    was_killed = "ChirpOomKills > 0 && ChirpUsageRunStart == JobCurrentStartDate"
    values = {KILLED: f"({was_killed} && RequestMemory < {job.original(MEMORY)}) =?= true"}
    on_exit_hold = job.text("OnExitHold") or "false"
    if KILLED not in on_exit_hold:
        values["OnExitHold"] = f"({on_exit_hold}) =?= true || {KILLED}"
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


def freeing_its_claim(job: Job) -> Values:
    return {KEPT_CLAIM: job.text("KeepClaimIdle") or "0", "KeepClaimIdle": "0"}


def ending_its_wait() -> Values:
    return {WAITS_UNTIL: "0"}


def leaving_held(job: Job, reason: str, is_at_a_cap: bool) -> Values:
    """A site's policy may go by a hold's reason, so that is added to only where the hold is for the resource."""
    values = {REASON: quoted(reason), GAVE_UP: job.text("EnteredCurrentStatus") or "0"}
    if is_at_a_cap and job.outcome.why:
        values["HoldReason"] = quoted(f"{clean_text(job.outcome.why.reason, 500)}{OUR_REMARK}{reason})")
    return values


def giving_back(job: Job, now: int) -> Values:
    """For a job that has run and is back in the queue, if its submitter's request is now at least ours.

    It may have been evicted or have crashed for its memory, and an expression may be a plan to ask for more.
    """
    original = job.text(original_of(MEMORY))
    if not job.has_run or not job.was_sized(MEMORY) or original in (None, job.text("RequestMemory")):
        return {}
    is_enough = whole_number(original_of(MEMORY), moments.released(moments.at(job.ad, now))) >= job.request(MEMORY)
    return restoring(job, [MEMORY]) if is_enough else {}


def restoring(job: Job, resources: list[Sized]) -> Values:
    """All that the other functions set, as the submitter had it."""
    values = {REASON: quoted("the original request was restored")}
    for resource in resources:
        values[resource.attribute] = job.text(original_of(resource)) or "0"
        values[written_of(resource)] = "undefined"
    if guarded := re.fullmatch(rf"\((.*)\) && {FITS}", job.text("Requirements") or ""):
        values["Requirements"] = guarded[1]
    if guarded := re.fullmatch(rf"\((.*)\) (?:=\?=|is) true \|\| {KILLED}", job.text("OnExitHold") or ""):
        values["OnExitHold"] = guarded[1]
    if kept := job.text(KEPT_CLAIM):
        values.update({"KeepClaimIdle": kept, KEPT_CLAIM: "undefined"})
    # A person may have added to those expressions since.
    values.update({name: text for name, text in ((FITS, "true"), (KILLED, "false")) if job.text(name)})
    return values
