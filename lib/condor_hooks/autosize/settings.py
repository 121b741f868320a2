"""Autosize's settings, and the attributes that it writes in a job's ad."""

from __future__ import annotations

from dataclasses import dataclass

from ..htcondor.settings import SYSLOG_SOCKET, Setting
from ..htcondor.site import Site
from ..resources.usage import Sized

JOBS = Setting(
    "AUTOSIZE_JOBS",
    "AutoSize =?= true",
    "Which jobs it rescues and raises, as an expression. `+AutoSize = false` always opts out",
)
MAX_MB = Setting(
    "AUTOSIZE_MAX_MB", "0", "The most memory that it ever requests. With 0, the largest slot that could run the job"
)
TRIES = Setting("AUTOSIZE_TRIES", "4", "How often it raises a held job's request above the submitter's")
WAIT = Setting(
    "AUTOSIZE_WAIT",
    "0",
    "Seconds for which a new job that may be lowered waits to be sized, at most. It can so miss a negotiation cycle",
)
SETTINGS = (JOBS, MAX_MB, TRIES, WAIT)

MAY_LOWER = "AutoSizeLower"  # the job's owner writes this one
ATTRIBUTES = {
    (ORIGINAL := "AutoSizeOriginalMemory"): "The submitter's `RequestMemory`, as it was written",
    "AutoSizeMemory": "The request that autosize set",
    (TRIED := "AutoSizeTried"): "The memory requests at which the job was held, in order",
    "AutoSizeOriginalDisk": "As for memory",
    "AutoSizeDisk": "As for memory",
    "AutoSizeTriedDisk": "As for memory",
    (REASON := "AutoSizeReason"): "What it did, or why it left the job held, in a sentence",
    (RESCUED := "AutoSizeRescuedHold"): "The `EnteredCurrentStatus` of the last hold that it raised the request for",
    (GAVE_UP := "AutoSizeFinalHold"): "The same of a hold that it left",
    (PAUSES := "AutoSizePauses"): "The `PeriodicHold` of a rescued Nextflow task",
    (BET := "AutoSizeBet"): "The lowered request of the job's first run. It stays in the ad if the job runs again",
    (CUT := "AutoSizeCut"): "Is taken from `RequestMemory`. It becomes 0 by itself when the first run is over",
    (ENDED_BADLY := "AutoSizeWasKilled"): "Added to `OnExitHold`: the lowered run failed, or lost a child for memory",
    (RELEASES := "AutoSizeReleases"): "Added to `PeriodicRelease`: the hold ended the lowered run",
    (FITS := "AutoSizeFits"): "Added to `Requirements`, so that the job reuses no old, large slot",
    (KEPT_CLAIM := "AutoSizeKeepClaimIdle"): "The job's own `KeepClaimIdle`, if autosize set that to 0",
    (AS_SUBMITTED := "AutoSizeSubmitted"): "`RequestMemory` at submission, by which a person's edit is known",
    (WAITS_UNTIL := "AutoSizeWaitsUntil"): "The end of a new job's wait, if the site has one. 0 once it is sized",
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
    lowers_all: bool = False  # the jobs' owner said `watch --lower`
    held_timeout: int | None = None  # the seconds for which the watched command is known to wait for a held job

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
