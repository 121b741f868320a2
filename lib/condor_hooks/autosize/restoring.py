"""Putting the submitters' requests back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ..htcondor import codes
from ..htcondor.matching import ad_text
from ..jobs.ad import PRINTED
from ..jobs.outcome import State
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.run import JobId, run_of
from ..system.errors import UserError
from .apply import apply
from .edits import Edit, restoring
from .job import ASKED_FOR, Job, job_of, part_to_keep
from .queue import ATTRIBUTES
from .schedd import Schedd
from .settings import FITS, KEPT_CLAIM

_WAS_TOUCHED = (
    f"JobStatus != {codes.COMPLETED} && JobStatus != {codes.REMOVED} && (AutoSizeMemory > 0 || AutoSizeDisk > 0 "
    f'|| {KEPT_CLAIM} > 0 || (unparse({FITS}) != "" && unparse({FITS}) != "true"))'
)


def restore(schedd: Schedd, dry_run: bool) -> int:
    """The jobs are opted out too. A running job is never given less than it has. Returns the number of jobs."""

    def to_restore(job: Job, resource: Sized) -> bool:
        return job.outcome.state is not State.RUNNING or job.original(resource) >= job.request(resource)

    edits = _edits(schedd, to_restore, {"AutoSize": "false"})
    applied = apply(schedd, [] if dry_run else edits)
    if applied.refused:
        raise UserError(f"the schedd refused to restore a job: {applied.refused[0][1]}")
    return sum(len(edit.ids) for edit in (edits if dry_run else applied.made + applied.missed))


def stand_down(schedd: Schedd, say: Callable[[str], None]) -> None:
    """When autosize ends, lowered jobs get their requests back. Raised ones keep theirs."""
    try:
        edits = _edits(schedd, lambda job, resource: job.request(resource) < job.original(resource), {})
        if count := sum(len(edit.ids) for edit in apply(schedd, edits).made):
            say(f"{count} jobs are as they were submitted again, as nobody would rescue them now")
    except UserError as error:
        say(f"lowered jobs may be left, which `condor-hooks autosize restore` puts right: {error}")


def _edits(schedd: Schedd, to_restore: Callable[[Job, Sized], bool], more: dict[str, str]) -> list[Edit]:
    schedd.queue_projection.add(ASKED_FOR)
    alike: dict[tuple[tuple[tuple[str, str | None], ...], tuple[tuple[str, str], ...]], list[JobId]] = defaultdict(list)
    for ad in schedd.queued(_WAS_TOUCHED, ATTRIBUTES):
        run = run_of(ad)
        job = job_of(run, part_to_keep(ad_text(ad[PRINTED]), ()))
        sized = [resource for resource in (MEMORY, DISK) if job.was_sized(resource)]
        resources = [resource for resource in sized if to_restore(job, resource)]
        if sized and not resources:
            continue
        values = {**restoring(job, resources), **more}
        names = ["RequestMemory", "RequestDisk", *(name for name in ("Requirements", "OnExitHold") if name in values)]
        if any(job.original(resource) < job.request(resource) for resource in resources):
            names.append("JobStatus")  # it must not have started meanwhile
        alike[tuple((name, job.ad.get(name.lower())) for name in names), tuple(values.items())].append(run.id)
    return [Edit(dict(seen), dict(values), ids=ids) for (seen, values), ids in alike.items()]
