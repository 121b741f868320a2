"""Judgements on one job's values. They need no numpy, so the trigger can ask them too."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from ..htcondor import codes

MEMORY, DISK, OTHER, UNCLEAR = "memory", "disk", "other", "unclear"
NEAR_LIMIT = 0.87  # a run that was stopped for memory came at least this near its limit

_SLOT = re.compile(r"^error from \S+:")  # a worker's name may hold any word
_WORDS = {
    MEMORY: re.compile(r"memory|\bmem\b|\boom\b|\bram\b|\brss\b|residentsetsize|imagesize"),
    DISK: re.compile(r"disk|scratch|quota"),
    OTHER: re.compile(r"time\b|timeout|wall|duration|date\b|enteredcurrentstatus|hours?\b|minutes?\b|days?\b|too long"),
}
_NOT_MAIN_MEMORY = re.compile(r"(gpus?|cuda|device)[ _]?(out of )?memory\w*")


def are_this_runs(metered_run: Any, run_start: Any) -> Any:
    """Whether the Chirp figures in an ad are its last run's. Takes numbers or arrays, with NaN for unknown."""
    return (metered_run == run_start) | (metered_run != metered_run)


def is_stale(peak_kb: Any, limit_mb: Any) -> Any:
    """For a run that was stopped for memory: its last chirps are lost, so the figure may be from long before."""
    return peak_kb < NEAR_LIMIT * limit_mb * 1024


def request_of_run(evaluated_mb: float, slot_mb: float) -> float:
    """An expression is evaluated after the run, so one that grows gives the next request. The slot tells."""
    return slot_mb if 0 < slot_mb < evaluated_mb else evaluated_mb


@lru_cache(maxsize=4096)
def cause_of_stop(code: float, subcode: float, reason: str) -> str:
    """What a hold or a removal by policy was for. UNCLEAR is for memory only if the job was over its limit."""
    if code not in (codes.OUT_OF_RESOURCES, codes.STARTD_POLICY, codes.JOB_POLICY, codes.SYSTEM_POLICY):
        return OTHER
    text = _NOT_MAIN_MEMORY.sub("time", _SLOT.sub("", reason.lower()))
    named = [cause for cause, words in _WORDS.items() if words.search(text)]
    if code in (codes.OUT_OF_RESOURCES, codes.STARTD_POLICY):  # a policy on the access point picks its own subcodes
        if subcode in codes.DISK_SUBCODES:
            return DISK
        if subcode == codes.MEMORY_SUBCODE:
            return MEMORY
    if code == codes.OUT_OF_RESOURCES:
        return DISK if DISK in named and MEMORY not in named else MEMORY
    if len(named) == 1:
        return named[0]
    return UNCLEAR if MEMORY in named or not named else named[0]
