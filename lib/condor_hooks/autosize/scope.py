"""The jobs that autosize may touch. Every question and every change is confined to them."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Mapping

from ..classads.expressions import with_names_replaced
from ..htcondor import codes
from ..jobs.ad import Ad, Attributes
from ..jobs.sources.tools import Projection
from ..pool.schedd import Schedd
from ..selection import Selection
from ..sizing.run import JobId
from ..text import id_ranges
from .settings import MAY_LOWER

_RANGES_AN_EDIT = 600
_MOST_ADS_READ = 200_000


class Scope:
    """`jobs` is a constraint, and `selection` may narrow it. It learns from the jobs in `history`."""

    def __init__(self, jobs: str, history: str | None = None, selection: Selection | None = None) -> None:
        universes = f"(JobUniverse == {codes.VANILLA} || JobUniverse == {codes.JAVA})"
        self.schedd = Schedd()
        self.history_scope = f"({history or jobs}) && AutoSize =!= false && {universes}"
        self.tool_seconds = 0.0  # that a tool last took to start and end, with no word to the schedd
        self.queue_projection = Projection(())
        self._selection = selection or Selection()
        self._constraint = f"({_with_implied_opt_in(jobs)}) && ({self._selection.constraint()}) && {universes}"

    def queued(self, condition: str, attributes: Attributes) -> Iterator[Ad]:
        """With a selection, `attributes` must have its own."""
        self.queue_projection.add(attributes.real_names)
        ads = self.schedd.queue(
            attributes, self._confined(condition), "-stream-results", projection=self.queue_projection
        )
        return filter(self._selection.matches, ads)

    def newest_finished(self) -> JobId | None:
        """The last job in the history, of any scope."""
        started = time.monotonic()
        try:
            return self.schedd.last_in_history()
        finally:
            self.tool_seconds = time.monotonic() - started

    def finished(self, since: JobId | None, attributes: Attributes) -> Iterator[Ad]:
        constraint = _with_implied_opt_in(self.history_scope)
        return self.schedd.history_since(since, attributes, constraint, "-scanlimit", str(_MOST_ADS_READ))

    def edit(self, condition: str, values: Mapping[str, str]) -> int:
        return self.schedd.edit(self._confined(condition), values)

    def release(self, condition: str) -> None:
        self.schedd.release(self._confined(condition), "autosize raised the request")

    def _confined(self, condition: str) -> str:
        return f"({condition}) && {self._constraint}"


def among(ids: Iterable[JobId]) -> Iterator[str]:
    """Constraints that between them name these jobs. Each is a search tree, as the schedd tries it on every job."""

    def tree(part: list[tuple[int, int, int]]) -> str:
        middle = len(part) // 2
        cluster, first, last = part[middle]
        if len(part) == 1:
            return f"(ClusterId=={cluster}&&ProcId>={first}&&ProcId<={last})"
        is_before = f"ClusterId<{cluster}||ClusterId=={cluster}&&ProcId<{first}"
        return f"({is_before}?{tree(part[:middle])}:{tree(part[middle:])})"

    ranges = id_ranges(ids)
    for start in range(0, len(ranges), _RANGES_AN_EDIT):
        yield tree(ranges[start : start + _RANGES_AN_EDIT])


def _with_implied_opt_in(scope: str) -> str:
    """Whoever agrees to a lower request has opted in."""
    implied = f"ifThenElse(AutoSize =?= undefined && {MAY_LOWER} =?= true, true, AutoSize)"
    return with_names_replaced(re.sub(r"(?i)\b(?:MY|TARGET)\.(AutoSize)\b", r"\1", scope), {"autosize": implied})
