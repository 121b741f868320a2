"""Which jobs a command is about."""

from __future__ import annotations

import pwd
import re
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..classads import format_value
from ..htcondor import codes
from ..jobs.ad import Ad, Attributes
from ..system.errors import UserError
from ..workflows import kind_of

ATTRIBUTES = Attributes(
    numbers=("ClusterId", "ProcId", "DAGManJobId", "JobUniverse"),
    times=("CompletionDate", "EnteredCurrentStatus"),
    texts=("Owner", "JobBatchName", "bps_run"),
)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MOST_LISTED = 2000  # clusters in a constraint, as an argument may have 128 KiB


def parse_time(text: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return time.time() - float(found[1]) * _UNITS[found[2]]
    if re.fullmatch(r"\d{9,11}", text):
        return float(text)
    try:
        return datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp()
    except ValueError:
        raise UserError(f"{text!r} is not a time. Write 7d, 12h, 2026-01-31 or 2026-01-31T08:00.") from None


@dataclass(frozen=True)
class Selection:
    by: Sequence[str] = ()
    owners: Collection[str] = ()
    clusters: Collection[int] = ()
    jobs: Collection[tuple[int, int]] = ()
    batches: Collection[str] = ()
    bps_runs: Collection[str] = ()
    words: Collection[str] = ()  # each a user or a batch name
    since: float | None = None
    until: float | None = None
    constraint: str | None = None  # the reader applies this one

    def matches(self, ad: Ad) -> bool:
        if self.jobs and (ad["ClusterId"], ad["ProcId"] or 0) not in self.jobs:
            return False
        if not self.jobs and ad["JobUniverse"] == codes.SCHEDULER:  # DAGMan itself takes no slot
            return False
        if self.owners and ad["Owner"] not in self.owners:
            return False
        if self.bps_runs and ad["bps_run"] not in self.bps_runs:
            return False
        if self.clusters and ad["ClusterId"] not in self.clusters and ad["DAGManJobId"] not in self.clusters:
            return False
        if self.batches and not _is_in_batch(ad, self.batches):
            return False
        if self.words and ad["Owner"] not in self.words and not _is_in_batch(ad, self.words):
            return False
        return (self.since is None and self.until is None) or self._ended_in_time(ad)

    def _ended_in_time(self, ad: Ad) -> bool:
        ended = ad["CompletionDate"] or ad["EnteredCurrentStatus"]
        return bool(ended and ended >= (self.since or 0) and (self.until is None or ended < self.until))

    def for_schedd(self) -> str | None:
        """A constraint that spares the schedd from sending most other jobs. None if no jobs were named."""
        parts = []
        if self.owners:
            parts.append(_is_among("Owner", self.owners))
        if self.bps_runs:
            parts.append(_is_among("bps_run", self.bps_runs))
        if self.clusters:
            parts.append(_is_in_cluster(self.clusters))
        if self.jobs:
            parts.append(_is_in_cluster({cluster for cluster, _ in self.jobs}))
        if self.words and all(map(_is_account, self.words)):
            parts.append(f"{_is_among('Owner', self.words)} || {_is_among('JobBatchName', self.words)}")
        elif self.words or self.batches:  # only our own rules know a step's name
            parts.append("ClusterId > 0")
        return " && ".join(f"({part})" for part in parts) or None


def _is_in_batch(ad: Ad, names: Collection[str]) -> bool:
    """By its own name, or by the name under which the report shows it."""
    return ad["JobBatchName"] in names or kind_of(ad).step in names


def _is_in_cluster(clusters: Collection[int]) -> str:
    if len(clusters) > _MOST_LISTED:
        return f"ClusterId >= {min(clusters)}"
    return f"{_is_among('ClusterId', clusters)} || {_is_among('DAGManJobId', clusters)}"


def _is_among(attribute: str, values: Iterable[object]) -> str:
    return f"identicalMember({attribute}, {format_value(list(values), 'new').decode(errors='replace')})"


def _is_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except (KeyError, ValueError):
        return False
