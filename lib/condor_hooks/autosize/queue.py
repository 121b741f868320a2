"""The idle and held jobs of a lane. After the first look, the schedd is asked only for those that have changed."""

from __future__ import annotations

import dataclasses
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from weakref import WeakValueDictionary

from .. import selection
from ..htcondor import codes
from ..jobs.ad import PRINTED, Ad, Attributes
from ..jobs.outcome import State
from ..pool.ads import ad_text
from ..resources.memory import MEMORY
from ..sizing import run
from ..sizing.pasts import Pasts
from ..sizing.run import JobId, Run, run_of
from .edits import Edit
from .job import ASKED_FOR, Job, job_of, part_to_keep
from .lanes import Lane
from .scope import Scope, among
from .settings import AS_SUBMITTED, RESCUED

ATTRIBUTES = run.ATTRIBUTES + selection.ATTRIBUTES + Attributes(times=("JobMaterializeDate",), values=(PRINTED,))
_WHOLE_LOOK_SECONDS = 3600  # for what people have edited
_TOOL_SHARE = 2  # condor_q takes about this many times as long as condor_history to start and connect
_MOST_FACTORIES = 2000


class Queue:
    def __init__(self, scope: Scope, pasts: Pasts, lane: Lane) -> None:
        self.by_owner: dict[str | None, dict[JobId, Job]] = defaultdict(dict)
        self.changed_owners: set[str | None] = set()
        self._scope = scope
        self._pasts = pasts
        self._lane = lane
        self._also: set[str] = set()
        self._shared: WeakValueDictionary[object, Job] = WeakValueDictionary()
        self._last_of_factory: dict[int, int] = {}
        self._looked_at = self._looked_at_all = 0
        self._scans = deque([0.0], maxlen=5)
        scope.queue_projection.add(ASKED_FOR)

    @property
    def scan_seconds(self) -> float:
        """What a look costs the schedd. A busy machine or a restart only ever makes one take longer."""
        return min(self._scans)

    def also_read(self, names: set[str]) -> bool:
        """The attributes that the pool refers to. True if the jobs must be looked at again for them."""
        is_new = not names <= self._also
        if is_new:
            self._also |= names
            self._scope.queue_projection.add(names)
            self._looked_at_all = 0
        return is_new

    def look(self) -> None:
        now, started = int(time.time()), time.monotonic()
        if now > self._looked_at_all + _WHOLE_LOOK_SECONDS:
            self._last_of_factory.clear()
            self._read([f"JobStatus != {codes.RUNNING}"], [job for jobs in self.by_owner.values() for job in jobs])
            self._looked_at_all = now
        else:
            self._read([self._has_changed()], ())
            self._scans.append(max(time.monotonic() - started - _TOOL_SHARE * self._scope.tool_seconds, 0))
        self._looked_at = now

    def look_again(self, ids: Iterable[JobId]) -> None:
        ids = list(ids)
        self._read(among(ids), ids)

    def forget(self, ids: Iterable[JobId]) -> None:
        gone = set(ids)
        for jobs in self.by_owner.values():
            for job_id in gone & jobs.keys():
                del jobs[job_id]

    def note(self, edit: Edit) -> None:
        """An edit of idle jobs was made, which spares asking for them again."""
        values = {name.lower(): text for name, text in edit.values.items()}
        ids, edited = set(edit.ids), dict[Job, Job]()
        for owner, jobs in self.by_owner.items():
            for job_id in ids & jobs.keys():
                job = jobs[job_id]
                if job not in edited:
                    edited[job] = dataclasses.replace(job, ad={**job.ad, **values})
                jobs[job_id] = edited[job]
                self.changed_owners.add(owner)

    def _has_changed(self) -> str:
        since = self._looked_at - 2  # a change may be committed a moment after its time was taken
        # Before 24.4, nothing but its number says that a job has only just been materialized.
        last = "; ".join(f"c{cluster} = {process}" for cluster, process in self._last_of_factory.items())
        is_next = f'ProcId > ([{last}][strcat("c", ClusterId)] ?: -1)'
        return (
            f"EnteredCurrentStatus >= {since} || JobMaterializeDate >= {since} || {RESCUED} =?= EnteredCurrentStatus"
            f" || (JobMaterializeDigestFile =!= undefined && JobMaterializeDate =?= undefined && {is_next})"
        )

    def _read(self, conditions: Iterable[str], gone_unless_seen: Iterable[JobId]) -> None:
        gone = set(gone_unless_seen)
        for condition in conditions:
            for ad in self._scope.queued(f"({condition}) && {self._lane.constraint}", ATTRIBUTES):
                gone.discard(self._take_in(ad))
        self.forget(gone)

    def _take_in(self, ad: Ad) -> JobId:
        seen = run_of(ad)
        if ad["JobMaterializeDigestFile"] and not ad["JobMaterializeDate"]:
            self._note_factory(*seen.id)
        jobs = self.by_owner[seen.kind.owner]
        before = jobs.pop(seen.id, None)
        if seen.outcome.state is State.RUNNING:
            return seen.id
        if seen.outcome.is_in_queue:
            job = self._job_of(seen, ad, before)
            if self._lane.takes(job):
                jobs[seen.id] = job
            if before and before.ad == job.ad:
                return seen.id
        self.changed_owners.add(seen.kind.owner)
        if seen.phases.start:  # it is held, was evicted, or stays in the queue after its end
            self._pasts.learn(seen)
        return seen.id

    def _job_of(self, seen: Run, ad: Ad, before: Job | None) -> Job:
        part = part_to_keep(ad_text(ad[PRINTED]), self._also)
        # Without the site's transform, a person's edit is known only by what we saw before.
        first_seen = before and (before.text(AS_SUBMITTED) or before.text("RequestMemory"))
        if first_seen and first_seen != part.get("requestmemory") and not (before and before.was_sized(MEMORY)):
            part.setdefault(AS_SUBMITTED.lower(), first_seen)
        job = job_of(seen, part)
        key = (job.kind, job.outcome, job.memory, job.disk, job.input_size, *sorted(part.items()))
        return self._shared.setdefault(key, job)

    def _note_factory(self, cluster: int, process: int) -> None:
        self._last_of_factory[cluster] = max(self._last_of_factory.get(cluster, 0), process)
        if len(self._last_of_factory) > _MOST_FACTORIES:
            del self._last_of_factory[min(self._last_of_factory)]
