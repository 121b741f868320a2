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
        """Whether the codes alone gave the cause."""
        return _cause_by_codes(self.code, self.subcode) is not None or self.code == codes.OUT_OF_RESOURCES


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
_MEMORY_LIMIT = re.compile(r"memory limit of (\d{1,12}) ?(?:megabytes|mb)", re.IGNORECASE)
_TIME_LIMIT = re.compile(r"maximum \((\d{1,12}) seconds\)")


@lru_cache(maxsize=4096)
def stop_of(code: float | None, subcode: float | None, reason: str | None) -> Stop:
    """With no code it is a removal. A cause that comes from the text is a guess, which outcome.py checks."""
    number, subnumber = (None if value is None else int(value) for value in (code, subcode))
    reason = (reason or "")[:_LONGEST_REASON].partition(OUR_REMARK)[0]
    cause = _cause_by_codes(number, subnumber) or _cause_by_text(number, reason)
    return Stop(cause, number, subnumber, reason)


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
    """In MB. A cgroup's hold and Docker's both name it."""
    found = _MEMORY_LIMIT.search(reason)
    return float(found[1]) if found else None


def time_limit_in(reason: str) -> float | None:
    """In seconds, as `use POLICY : Hold_If_Runtime_Exceeds` names it."""
    found = _TIME_LIMIT.search(reason)
    return float(found[1]) if found else None
