"""Drives the report: this process reads, workers scan, and the results are added up in order."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from .advice import advise
from .figures import Figures, job_figures
from .groups import About, Group, fold, groups_of, job_id
from .input.problems import Problems
from .input.reader import Reader
from .scan.ads import Ads
from .scan.lines import Indices
from .scan.pipeline import scan_all
from .selection import Selection
from .tally import Jobs

_MOST_HOLD_REASONS = 100_000


@dataclass
class Report:
    groups: list[Group] = field(default_factory=list)
    ads: int = 0
    repeats: int = 0
    folded_groups: int = 0
    problems: Problems = field(default_factory=Problems)
    seconds: dict[str, float] = field(default_factory=Counter)  # type: ignore[arg-type]

    @property
    def jobs(self) -> int:
        return sum(group["jobs"] for group in self.groups)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - started


def _jobs_in(selection: Selection, ads: Ads) -> tuple[list[str], Indices, Figures, dict[str, str], About] | None:
    keep = selection.matches(ads)
    if not keep.any():
        return None
    keys, indices = selection.groups(ads, keep)
    figures = {name: values[keep] for name, values in {**job_figures(ads), "id": ads.ids()}.items()}
    reasons = {}
    if figures["is_held"].any():
        texts = np.array(ads.values("HoldReason"), object)[keep]
        reasons = {
            job_id(figures, row): str(texts[row])[:500]
            for row in np.flatnonzero(figures["is_held"]).tolist()
            if texts[row]
        }
    texts_by_row = enumerate(selection.about(ads, keep) if selection.jobs else ())
    return (
        keys,
        indices,
        figures,
        reasons,
        {(job_id(figures, row), figures["rank"][row]): ad for row, ad in texts_by_row},
    )


def build(
    report: Report, reader: Reader, selection: Selection, most_groups: int, on_progress: Callable[[], None]
) -> None:
    jobs = Jobs()
    hold_reasons: dict[str, str] = {}
    about: About = {}
    for count, found in scan_all(reader, partial(_jobs_in, selection), report.timing):
        report.ads += count
        if found:
            with report.timing("add up"):
                jobs.add(*found[:3])
                about.update(found[4])
                if len(hold_reasons) < _MOST_HOLD_REASONS:
                    hold_reasons.update(found[3])
        on_progress()
    with report.timing("percentiles and advice"):
        keys = list(jobs.keys)
        jobs.keys.clear()
        columns, report.repeats = jobs.columns()
        if columns:
            all_groups, keys = len(keys), fold(columns, keys, most_groups)
            report.folded_groups = all_groups - most_groups if len(keys) != all_groups else 0
            report.groups = groups_of(columns, keys, hold_reasons, about)
        for group in report.groups:
            advise(group)
