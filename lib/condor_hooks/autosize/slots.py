"""The largest slot that could run a job."""

from __future__ import annotations

import time
from typing import Any

from ..classads import ClassAdError, parse_ad
from ..classads.evaluating import parse_expression, references
from ..htcondor.bindings import classad
from ..htcondor.site import condor_tool
from .schedd import JobId, among

_FRESH_SECONDS = 300
_RESOURCES = ("Memory", "Cpus", "Disk", "GPUs")


class Slots:
    def __init__(self) -> None:
        self._largest: dict[object, int | None] = {}
        self._asked = time.monotonic()

    def largest_mb(self, job: JobId, likeness: object) -> int | None:
        """None if the pool has no such slot now, as where pilots bring them. Jobs of one `likeness` share an answer."""
        if time.monotonic() > self._asked + _FRESH_SECONDS:
            self._largest, self._asked = {}, time.monotonic()
        if likeness not in self._largest:
            self._largest[likeness] = _ask(job)
        return self._largest[likeness]


def _ask(job_id: JobId) -> int | None:
    text = condor_tool("condor_q", "-allusers", "-long", "-constraint", next(among([job_id]))).stdout
    job = _as_classad(text)
    job["RequestMemory"] = 1
    wanted = {
        *references(parse_ad(text.encode()).text("Requirements") or ""),
        *(f"TotalSlot{name}" for name in _RESOURCES),
    }
    wanted.update(name for value in map(str, job.values()) if "TARGET." in value for name in references(value))
    done = condor_tool("condor_status", "-long", "-attributes", ",".join(wanted), "-constraint", "DynamicSlot =!= true")
    sizes = []
    for slot in map(_as_classad, set(done.stdout.split("\n\n"))):
        # As it would be with no job in it. Its own START may change by the minute, and is left aside.
        slot.update({name: slot[f"TotalSlot{name}"] for name in _RESOURCES if f"TotalSlot{name}" in slot})
        slot["Requirements"] = True
        if "Memory" in slot and job.symmetricMatch(slot):
            sizes.append(int(slot.eval("Memory")))
    return max(sizes, default=None)


def _as_classad(text: str) -> Any:
    ad, lines = classad().ClassAd(), parse_ad(text.encode())
    for name in lines:
        try:
            ad[name] = parse_expression(lines.text(name))
        except ClassAdError:
            continue
    return ad
