"""Drives the report: this process reads, workers judge each job, and the figures are added up."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from ..jobs.ad import Attributes
from ..jobs.problems import Problems
from ..jobs.read import read_in_parallel
from ..jobs.sources.blocks import Reader
from ..sizing import run
from . import figures, selection
from .advice import advise
from .groups import Group, groups_of
from .jobs import Jobs, part_of
from .selection import Selection

_ABOUT_ONE_JOB = Attributes(
    texts=("RemoteHost", "LastRemoteHost", "AutoSizeReason", "ChirpPeakCommand", "ChirpTimeline")
)
ATTRIBUTES = run.ATTRIBUTES + selection.ATTRIBUTES + figures.ATTRIBUTES + _ABOUT_ONE_JOB


@dataclass
class Report:
    groups: list[Group] = field(default_factory=list)
    ads: int = 0
    repeats: int = 0
    folded_groups: int = 0
    problems: Problems = field(default_factory=Problems)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def jobs(self) -> int:
        return sum(group["jobs"] for group in self.groups)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


def build(report: Report, reader: Reader, wanted: Selection, most_groups: int, on_progress: Callable[[], None]) -> None:
    jobs = Jobs()
    attributes = ATTRIBUTES + Attributes(values=tuple(name for name in wanted.by if name not in ATTRIBUTES.names))
    with report.timing("read and judge"):
        for count, part in read_in_parallel(reader, attributes, partial(part_of, wanted), wanted.constraint):
            report.ads += count
            if part:
                jobs.add(part)
            on_progress()
    with report.timing("percentiles and advice"):
        jobs.finish()
        report.repeats = jobs.repeats
        if len(jobs):
            report.groups, report.folded_groups = groups_of(jobs, wanted.by, most_groups)
        advise(report.groups)
