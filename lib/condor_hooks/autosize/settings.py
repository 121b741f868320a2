"""Autosize's settings, and the attributes that it writes in a job's ad."""

from __future__ import annotations

from dataclasses import dataclass

from ..htcondor.settings import SYSLOG_SOCKET, Setting
from ..htcondor.site import Site
from ..resources.usage import Sized

JOBS = Setting(
    "AUTOSIZE_JOBS", "AutoSize =?= true", "Which jobs, as an expression. `+AutoSize = false` always opts out"
)
MAX_MB = Setting(
    "AUTOSIZE_MAX_MB", "0", "The most memory that it ever requests. With 0, the largest slot that could run the job"
)
TRIES = Setting("AUTOSIZE_TRIES", "4", "How often it raises a held job's request above the submitter's")
WAIT = Setting(
    "AUTOSIZE_WAIT",
    "3",
    "Seconds for which a new job waits to be sized before it can match, at most. With 0, a job may start unsized",
)
SETTINGS = (JOBS, MAX_MB, TRIES, WAIT)

ATTRIBUTES = {
    "AutoSizeOriginalMemory": "The submitter's `RequestMemory`, as it was written",
    "AutoSizeMemory": "The request that autosize set. If `RequestMemory` differs, a person changed it",
    (TRIED := "AutoSizeTried"): "The memory requests at which the job was held, in order",
    "AutoSizeOriginalDisk": "As for memory",
    "AutoSizeDisk": "As for memory",
    "AutoSizeTriedDisk": "As for memory",
    (REASON := "AutoSizeReason"): "What it did, or why it left the job held, in a sentence",
    (RESCUED := "AutoSizeRescuedHold"): "The `EnteredCurrentStatus` of the last hold that it raised the request for",
    (GAVE_UP := "AutoSizeFinalHold"): "The same of a hold that it left",
    (FITS := "AutoSizeFits"): "Added to `Requirements`, so that the job reuses no old, large slot",
    (KILLED := "AutoSizeWasKilled"): "Added to `OnExitHold` of a lowered job, in case the kernel kills a child of it",
    (PAUSES := "AutoSizePauses"): "The `PeriodicHold` of a rescued Nextflow task",
    (KEPT_CLAIM := "AutoSizeKeepClaimIdle"): "The job's own `KeepClaimIdle`, if autosize set that to 0",
    (AS_SUBMITTED := "AutoSizeSubmitted"): "`RequestMemory` at submission, by which a person's edit is known",
    (
        WAITS_UNTIL := "AutoSizeWaitsUntil"
    ): "A clause in `Requirements` keeps a new job from matching until then. 0 once it has been sized",
    (WATCHER := "AutoSizeWatcher"): "Marks the jobs of one `watch -- COMMAND`",
}


def original_of(resource: Sized) -> str:
    return f"AutoSizeOriginal{resource.name.title()}"


def written_of(resource: Sized) -> str:
    return f"AutoSize{resource.name.title()}"


def tried_of(resource: Sized) -> str:
    return TRIED if resource.name == "memory" else f"{TRIED}{resource.name.title()}"


@dataclass(frozen=True)
class Rules:
    jobs: str = JOBS.default
    max_mb: int = int(MAX_MB.default)
    tries: int = int(TRIES.default)
    wait: int = int(WAIT.default)
    syslog_socket: str = SYSLOG_SOCKET.default
    problems: tuple[str, ...] = ()

    @classmethod
    def of(cls, site: Site) -> Rules:
        settings = site.settings(MAX_MB, TRIES, WAIT, SYSLOG_SOCKET, subsystem="SCHEDD")
        return cls(
            site.get(JOBS.macro, "SCHEDD") or JOBS.default,
            int(settings.number(MAX_MB, 1e9)),
            int(settings.number(TRIES, 30)),
            int(settings.number(WAIT, 60)),
            settings.text(SYSLOG_SOCKET),
            tuple(settings.problems),
        )
