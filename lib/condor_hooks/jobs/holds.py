"""What a hold, an eviction or a removal was for. The codes decide, and the reason's text only where they cannot."""

from __future__ import annotations

import re
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from ..htcondor import codes


class Cause(Enum):
    """Each value completes "held for …"."""

    MEMORY = "memory"
    DISK = "disk"
    TIME = "run time"
    CPUS = "using too many cores"
    EXEC = "a program that could not start"
    INPUT = "an input file"
    OUTPUT = "an output file"
    CONTAINER = "its container"
    CREDENTIALS = "its credentials"
    PERSON = "a person's request"
    POLICY = "a policy"
    EVICTION = "an eviction"
    OTHER = "another reason"


class Stop(NamedTuple):
    cause: Cause
    code: int | None = None  # None for a removal, and for a kill that only the meter saw
    subcode: int | None = None
    reason: str = ""
    waited_as: int | None = None  # the status in which a policy on time found it, if that was not running

    @property
    def is_by_policy(self) -> bool:
        """By an expression of the job's or the schedd's, which picks its own subcodes."""
        return self.code in (codes.JOB_POLICY, codes.SYSTEM_POLICY)

    @property
    def is_by_the_kernel(self) -> bool:
        """At a cgroup's limit, and not by an expression that looked at a sample."""
        return self.code == codes.OUT_OF_RESOURCES

    @property
    def is_a_refusal(self) -> bool:
        """HTCondor counts it as an eviction, though the worker never took the job."""
        return self.code in codes.REFUSALS

    @property
    def is_certain(self) -> bool:
        """Whether the codes give its cause, and not only the words."""
        return _cause_by_codes(self.code, self.subcode) is self.cause or self.code == codes.OUT_OF_RESOURCES


_BY_CODE = {
    **dict.fromkeys((codes.BY_HAND, 15), Cause.PERSON),
    **dict.fromkeys((6, 14), Cause.EXEC),
    **dict.fromkeys((8, 10, 13, 16, 32), Cause.INPUT),
    **dict.fromkeys((7, 9, 12, 33), Cause.OUTPUT),
    **dict.fromkeys((35, 45, 1021), Cause.CONTAINER),
    **dict.fromkeys((46, 47), Cause.TIME),
    **dict.fromkeys((5, 27), Cause.POLICY),
    4: Cause.CREDENTIALS,
}
_BY_SUBCODE = {
    (codes.STARTD_POLICY, codes.CPUS_SUBCODE): Cause.CPUS,
    (codes.STARTD_POLICY, codes.MEMORY_SUBCODE): Cause.MEMORY,
    (codes.STARTD_POLICY, codes.RUN_TIME_SUBCODE): Cause.TIME,
    (codes.STARTD_POLICY, codes.DISK_SUBCODE): Cause.DISK,
    (codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE): Cause.MEMORY,
    (codes.OUT_OF_RESOURCES, codes.DISK_SUBCODE): Cause.DISK,
}
_EITHER_WAY = (12, 13)  # up to 9.x the receiver's and the sender's failure, whichever way the file went
_WITHOUT_A_CAUSE = (0, codes.SHADOW_EXCEPTION)
_TOLD_BY_TEXT = (None, codes.JOB_POLICY, codes.STARTD_POLICY, codes.SYSTEM_POLICY, codes.OUT_OF_RESOURCES)

OUR_REMARK = " (autosize: "  # what autosize adds to a hold's reason begins so
_LONGEST_REASON = 2000
_SLOT = re.compile(r"^error from \S+: *", re.IGNORECASE)
# A path, a machine's name and a GPU's memory may hold any of the words below.
_BESIDE_THE_POINT = re.compile(r"(?<![^\s'\"(])/\S*|\S*@\S*|(gpus?|cuda|device)[ _]?(out of )?memory\w*")
_WORDS = {
    Cause.MEMORY: re.compile(r"memory|\bmem\b|\boom\b|\bram\b|\brss\b|residentsetsize|imagesize"),
    Cause.DISK: re.compile(r"disk|scratch|quota"),
    Cause.TIME: re.compile(r"time\b|timeout|wall|duration|date\b|\bhours?\b|\bminutes?\b|\bdays?\b|too long"),
}
_BY_A_PERSON = re.compile(r"condor_rm|\(by user |python-initiated|othersjobremove|otherjobremove|removed by dagman")
_QUOTED = re.compile(r"expression '(.*)' evaluated to TRUE")
# With no reason from the site, the startd quotes all of WANT_HOLD, which does not show what in it fired.
_STOCK_HOLD = re.compile(r"(The startd put this job on hold\. *)?\(?At preemption time.*", re.DOTALL)
_SIZE = r"(\d{1,12}(?:\.\d+)?) ?(megabytes|[mg]i?b)\b"
_KERNELS_LIMIT = re.compile(rf"gone over (?:cgroup )?memory limit of {_SIZE}", re.IGNORECASE)  # a cgroup's or Docker's
_SITES_LIMIT = re.compile(
    rf"(?:limit|request(?:ed|_?memory)?|allocated|allowed)(?: memory)?(?: of| is| was)?[ :=(]*{_SIZE}", re.IGNORECASE
)
_SITES_USAGE = re.compile(rf"(?:used|usage|using)(?: of| is| was)?[ :=(]*{_SIZE}", re.IGNORECASE)
# Which way a file went. Up to 9.x a reason names the daemons, of which the starter is on the machine.
_TRANSFERS = (
    (Cause.INPUT, re.compile(r"Transfer input files failure")),  # from 10
    (Cause.OUTPUT, re.compile(r"Transfer output files failure")),  # from 10
    (
        Cause.INPUT,
        re.compile(r"(SHADOW|TOOL) at \S+ failed to send|STARTER( at \S+)? failed to (receive|write|create)"),
    ),
    (
        Cause.OUTPUT,
        re.compile(r"STARTER at \S+ failed to send|(SHADOW|TOOL)( at \S+)? failed to (receive|write|create)"),
    ),
)
_OF_A_PLUGIN = re.compile(r"FILETRANSFER:\d|non-zero exit \(\d+\) from")
_STOCK_LIMITS = {
    Cause.MEMORY: re.compile(
        r"gone over (cgroup )?memory limit|memory usage exceeded|out-of-memory event", re.IGNORECASE
    ),
    Cause.DISK: re.compile(r"disk usage exceeded|exceeded (allocated disk|request_disk)", re.IGNORECASE),
}
_TIME_LIMIT = re.compile(r"maximum \((\d{1,12}) seconds\)")


