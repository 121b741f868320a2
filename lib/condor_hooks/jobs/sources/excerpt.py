"""A part of an event log. HTCondor's bindings read some ten thousand events a second, and a DAG may write millions."""

from __future__ import annotations

import io
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..problems import Problems

LARGE_LOG_BYTES = 8 << 20
_END = b"\n...\n"
_ENDINGS, _HELD, _OF_SCRIPTS = (b"005", b"009"), b"012", (b"016", b"034")
_MOST_OF_A_SORT, _GOOD_JOBS = 2500, 1000


@dataclass
class Excerpt:
    """Text that is read like a query's answer."""

    name: str
    text: bytes
    jobs: int = 0
    left_out: int = 0

    @contextmanager
    def output(self, _problems: Problems) -> Iterator[IO[bytes]]:
        yield io.BufferedReader(io.BytesIO(self.text))


def without_clusters(log: Path, clusters: Container[int]) -> Excerpt:
    numbered = ((event, event[5 : event.find(b".")]) for event in _events(log))
    kept = (event for event, cluster in numbered if cluster.isdigit() and int(cluster) not in clusters)
    return Excerpt(str(log), _END.join([*kept, b""]))


def of_troubled_jobs(log: Path, failed_clusters: Container[object]) -> Excerpt:
    """The jobs of those clusters, the jobs that have not ended, and an even sample of the others."""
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
    text = _END.join([*(event for events in kept for event in events), b""])
    return Excerpt(str(log), text, len(kept), ended + len(unended) - len(kept))


def _events(log: Path) -> Iterator[bytes]:
    rest = b""
    with log.open("rb") as file:
        while chunk := file.read(1 << 22):
            *events, rest = (rest + chunk).split(_END)
            yield from events
            rest = rest[-(1 << 22) :]  # a file that is no log must not fill us
