"""Which jobs the report covers, and which group each belongs to."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..classads import format_value
from ..htcondor import codes
from ..sizing.kinds import SUBMIT_FILE, kinds_of
from ..system.errors import UserError
from .scan.ads import Ads

Key = tuple[tuple[str, "str | None"], ...]  # (attribute, value) pairs
ABOUT_ONE_JOB = (
    *("ClusterId", "ProcId", "GlobalJobId", "Owner", "Cmd", "JobStatus", "ExitBySignal", "ExitCode", "ExitSignal"),
    *("RemoteHost", "LastRemoteHost", "AutoSizeReason", "ChirpPeakCommand", "ChirpTimeline", "RequestCpus"),
    *("ChirpUsageRunStart", "JobCurrentStartDate"),
)
_APART, _NONE = "\0", "\1"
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
    words: Sequence[str] = ()  # each a user or a batch name
    since: float | None = None
    until: float | None = None
    constraint: str | None = None

    def matches(self, ads: Ads) -> NDArray[np.bool_]:
        keep = np.ones(ads.count, bool)
        for attribute, wanted in (("Owner", self.owners), ("JobBatchName", self.batches), ("bps_run", self.bps_runs)):
            if wanted:
                keep &= np.array([value in wanted for value in ads.values(attribute)], bool)
        if self.words:
            pairs = zip(ads.values("Owner"), ads.values("JobBatchName"))
            keep &= np.array([owner in self.words or batch in self.words for owner, batch in pairs], bool)
        if not self.jobs:  # DAGMan itself takes no slot
            keep &= ads.numbers("JobUniverse") != codes.SCHEDULER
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

    def for_schedd(self) -> str | None:
        """A constraint that spares the schedd from sending other jobs. None if no jobs were named."""

        def any_of(*choices: tuple[str, Sequence[object]]) -> str:
            return " || ".join(
                f"{name} =?= {format_value(value, 'new').decode(errors='replace')}"
                for name, values in choices
                for value in values
            )

        parts = [
            *(
                any_of(pair)
                for pair in (("Owner", self.owners), ("JobBatchName", self.batches), ("bps_run", self.bps_runs))
            ),
            any_of(("Owner", self.words), ("JobBatchName", self.words)),
            any_of(("ClusterId", self.clusters), ("DAGManJobId", self.clusters)),
            any_of(("ClusterId", [cluster for cluster, _ in self.jobs])),
        ]
        return " && ".join(f"({part})" for part in parts if part) or None

    def groups(self, ads: Ads, keep: NDArray[np.bool_]) -> tuple[list[str], NDArray[np.intp]]:
        """The keys of the block's groups, and for each kept row its index into them."""
        by_kind = not self.by or self.jobs or [name.lower() for name in self.by] == ["bps_job_label"]
        kinds = kinds_of(ads) if by_kind else [None] * ads.count
        columns = [
            [value if isinstance(value, str) else _as_text(value) for value in ads.values(name)] for name in self.by
        ]
        rows = [*itertools.compress(zip(kinds, *columns), keep.tolist())]
        distinct: dict[tuple[Any, ...], int] = {row: number for number, row in enumerate(dict.fromkeys(rows))}
        indices = np.fromiter(map(distinct.__getitem__, rows), np.intp, len(rows))
        keys = []
        for kind, *values in distinct:
            is_named = kind and (self.jobs or not self.by or values[0] is not None)
            pairs = tuple(zip(self.by, values)) if self.by else ((kind.attribute, kind.name),)
            keys.append(
                encode_key(kind.form if is_named else SUBMIT_FILE, kind.name if is_named and self.by else "", pairs)
            )
        return keys, indices

    def about(self, ads: Ads, keep: NDArray[np.bool_]) -> list[dict[str, str | None]]:
        """More of each kept row, where single jobs were asked for."""
        columns = {name: ads.values(name, keep) for name in ABOUT_ONE_JOB}
        texts = [{name: values[row] for name, values in columns.items()} for row in np.flatnonzero(keep).tolist()]
        return [
            {name: _as_unicode(value) if isinstance(value, str) else _as_text(value) for name, value in ad.items()}
            for ad in texts
        ]


def encode_key(form: str, label: str, pairs: Key) -> str:
    """As one string, which takes a third of the memory of the tuples where every job is its own group."""
    words = (_NONE if word is None else word.replace(_APART, " ") for pair in pairs for word in pair)
    return _as_unicode(_APART.join((form, label, *words)))


def decode_key(text: str) -> tuple[Key, str, str]:
    form, label, *words = text.split(_APART)
    return tuple(zip(words[::2], (None if word == _NONE else word for word in words[1::2]))), form, label


def _as_text(value: object) -> str | None:
    try:
        return None if value is None else format_value(value).decode("utf-8", "replace")
    except ValueError:
        return repr(value)


def _as_unicode(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
