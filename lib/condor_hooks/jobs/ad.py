"""A job's ad as the rules see it, and how a module says which attributes it reads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..classads.expressions import references

# The values are evaluated, and of the declared type. What the job lacks is None, and a name that no module
# has declared raises KeyError.
Ad = dict[str, Any]

# Made up while reading: the request as its submitter wrote it, from the first of these that the job has.
# Only our own records have the first.
# It is 0 for an expression that has no value until the job has run, which is how HTCondor writes "none".
SUBMITTED = {
    "SubmittedRequestMemory": ("SubmittedRequestMemory", "AutoSizeOriginalMemory", "RequestMemory"),
    "SubmittedRequestDisk": ("SubmittedRequestDisk", "AutoSizeOriginalDisk", "RequestDisk"),
}
# A job that has brought the meter along goes by its own program.
STAND_INS = {**SUBMITTED, "Cmd": ("MeteredCmd", "Cmd")}
# What such an expression saw at submission.
AT_SUBMISSION = {
    "jobstatus": "1",
    "numjobstarts": "0",
    "numjobcompletions": "0",
    **dict.fromkeys(("memoryusage", "residentsetsize", "residentsetsize_raw", "imagesize"), "undefined"),
    **dict.fromkeys(("diskusage", "diskusage_raw", "memoryprovisioned", "diskprovisioned"), "undefined"),
    **dict.fromkeys(("lastjobstatus", "numholds", "numholdsbyreason", "numshadowstarts"), "undefined"),
    **dict.fromkeys(("holdreasoncode", "holdreasonsubcode", "lastholdreasoncode"), "undefined"),
    **dict.fromkeys(("lastholdreasonsubcode", "numvacates", "numvacatesbyreason", "exitcode"), "undefined"),
}
# Made up too, for whoever declares it as a value: the whole ad as it was printed, in bytes.
PRINTED = "PrintedAd"
_AFTER_THE_YEAR_5000 = 1e11


@dataclass(frozen=True)
class Attributes:
    """Names by type. `+` gives the union."""

    numbers: tuple[str, ...] = ()  # floats, with 1 for true
    times: tuple[str, ...] = ()  # Unix times, and None for HTCondor's 0 and -1, which mean never
    texts: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # of any type
    derived: tuple[tuple[str, str], ...] = ()  # made-up names, each with the expression that gives its value

    def __add__(self, other: Attributes) -> Attributes:
        return Attributes(
            _union(self.numbers, other.numbers),
            _union(self.times, other.times),
            _union(self.texts, other.texts),
            _union(self.values, other.values),
            self.derived + other.derived,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.numbers, *self.times, *self.texts, *self.values, *dict(self.derived))

    @property
    def real_names(self) -> tuple[str, ...]:
        """What a job must be asked for, to give them all."""
        sources = (source for name in self.names for source in STAND_INS.get(name, (name,)))
        used = (name for _, expression in self.derived for name in sorted(references(expression)))
        return tuple(dict.fromkeys(name for name in (*sources, *used) if name not in (PRINTED, *dict(self.derived))))


def unix_time(number: float) -> float:
    """Databases and log shippers often give times in milliseconds."""
    return number / 1000 if number > _AFTER_THE_YEAR_5000 else number


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))
