"""A bet: a lower request for a job's first run, written so that HTCondor itself undoes it if that run ends badly.

The job is then held, released, and run as it was submitted. None of that needs autosize to be running.
"""

from __future__ import annotations

import re

from ..classads.expressions import references, with_names_replaced
from ..htcondor import codes
from ..pool.policies import JOB_POLICIES
from ..resources.memory import MEMORY
from .edits import Values, quoted
from .job import Job
from .settings import BET, CUT, ENDED_BADLY, FITS, KEPT_CLAIM, ORIGINAL, REASON, RELEASES, written_of

# A running autosize gets this long to put the plain number back, as some programs read it from the ad's text.
RELEASE_SECONDS = 10
# The schedd sets JobLastStartDate at a job's second start. Its counts of starts also rise when it only reconnects.
_HAS_STARTED_ONCE = "JobCurrentStartDate =!= undefined && JobLastStartDate =?= undefined"
_IS_QUEUED = f"(JobStatus == {codes.IDLE} || JobStatus == {codes.HELD})"
_IS_OVER = f"(JobLastStartDate =!= undefined || JobCurrentStartDate =!= undefined && {_IS_QUEUED})"
_HAS_FAILED = "ExitBySignal =?= true || ExitCode =!= (JobSuccessExitCode ?: 0)"
_LOST_A_CHILD = "ChirpOomKills > 0 && ChirpUsageRunStart == JobCurrentStartDate"
_UNDOING = {
    CUT: f"{_IS_OVER} ? 0 : {ORIGINAL} - {BET}",
    ENDED_BADLY: f"(!{_IS_OVER} && RequestMemory == {BET} && ({_HAS_FAILED} || {_LOST_A_CHILD})) =?= true",
    # A hold that comes while the job is idle did not end the lowered run, and may well come again.
    RELEASES: f"({_HAS_STARTED_ONCE} && LastJobStatus != {codes.IDLE} "
    f"&& time() - EnteredCurrentStatus >= {RELEASE_SECONDS}) =?= true",
}
_ADDED_TO = {"OnExitHold": ENDED_BADLY, "PeriodicRelease": RELEASES}
# What a job's own policy may count its tries by, and when the lowered run is among them.
COUNTS = {
    **dict.fromkeys(("NumJobStarts", "NumShadowStarts", "JobRunCount", "NumHolds"), _IS_OVER),
    "NumJobCompletions": f"{_IS_OVER} && NumHoldsByReason.JobPolicy > 0",
}
_OUR_COUNTS = {name.lower(): f"AutoSize{name}" for name in COUNTS}
# The job's own attributes that every bet changes.
REWRITTEN = ("RequestMemory", "Requirements", *_ADDED_TO)


def placing(job: Job, mb: int) -> Values:
    """For a job that has not run. The submitter's request comes first, for a program that takes the first number."""
    original = (job.text(ORIGINAL) if job.was_sized(MEMORY) else job.text("RequestMemory")) or "0"
    values = {
        "RequestMemory": f"{original if original.isdecimal() else f'({original})'} - {CUT}",
        ORIGINAL: original,
        written_of(MEMORY): str(mb),
        BET: str(mb),
        **_UNDOING,
    }
    for name in JOB_POLICIES:
        own = _own_policy(job, name)
        counted = [count for count in COUNTS if count.lower() in references(own or "")]
        for count in counted:
            values[_OUR_COUNTS[count.lower()]] = f"({COUNTS[count]} && {count} > 0) =?= true ? {count} - 1 : {count}"
        own = own and with_names_replaced(own, _OUR_COUNTS)
        if name in _ADDED_TO:
            values[name] = f"({own or 'false'}) =?= true || {_ADDED_TO[name]}"
        elif own and counted:
            values[name] = own
    return values


def withdrawing(job: Job) -> Values:
    """For a job that has not run: its policies as its submitter had them. The caller puts the request back."""
    values = {name: own for name in JOB_POLICIES if (own := _own_policy(job, name)) and own != job.text(name)}
    # A person may have added to those expressions since, so what they refer to stays, and has no effect.
    inert = {BET: "undefined", CUT: "0", ENDED_BADLY: "false", RELEASES: "false"}
    inert.update({_OUR_COUNTS[count.lower()]: count for count in COUNTS})
    values.update({name: text for name, text in inert.items() if job.text(name)})
    return values


def giving_back(job: Job, reason: str) -> Values:
    """The submitter's request again. A job that has had its lowered run keeps the policies that allow for it."""
    values = {"RequestMemory": job.text(ORIGINAL) or "0", written_of(MEMORY): "undefined", REASON: quoted(reason)}
    return values if job.has_run else {**values, **withdrawing(job)}


def _own_policy(job: Job, name: str) -> str | None:
    text = job.text(name)
    if text is None:
        return None
    if added := re.fullmatch(rf"\((.*)\) (?:=\?=|is) true \|\| (?:{ENDED_BADLY}|{RELEASES})", text):
        text = added[1]
    return with_names_replaced(text, {ours.lower(): count for count, ours in zip(COUNTS, _OUR_COUNTS.values())})


def refusing_large_slots(job: Job, clause: str) -> Values:
    """The schedd would reuse its claims on the old, large slots, and so a lower request would free nothing."""
    requirements = job.text("Requirements") or "true"
    return {FITS: clause} if FITS in requirements else {FITS: clause, "Requirements": f"({requirements}) && {FITS}"}


def clause_against_large_slots(now: int) -> str:
    """A slot that is cut from now on must always do, whatever its size, as a site may round requests up."""
    is_old_and_large = f"TARGET.Memory >= 2 * RequestMemory && TARGET.EnteredCurrentState < {now}"
    return f"(TARGET.DynamicSlot && {is_old_and_large}) =!= true"


def freeing_its_claim(job: Job) -> Values:
    return {KEPT_CLAIM: job.text("KeepClaimIdle") or "0", "KeepClaimIdle": "0"}


def leaving_slots_alone(job: Job) -> Values:
    """The reverse of the last three."""
    values = {FITS: "true"} if job.text(FITS) not in (None, "true") else {}
    if guarded := re.fullmatch(rf"\((.*)\) && {FITS}", job.text("Requirements") or ""):
        values["Requirements"] = guarded[1]
    if kept := job.text(KEPT_CLAIM):
        values.update({"KeepClaimIdle": kept, KEPT_CLAIM: "undefined"})
    return values
