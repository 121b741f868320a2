"""Which jobs the report covers, and which group each belongs to."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from ..classads import format_value
from ..system.errors import UserError
from .scan.ads import Ads

DEFAULT_GROUPING = ("bps_job_label", "JobBatchName", "Cmd")  # the first of these that a job has
Key = tuple[tuple[str, "str | None"], ...]  # (attribute, value) pairs
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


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
    owners: Sequence[str] = ()
    clusters: Sequence[int] = ()
    jobs: Sequence[tuple[int, int]] = ()
    batches: Sequence[str] = ()
    bps_runs: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    constraint: str | None = None

    def matches(self, ads: Ads) -> NDArray[np.bool_]:
        keep = np.ones(ads.count, bool)
        for attribute, wanted in (("Owner", self.owners), ("JobBatchName", self.batches), ("bps_run", self.bps_runs)):
            if wanted:
                keep &= np.array([value in wanted for value in ads.values(attribute)], bool)
        if self.clusters:
            keep &= np.isin(ads.numbers("ClusterId"), self.clusters) | np.isin(
                ads.numbers("DAGManJobId"), self.clusters
            )
        if self.jobs:
            cluster, process = ads.numbers("ClusterId"), ads.numbers("ProcId")
            keep &= np.any([(cluster == job[0]) & (process == job[1]) for job in self.jobs], axis=0)
        if self.since is not None or self.until is not None:
            completed = ads.numbers("CompletionDate")
            ended = np.where(completed > 0, completed, ads.numbers("EnteredCurrentStatus"))
            keep &= (ended >= (self.since or 0)) & (ended < (np.inf if self.until is None else self.until))
        return ads.satisfy(self.constraint, keep) if self.constraint else keep

    def groups(self, ads: Ads) -> tuple[list[Key], NDArray[np.intp]]:
        """The block's groups, and each row's index into them."""
        columns = []
        for attribute in self.by or DEFAULT_GROUPING:
            columns.append([value if isinstance(value, str) else _as_text(value) for value in ads.values(attribute)])
            if not self.by and None not in columns[-1]:
                break
        distinct: dict[tuple[str | None, ...], int] = {}
        indices = np.array([distinct.setdefault(values, len(distinct)) for values in zip(*columns)], np.intp)
        return [self._key(values) for values in distinct], indices

    def _key(self, values: tuple[str | None, ...]) -> Key:
        pairs = [(name, value and _as_unicode(value)) for name, value in zip(self.by or DEFAULT_GROUPING, values)]
        return tuple(pairs) if self.by else (next((pair for pair in pairs if pair[1] is not None), pairs[-1]),)


def _as_text(value: object) -> str | None:
    try:
        return None if value is None else format_value(value).decode("utf-8", "replace")
    except ValueError:
        return repr(value)


def _as_unicode(text: str) -> str:
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
