"""Putting the submitters' requests back."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable

from ..htcondor import codes
from ..jobs.ad import PRINTED
from ..jobs.outcome import State
from ..pool.ads import ad_text
from ..pool.policies import read_policies
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..resources.usage import Sized
from ..sizing.run import JobId, run_of
from ..system.errors import UserError
from . import bet, objections
from .apply import apply
from .edits import Edit, Values, quoted
from .job import ASKED_FOR, Job, job_of, part_to_keep
from .plan import OVERWRITTEN
from .pool import Pool
from .queue import ATTRIBUTES
from .scope import Scope
from .settings import FITS, KEPT_CLAIM, REASON, original_of, written_of

_WAS_TOUCHED = (
    f"JobStatus != {codes.COMPLETED} && JobStatus != {codes.REMOVED} && (AutoSizeMemory > 0 || AutoSizeDisk > 0 "
    f'|| {KEPT_CLAIM} > 0 || (unparse({FITS}) != "" && unparse({FITS}) != "true"))'
)
_RESTORED = "the original request was restored"


def restore(scope: Scope, dry_run: bool) -> int:
    """The jobs are opted out too. A running job is never given less than it has. Returns the number of jobs."""

    def to_restore(job: Job, resource: Sized) -> bool:
        return job.outcome.state is not State.RUNNING or job.original(resource) >= job.request(resource)

    edits = _edits(scope, to_restore, {"AutoSize": "false"})
    applied = apply(scope, [] if dry_run else edits)
    if applied.refused:
        raise UserError(f"the schedd refused to restore a job: {applied.refused[0][1]}")
    return sum(len(edit.ids) for edit in (edits if dry_run else applied.made + applied.missed))


def stand_down(scope: Scope, say: Callable[[str], None]) -> None:
    """Once autosize has ended, nothing would call off the bets on a kind that loses them. Raises stay."""
    try:
        edits = _edits(scope, lambda job, resource: resource is MEMORY and job.is_lowered, {})
        if count := sum(len(edit.ids) for edit in apply(scope, edits).made):
            say(f"{count} jobs are as they were submitted again")
    except UserError as error:
        say(f"lowered jobs may be left, which `condor-hooks autosize restore` puts right: {error}")


def _edits(scope: Scope, to_restore: Callable[[Job, Sized], bool], more: Values) -> list[Edit]:
    pool = Pool(read_policies(), None)
    scope.queue_projection.add([*ASKED_FOR, *pool.attributes()])
    alike: dict[tuple[tuple[tuple[str, str | None], ...], tuple[tuple[str, str], ...]], list[JobId]] = defaultdict(list)
    for ad in scope.queued(_WAS_TOUCHED, ATTRIBUTES):
        run = run_of(ad)
        job = job_of(run, part_to_keep(ad_text(ad[PRINTED]), pool.attributes()))
        if job.has_a_bet and job.outcome.state is State.RUNNING:  # its ad must still say how to undo that
            continue
        sized = [resource for resource in (MEMORY, DISK) if job.was_sized(resource)]
        resources = [
            resource
            for resource in sized
            if to_restore(job, resource) and not objections.to_giving_back(job, resource, pool, int(time.time()))
        ]
        if sized and not resources:
            continue
        values = objections.only_the_owners({**_as_submitted(job, resources), **more}, pool)
        names = ["JobStatus", "RequestMemory", *(name for name in OVERWRITTEN if name in values)]
        alike[tuple((name, job.ad.get(name.lower())) for name in names), tuple(values.items())].append(run.id)
    return [Edit(dict(seen), dict(values), ids=ids) for (seen, values), ids in alike.items()]


def _as_submitted(job: Job, resources: list[Sized]) -> Values:
    values = {REASON: quoted(_RESTORED), **bet.leaving_slots_alone(job)}
    if MEMORY in resources:
        values.update(bet.giving_back(job, _RESTORED))
    if DISK in resources:
        values.update({DISK.attribute: job.text(original_of(DISK)) or "0", written_of(DISK): "undefined"})
    return values