@lru_cache(maxsize=4096)
def stop_of(code: float | None, subcode: float | None, reason: str | None) -> Stop:
    """With no code it is a removal. A cause that comes from the text is a guess, which outcome.py checks."""
    number, subnumber = (None if value is None else int(value) for value in (code, subcode))
    reason = (reason or "")[:_LONGEST_REASON].partition(OUR_REMARK)[0]
    reason = _STOCK_HOLD.sub("", reason)
    cause = _cause_despite_codes(number, reason) or _cause_by_codes(number, subnumber) or _cause_by_text(number, reason)
    return Stop(cause, number, subnumber, reason)


def _cause_despite_codes(code: int | None, reason: str) -> Cause | None:
    """Where a code means one thing at one site or in one version, and another elsewhere."""
    if code == codes.STARTD_POLICY:  # its subcodes are the site's own
        named = causes_named_in(reason)
        return named[0] if len(named) == 1 and "cpu" not in reason.lower() and "execute '" not in reason else None
    if code in (*_EITHER_WAY, *_WITHOUT_A_CAUSE):
        for cause, wording in _TRANSFERS:
            if wording.search(reason):
                return cause
    if code in _WITHOUT_A_CAUSE:
        if _OF_A_PLUGIN.search(reason):
            return Cause.OUTPUT if "upload" in reason.lower() else Cause.INPUT
        return next((cause for cause, wording in _STOCK_LIMITS.items() if wording.search(reason)), None)
    return None


def _cause_by_codes(code: int | None, subcode: int | None) -> Cause | None:
    if code in _BY_CODE:
        return _BY_CODE[code]
    if code in _TOLD_BY_TEXT:
        return _BY_SUBCODE.get((code or 0, subcode or 0))
    return Cause.EVICTION if (code or 0) >= codes.FIRST_VACATE_CODE else Cause.OTHER


def _cause_by_text(code: int | None, reason: str) -> Cause:
    text = without_slot(reason).lower()
    if text.startswith("failed to execute"):
        return Cause.EXEC
    if code is None and (not text or _BY_A_PERSON.search(text)):
        return Cause.PERSON
    named = causes_named_in(text)
    if code == codes.OUT_OF_RESOURCES:  # older versions give it no subcode
        return Cause.DISK if Cause.DISK in named and Cause.MEMORY not in named else Cause.MEMORY
    return named[0] if len(named) == 1 else Cause.POLICY


def causes_named_in(reason: str) -> list[Cause]:
    text = _BESIDE_THE_POINT.sub(" ", without_slot(reason).lower())
    return [cause for cause, words in _WORDS.items() if words.search(text)]


def without_slot(reason: str) -> str:
    """The reason, without the "Error from slot1@host:" before it."""
    return _SLOT.sub("", reason)


def quoted_expression(reason: str) -> str | None:
    """The policy that fired, if its author gave it no reason of its own."""
    found = _QUOTED.search(reason)
    return found[1] if found else None


def memory_limit_in(reason: str) -> float | None:
    """In MB. A cgroup's hold and Docker's name it, and so do many sites' own reasons."""
    return _mb(_KERNELS_LIMIT.search(reason) or _SITES_LIMIT.search(reason))


def says_it_went_over(reason: str) -> bool | None:
    """By the kernel's word, or by a site's two figures. None if the reason does not say."""
    if _KERNELS_LIMIT.search(reason):
        return True
    used, limit = _mb(_SITES_USAGE.search(reason)), memory_limit_in(reason)
    return used >= limit if used and limit else None


def _mb(found: re.Match[str] | None) -> float | None:
    return float(found[1]) * (1024 if found[2][0] in "gG" else 1) if found else None


def time_limit_in(reason: str) -> float | None:
    """In seconds, as `use POLICY : Hold_If_Runtime_Exceeds` names it."""
    found = _TIME_LIMIT.search(reason)
    return float(found[1]) if found else None
