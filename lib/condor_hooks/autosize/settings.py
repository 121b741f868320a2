"""Autosize's settings, and the attributes that it writes in a job's ad."""

from __future__ import annotations

from dataclasses import dataclass

from ..htcondor.settings import SYSLOG_SOCKET, Setting
from ..htcondor.site import Site
from ..sizing.kinds import ORIGINAL_REQUEST

JOBS = Setting(
    "AUTOSIZE_JOBS", "AutoSize =?= true", "Which jobs, as an expression. `+AutoSize = false` always opts out"
)
MAX_MB = Setting(
    "AUTOSIZE_MAX_MB", "0", "The most that it ever requests. With 0, the largest slot that could run the job"
)
TRIES = Setting("AUTOSIZE_TRIES", "4", "How often it raises a held job's request above the submitter's")
SETTINGS = (JOBS, MAX_MB, TRIES)

ATTRIBUTES = {
    (ORIGINAL := ORIGINAL_REQUEST): "The submitter's `RequestMemory`",
    (WRITTEN := "AutoSizeMemory"): "The request that autosize set. If `RequestMemory` differs, a person changed it",
    (REASON := "AutoSizeReason"): "Why, in a sentence",
    (TRIED := "AutoSizeTried"): "The requests at which the job was held, in order",
    (RESCUED := "AutoSizeRescuedHold"): "The `EnteredCurrentStatus` of the last hold that it raised the request for",
    (GAVE_UP := "AutoSizeFinalHold"): "The same of a hold that it left, at a cap",
    (FITS := "AutoSizeFits"): "Added to `Requirements` of a lowered job, so that it reuses no old, large slot",
}


@dataclass(frozen=True)
class Rules:
    jobs: str
    max_mb: int
    tries: int
    syslog_socket: str
    problems: list[str]

    @classmethod
    def of(cls, site: Site) -> Rules:
        settings = site.settings(MAX_MB, TRIES, SYSLOG_SOCKET, subsystem="SCHEDD")
        numbers = int(settings.number(MAX_MB, 1e9)), int(settings.number(TRIES, 30))
        return cls(
            site.get(JOBS.macro, "SCHEDD") or JOBS.default, *numbers, settings.text(SYSLOG_SOCKET), settings.problems
        )
