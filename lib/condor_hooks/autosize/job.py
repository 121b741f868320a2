"""A queued job, as the plan sees it."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from ..classads.evaluating import scope_of
from ..jobs.outcome import Outcome
from ..pool.ads import AdText, value_of, whole_number
from ..pool.policies import JOB_POLICIES
from ..resources.memory import MEMORY
from ..resources.usage import Sized, Usage
from ..sizing.run import Run
from ..workflows import MANAGERS
from ..workflows.manager import Kind, Manager
from .settings import ATTRIBUTES as OUR_ATTRIBUTES
from .settings import CUT, MAY_LOWER, tried_of, written_of

# What the plan reads of every job, beside what the site's policies and the slots refer to.
NAMES = (
    *("JobStatus", "JobUniverse", "AutoSize", MAY_LOWER, "RequestCpus", "RequestGPUs"),
    *("RequestMemory", "RequestMemory_RAW", "RequestDisk", "RequestDisk_RAW", "ResidentSetSize"),
    *("Requirements", *JOB_POLICIES, "TransformOnEvict", "DeferralTime", "CronMinute", "KeepClaimIdle"),
    *("JobCurrentStartDate", "JobLastStartDate", "NumJobStarts", "NumHolds", "JobSuccessExitCode"),
    *("RoutedToJobId", "RoutedFromJobId", "Managed", *OUR_ATTRIBUTES),
)
_OF_A_HOLD = ("EnteredCurrentStatus", "LastJobStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode")
ASKED_FOR = (*NAMES, *_OF_A_HOLD)
MOST_NAMES = 1000  # that one job's expressions may use
_SIZE_STEP = 1.02


@dataclass(frozen=True, eq=False)
class Job:
    """It has no id, as one stands for all the jobs that are alike in everything that the plan reads."""

    kind: Kind
    outcome: Outcome
    memory: Usage
    disk: Usage
    input_size: float | None
    ad: AdText

    @property
    def manager(self) -> Manager:
        return MANAGERS[self.kind.manager]

    @property
    def has_run(self) -> bool:
        """Or may have, as a run that is stopped in its first instant is missing from NumJobStarts."""
        return bool(self.number("JobCurrentStartDate") or self.number("NumJobStarts"))

    @property
    def has_a_bet(self) -> bool:
        return (self.text("RequestMemory") or "").endswith(f" - {CUT}")

    @property
    def is_lowered(self) -> bool:
        """By a bet, or by a plain number that nothing in the ad would undo."""
        return self.has_a_bet or (self.was_sized(MEMORY) and self.request(MEMORY) < self.original(MEMORY))

    def says(self, name: str) -> bool | None:
        """What a switch of its owner's is set to. Whatever is not plainly yes is no."""
        return None if self.text(name) is None else str(value_of(name, self.ad)).lower() in ("true", "1", "yes")

    def usage(self, resource: Sized) -> Usage:
        return self.memory if resource is MEMORY else self.disk

    def text(self, name: str) -> str | None:
        text = self.ad.get(name.lower())
        return None if text == "undefined" else text

    def number(self, name: str) -> int:
        """0 if it has none."""
        return whole_number(name, self.ad)

    def request(self, resource: Sized) -> int:
        """What its next run would ask for."""
        return self.number(resource.attribute)

    def original(self, resource: Sized) -> int:
        """What its submitter asked for, and 0 if they left that to HTCondor."""
        return math.ceil(self.usage(resource).submitted or 0)

    def was_sized(self, resource: Sized) -> bool:
        """Whether its request is the one that autosize set."""
        written, request = self.text(written_of(resource)), self.text(resource.attribute) or ""
        if written is None or not request.isdecimal():
            return written is not None and resource is MEMORY and self.has_a_bet
        # Under SCHEDD_ROUND_ATTR the schedd rounds what is written, and keeps that under another name.
        return written in (request, self.text(f"{resource.attribute}_RAW"))

    def tried(self, resource: Sized) -> list[int]:
        words = (self.text(tried_of(resource)) or "").strip('"').split()
        return [int(word) for word in words[-40:] if word.isdecimal()]


def part_to_keep(ad: AdText, also: Collection[str]) -> dict[str, str]:
    """What the plan may read. `also` holds the names, in lower case, that the pool refers to."""
    names = [*NAMES, *_OF_A_HOLD] if "holdreasoncode" in ad else NAMES
    part = scope_of([*(name.lower() for name in names), *also], ad.get)
    if "holdreasoncode" not in ad and "enteredcurrentstatus" not in also:
        # A bet's release refers to this, and jobs that were queued at different times are still alike.
        part.pop("enteredcurrentstatus", None)
    return part


def job_of(run: Run, ad: AdText) -> Job:
    return Job(run.kind, run.outcome, run.memory, run.disk, _rounded_up(run.input_size), ad)


def _rounded_up(size: float | None) -> float | None:
    """So that jobs whose inputs are nearly equal count as alike."""
    return size and _SIZE_STEP ** math.ceil(math.log(size, _SIZE_STEP))
