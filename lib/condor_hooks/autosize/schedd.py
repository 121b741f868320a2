"""The queue and the history, through HTCondor's tools. They stream, where the bindings would hold every ad."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from ..classads import Expression, format_value, parse_value
from ..htcondor import codes
from ..htcondor.site import condor_tool, tool_lines
from ..system.errors import UserError

JobAd = dict[str, object]  # names in lower case
JobId = tuple[int, int]
_BATCH = 2000
_SPANS_AN_EDIT = 800  # an argument may have 128 KiB
_value = lru_cache(maxsize=4096)(parse_value)


def id_of(ad: JobAd) -> JobId:
    return int(str(ad["clusterid"])), int(str(ad["procid"]))


def ads_from(*command: str) -> Iterator[list[JobAd]]:
    """What a tool prints with -long, in batches."""
    batch: list[JobAd] = []
    for is_ad, lines in itertools.groupby(tool_lines(*command), lambda line: bool(line.strip())):
        pairs = (line.partition(b" = ") for line in lines if is_ad)
        if ad := {name.decode("latin-1").lower(): _value(text) for name, equals, text in pairs if equals}:
            batch.append(ad)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def among(ids: Iterable[JobId]) -> Iterator[str]:
    """Constraints that between them name these jobs. Each is a search tree, as the schedd tries it on every job."""
    spans: list[list[int]] = []
    for cluster, process in sorted(ids):
        if spans and spans[-1][0] == cluster and spans[-1][2] == process - 1:
            spans[-1][2] = process
        else:
            spans.append([cluster, process, process])

    def tree(part: list[list[int]]) -> str:
        middle = len(part) // 2
        cluster, first, last = part[middle]
        if len(part) == 1:
            return f"(ClusterId=={cluster}&&ProcId>={first}&&ProcId<={last})"
        return (
            f"(ClusterId<{cluster}||ClusterId=={cluster}&&ProcId<{first}?{tree(part[:middle])}:{tree(part[middle:])})"
        )

    for start in range(0, len(spans), _SPANS_AN_EDIT):
        yield tree(spans[start : start + _SPANS_AN_EDIT])


def has_jobs(constraint: str) -> bool:
    return bool([*tool_lines("condor_q", "-allusers", "-limit", "1", "-constraint", constraint, "-af", "ClusterId")])


class Schedd:
    """The jobs in `scope`. Every read and every change is confined to them."""

    def __init__(self, scope: str) -> None:
        self.tool_seconds = 0.0  # that a tool last took to start and end, with no word to the schedd
        self.scope = (
            f"({scope}) && AutoSize =!= false && (JobUniverse == {codes.VANILLA} || JobUniverse == {codes.JAVA})"
        )

    def queued(self, condition: str, attributes: Sequence[str] = ()) -> Iterator[list[JobAd]]:
        projection = ("-attributes", ",".join(attributes)) if attributes else ()
        constraint = f"({condition}) && {self.scope}"
        return ads_from("condor_q", "-allusers", "-stream-results", "-long", *projection, "-constraint", constraint)

    def newest_finished(self) -> str | None:
        """The last job in the history, of any scope, as an expression."""
        started = time.monotonic()
        found = [*ads_from("condor_history", "-limit", "1", "-long", "-attributes", "ClusterId,ProcId")]
        self.tool_seconds = time.monotonic() - started
        return "ClusterId == {} && ProcId == {}".format(*id_of(found[0][0])) if found else None

    def finished(self, since: str | None, attributes: Sequence[str], most: int) -> Iterator[list[JobAd]]:
        """Newest first, back to the job that `since` names, through rotated files too."""
        limits = ("-scanlimit", str(most), *(("-since", since) if since else ()))
        return ads_from(
            "condor_history", "-long", "-attributes", ",".join(attributes), *limits, "-constraint", self.scope
        )

    def edit(self, condition: str, changes: Mapping[str, object]) -> int:
        """In one transaction, and only where the condition still holds. Returns the number of jobs changed."""
        texts = (
            value.text if isinstance(value, Expression) else format_value(value).decode() for value in changes.values()
        )
        pairs = [word for pair in zip(changes, texts) for word in pair]
        constraint = f"({condition}) && {self.scope}"
        done = condor_tool("condor_qedit", "-constraint", constraint, *pairs)
        if not done.returncode:
            return min(map(int, re.findall(r"for (\d+) matching", done.stdout)), default=0)
        if has_jobs(constraint):  # it fails in the same words when no job matches
            raise UserError(f"condor_qedit failed: {(done.stderr or done.stdout).strip()[:300]}")
        return 0

    def release(self, condition: str) -> None:
        """It fails if no job matches, which is as good."""
        constraint = f"JobStatus == {codes.HELD} && ({condition}) && {self.scope}"
        condor_tool("condor_release", "-reason", "autosize raised the memory request", "-constraint", constraint)
