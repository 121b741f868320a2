"""One pass: look at the queue, the history and the pool, plan, and apply."""

from __future__ import annotations

import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from ..classads.expressions import references
from ..htcondor.matching import part_used_by, read_slots
from ..htcondor.policies import read_policies
from ..jobs.outcome import State
from ..system.errors import UserError
from .apply import Applied, apply
from .decision import Decision
from .edits import Edit
from .history import History
from .job import Job
from .plan import Plan, note_on, plan
from .pool import SLOT_NAMES, Pool
from .queue import Queue
from .schedd import Schedd
from .settings import WAITS_UNTIL, Rules

_EDITING_SECONDS = 5  # of one pass, so that a rescue never waits long
# The pool is read again after this many seconds, or after this many times what the reading took.
_POOL_SECONDS, _POOL_TIMES = 10, 100
_REPLAN_SECONDS = 60  # for what changes with the time alone
_REFUSAL_SECONDS = 3600
_MOST_REMEMBERED = 50_000


class Passes:
    def __init__(self, schedd: Schedd, rules: Rules, history: History, say: Callable[[str], None]) -> None:
        self.queue = Queue(schedd, history.pasts)
        self.has_learned = False
        self._schedd = schedd
        self._rules = rules
        self._history = history
        self._say = say
        self._pool = Pool(None, None)
        self._slot_names = {name.lower() for name in SLOT_NAMES}
        self._pool_is_good_until = self._replan_at = 0.0
        self._rescheduled_for = (0, 0)
        self._settled: WeakKeyDictionary[Job, Decision] = WeakKeyDictionary()
        self._said: set[object] = set()
        self._refused: dict[object, float] = {}

    @property
    def has_more_to_do(self) -> bool:
        return bool(self.queue.changed_owners)

    def look_and_plan(self) -> Plan:
        """For the owners with news."""
        self.queue.look()
        finished = self._history.catch_up(self._schedd)
        self.has_learned |= bool(finished)
        self.queue.forget(finished)
        news, self._history.pasts.with_news = self._history.pasts.with_news, set()
        self.queue.changed_owners |= {owner for owner, _, _ in news}
        if time.monotonic() > self._replan_at:
            self._replan_at = time.monotonic() + _REPLAN_SECONDS
            self.queue.changed_owners |= {owner for owner, jobs in self.queue.by_owner.items() if _any_held(jobs)}
        self._look_at_pool()
        owners, self.queue.changed_owners = self.queue.changed_owners, set()
        jobs = {job_id: job for owner in owners for job_id, job in self.queue.by_owner[owner].items()}
        for job in [job for job in self._settled if job.kind.key in news]:
            del self._settled[job]
        found = plan(jobs, self._history.pasts, self._pool, self._rules, int(time.time()), self._settled)
        for job, decision in found.decisions.items():
            if job.outcome.state is State.WAITING and not decision.values:
                self._settled[job] = decision
        return found

    def make_one(self, dry_run: bool = False) -> None:
        found = self.look_and_plan()
        for job, decision in found.decisions.items():
            if decision.is_left or dry_run:
                # A reason is given once for a kind's idle jobs, and once for each held job.
                about = tuple(found.ids[job]) if dry_run or job.outcome.state is State.HELD else job.kind
                self._say_once((about, decision.said), note_on(job, found.ids[job], decision))
        if dry_run:
            return
        edits = [edit for edit in found.edits if self._refused.get(_likeness(edit), 0) < time.monotonic()]
        try:
            self._take_note(apply(self._schedd, edits, _EDITING_SECONDS))
        except UserError:
            self.queue.changed_owners |= {job.kind.owner for job in found.ids}
            raise
        self._reschedule_for_new_jobs(found)

    def _reschedule_for_new_jobs(self, found: Plan) -> None:
        """The reschedule that came with their submission found them waiting to be sized."""
        newest = max((max(ids) for job, ids in found.ids.items() if job.number(WAITS_UNTIL)), default=(0, 0))
        if newest > self._rescheduled_for:
            self._rescheduled_for = newest
            self._schedd.reschedule()

    def _take_note(self, applied: Applied) -> None:
        for edit in applied.made:
            for note in edit.notes:
                self._say(note)
            if edit.release:
                self.queue.forget(edit.ids)  # until the next look finds them idle, or still held
            else:
                self.queue.note(edit)
        for edit, words in applied.refused:
            self._refused[_likeness(edit)] = time.monotonic() + _REFUSAL_SECONDS
            what = edit.notes[0] if edit.notes else f"job {edit.ids[0][0]}.{edit.ids[0][1]}"
            self._say_once(_likeness(edit), f"this edit was refused, so the job is left alone: {what} ({words})")
        self.queue.look_again(job for edit in applied.missed for job in edit.ids)
        if applied.put_off:
            self.queue.changed_owners |= set(self.queue.by_owner)

    def _say_once(self, key: object, text: str) -> None:
        if len(self._said) > _MOST_REMEMBERED:
            self._said.clear()
        if key not in self._said:
            self._said.add(key)
            self._say(text)

    def _look_at_pool(self) -> None:
        """Only while there are jobs to plan for, and with the slots' attributes that those refer to."""
        changed = {job for owner in self.queue.changed_owners for job in self.queue.by_owner[owner].values()}
        wanted = {name for text in {_about_slots(job) for job in changed} for name in references(text)}
        is_fresh = time.monotonic() < self._pool_is_good_until and wanted <= self._slot_names
        if is_fresh or not any(self.queue.by_owner.values()):
            return
        self._slot_names |= wanted
        started, pool = time.monotonic(), self._read_pool()
        self._pool_is_good_until = started + max(_POOL_SECONDS, _POOL_TIMES * (time.monotonic() - started))
        if pool.policies is None or not pool.slots:
            self._pool_is_good_until = started + _POOL_SECONDS
        if not pool.is_like(self._pool):
            self._pool = pool
            self._settled.clear()
            self.queue.changed_owners |= set(self.queue.by_owner)
            if self.queue.also_read(pool.attributes()):
                self.queue.look()

    def _read_pool(self) -> Pool:
        policies = slots = None
        try:
            policies = read_policies()
            slots = read_slots(self._slot_names)
        except UserError as error:
            self._say_once(str(error), f"no request is changed for now: {error}")
        return Pool(policies, slots)


def _about_slots(job: Job) -> str:
    return " ".join(part_used_by(["Requirements"], job.ad).values())


def _any_held(jobs: dict[tuple[int, int], Job]) -> bool:
    return any(job.outcome.state is State.HELD for job in set(jobs.values()))


def _likeness(edit: Edit) -> object:
    return (min(edit.ids), *edit.values)
