"""What every view makes of a remedy: the largest request that can run, and the commands for the jobs in the queue."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from ..pool import moments
from ..pool.ads import ad_text
from ..pool.match import Pool, largest_request
from ..pool.schedd import Schedd
from ..pool.shares import Shares
from ..pool.slots import read_slots
from ..resources.usage import Sized
from ..selection import constraint_for
from ..sizing.run import JobId
from ..system.errors import UserError
from ..text import id_ranges, job_id, shell_line
from .finding import Edit

_MOST_IN_A_COMMAND = 300  # runs of ids, as HTCondor takes only so long a chain of ||
_MOST_NAMED = 3  # more jobs go by a constraint
_MOST_JOBS_ASKED = 20


class LivePool:
    """The schedd that the jobs came from, and its pool's slots, which are read only if they are needed."""

    def __init__(self, schedd: Schedd) -> None:
        self.schedd = schedd
        self.shares = Shares(schedd)
        self.error = ""
        self._jobs_asked = 0

    @cached_property
    def pool(self) -> Pool | None:
        try:
            return Pool(read_slots(self.schedd.pool_flags))
        except UserError as error:
            self.error = str(error)
            return None

    def largest(self, resource: Sized, job: JobId | None) -> int | None:
        """The most that a machine which suits this queued job could give it, or else any machine."""
        if not self.pool:
            return None
        if job and self._jobs_asked < _MOST_JOBS_ASKED:
            self._jobs_asked += 1
            for printed in list(self.schedd.printed_queue(None, constraint_for([job]))):
                if most := largest_request(moments.released(moments.at(ad_text(printed))), resource.name, self.pool):
                    return most
        return largest_request({"requirements": "true"}, resource.name, self.pool)


def commands_for(jobs: Collection[JobId], edits: Iterable[Edit], releases: bool, flags: Sequence[str]) -> list[str]:
    """`flags` are -name and -pool."""
    commands = [
        ["condor_qedit", *flags, *target, edit.attribute, edit.value]
        for edit in edits
        for target in _targets(edit.jobs or jobs)
    ]
    if releases and len(jobs) <= _MOST_NAMED:
        commands.append(["condor_release", *flags, *map(job_id, sorted(jobs))])
    elif releases:
        commands += [["condor_release", *flags, *target] for target in _targets(jobs)]
    return list(map(shell_line, commands))


def constraints_for(jobs: Iterable[JobId]) -> Iterator[str]:
    """Between them, they take these jobs."""
    ranges = id_ranges(jobs)
    for start in range(0, len(ranges), _MOST_IN_A_COMMAND):
        part = ranges[start : start + _MOST_IN_A_COMMAND]
        yield constraint_for((cluster, process) for cluster, first, last in part for process in range(first, last + 1))


def _targets(jobs: Collection[JobId]) -> list[list[str]]:
    if len(jobs) <= _MOST_NAMED:
        return [[job_id(job)] for job in sorted(jobs)]
    return [["-constraint", constraint] for constraint in constraints_for(jobs)]
