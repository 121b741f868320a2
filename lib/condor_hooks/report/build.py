"""Drives the report: this process reads, workers judge each job, and the figures are added up."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from .. import selection
from ..diagnosis import site_causes
from ..diagnosis.advice import advise
from ..diagnosis.groups import figures
from ..diagnosis.groups.group import Group, groups_of
from ..diagnosis.groups.jobs import Jobs, Wanted, part_of
from ..diagnosis.remedy import LivePool
from ..jobs.ad import Attributes
from ..jobs.problems import Problems
from ..jobs.read import read_in_parallel
from ..jobs.sources.blocks import Reader
from ..sizing import run

_ABOUT_ONE_JOB = Attributes(texts=("RemoteHost", "LastRemoteHost", "AutoSizeReason", "ChirpPeakCommand"))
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


def build(
    report: Report,
    reader: Reader,
    wanted: Wanted,
    most_groups: int,
    live: LivePool | None,
    on_progress: Callable[[], None],
) -> None:
    jobs = Jobs()
    attributes = ATTRIBUTES + Attributes(values=tuple(name for name in wanted.by if name not in ATTRIBUTES.names))
    attributes += site_causes.attributes_for(wanted.causes)
    with report.timing("read and judge"):
        for count, (part, of_siblings) in read_in_parallel(
            reader, attributes, partial(part_of, wanted), wanted.constraint
        ):
            report.ads += count
            if part:
                jobs.add(part)
            for cluster, mb in of_siblings.items():
                jobs.most_of_siblings[cluster] = max(jobs.most_of_siblings[cluster], mb)
            on_progress()
    with report.timing("percentiles and advice"):
        jobs.finish()
        report.repeats = jobs.repeats
        if len(jobs):
            report.groups, report.folded_groups = groups_of(jobs, wanted.by, most_groups)
        advise(report.groups, live)
