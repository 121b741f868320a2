"""A part of an event log. HTCondor's bindings read some ten thousand events a second, and a DAG may write millions."""

from __future__ import annotations

import io
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..problems import Problems

LARGE_LOG_BYTES = 8 << 20
_END = b"\n...\n"
_ENDINGS, _HELD, _OF_SCRIPTS = (b"005", b"009"), b"012", (b"016", b"034")
_MOST_OF_A_SORT, _GOOD_JOBS = 2500, 1000


class Excerpt:
    """It is read like a query's answer."""

    def __init__(self, log: Path) -> None:
        self.name = str(log)
        self.events: list[bytes] = []
        self.jobs = 0
        self.left_out = 0

    @contextmanager
    def output(self, _problems: Problems) -> Iterator[IO[bytes]]:
        yield io.BufferedReader(io.BytesIO(_END.join([*self.events, b""])))


def without_clusters(log: Path, clusters: Container[int]) -> Excerpt:
    excerpt = Excerpt(log)
    for event in _events(log):
        cluster = event[5 : event.find(b".")]
        if cluster.isdigit() and int(cluster) not in clusters:
            excerpt.events.append(event)
    return excerpt


def of_troubled_jobs(log: Path, failed_clusters: Container[object]) -> Excerpt:
    """The jobs of those clusters, the jobs that have not ended, and an even sample of the others."""
    excerpt = Excerpt(log)
    unended: dict[bytes, list[bytes]] = {}
    failed: list[list[bytes]] = []
    sample: list[list[bytes]] = []
    ended, every = 0, 1
    for event in _events(log):
        code, job = event[:3], event[5 : event.find(b")")]
        if code in _ENDINGS:
            events = [*unended.pop(job, ()), event]
            ended += 1
            cluster = job.partition(b".")[0]
            if cluster.isdigit() and int(cluster) in failed_clusters:
                failed += [events] if len(failed) < _MOST_OF_A_SORT else []
            elif ended % every == 0:
                sample.append(events)
                if len(sample) == 2 * _GOOD_JOBS:
                    sample, every = sample[::2], 2 * every
        elif code not in _OF_SCRIPTS:
            unended.setdefault(job, []).append(event)
    held_first = sorted(unended.values(), key=lambda events: not events[-1].startswith(_HELD))
    kept = [*sample, *failed, *held_first[:_MOST_OF_A_SORT]]
    excerpt.events = [event for events in kept for event in events]
    excerpt.jobs, excerpt.left_out = len(kept), ended + len(unended) - len(kept)
    return excerpt


def _events(log: Path) -> Iterator[bytes]:
    rest = b""
    with log.open("rb") as file:
        while chunk := file.read(1 << 22):
            *events, rest = (rest + chunk).split(_END)
            yield from events
            rest = rest[-(1 << 22) :]  # a file that is no log must not fill us
