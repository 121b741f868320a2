"""The local schedd's queue and history, through HTCondor's tools."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Mapping

from ..classads.expressions import with_names_replaced
from ..htcondor import codes
from ..htcondor.site import condor_tool, tool_lines
from ..jobs.ad import Ad, Attributes
from ..jobs.problems import Problems
from ..jobs.read import read
from ..jobs.sources.tools import Projection, Tool
from ..sizing.run import JobId
from ..system.errors import UserError
from .settings import MAY_LOWER

_SPANS_AN_EDIT, _LONGEST_ARGUMENT = 600, 110_000  # an argument may have 128 KiB
_MOST_ADS_READ = 200_000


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


def _with_implied_opt_in(scope: str) -> str:
    """Whoever agrees to a lower request has opted in."""
    implied = f"ifThenElse(AutoSize =?= undefined && {MAY_LOWER} =?= true, true, AutoSize)"
    return with_names_replaced(re.sub(r"(?i)\b(?:MY|TARGET)\.(AutoSize)\b", r"\1", scope), {"autosize": implied})


class Schedd:
    """The jobs in `scope`. Every change is confined to them. It learns from those in `history_scope`."""

    def __init__(self, scope: str, history_scope: str | None = None) -> None:
        universes = f"(JobUniverse == {codes.VANILLA} || JobUniverse == {codes.JAVA})"
        self.scope = f"({_with_implied_opt_in(scope)}) && {universes}"
        self.history_scope = f"({history_scope or scope}) && AutoSize =!= false && {universes}"
        self.tool_seconds = 0.0  # that a tool last took to start and end, with no word to the schedd
        self.problems = Problems()
        self.queue_projection = Projection(())
        self._history_projection = Projection(())

    def queued(self, condition: str, attributes: Attributes) -> Iterator[Ad]:
        self.queue_projection.add(attributes.real_names)
        command = ("condor_q", "-allusers", "-stream-results", "-constraint", f"({condition}) && {self.scope}")
        return read([Tool(command, self.queue_projection)], attributes, self.problems)

    def newest_finished(self) -> JobId | None:
        """The last job in the history, of any scope."""
        started = time.monotonic()
        try:
            words = b" ".join(tool_lines("condor_history", "-limit", "1", "-af", "ClusterId", "ProcId")).split()
        finally:
            self.tool_seconds = time.monotonic() - started
        return (int(words[0]), int(words[1])) if len(words) == 2 and all(map(bytes.isdigit, words)) else None

    def finished(self, since: JobId | None, attributes: Attributes) -> Iterator[Ad]:
        """Newest first, back to the job that `since` names, through rotated files too."""
        self._history_projection.add(attributes.real_names)
        command = ["condor_history", "-scanlimit", str(_MOST_ADS_READ), "-constraint"]
        command.append(_with_implied_opt_in(self.history_scope))
        if since:
            command += ["-since", f"ClusterId == {since[0]} && ProcId == {since[1]}"]
        return read([Tool(tuple(command), self._history_projection)], attributes, self.problems)

    def edit(self, condition: str, values: Mapping[str, str]) -> int:
        """In one transaction, and only where the condition still holds. Returns the number of jobs changed."""
        constraint = f"({condition}) && {self.scope}"
        pairs = [f"{name}={text}" for name, text in values.items()]
        if max(map(len, (constraint, *pairs))) > _LONGEST_ARGUMENT:
            raise Refused("its expressions are too long for a command line")
        done = condor_tool("condor_qedit", "-constraint", constraint, *pairs)
        if not done.returncode:
            return min(map(int, re.findall(r"for (\d+) matching", done.stdout)), default=0)
        if has_jobs(constraint):  # it fails in the same words when no job matches
            raise Refused(" ".join((done.stderr or done.stdout).split())[:300])
        return 0

    def release(self, condition: str) -> None:
        constraint = f"({condition}) && {self.scope}"
        done = condor_tool("condor_release", "-reason", "autosize raised the request", "-constraint", constraint)
        if has_jobs(constraint):  # its status does not tell a refusal from a job that has moved on
            raise Refused(" ".join((done.stderr or done.stdout).split())[:300] or "it is still held")

    def reschedule(self) -> None:
        condor_tool("condor_reschedule")


class Refused(UserError):
    """The schedd would not make an edit or a release."""
