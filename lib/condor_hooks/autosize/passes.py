"""One pass of a lane: look at the queue, the history and the pool, plan, and apply."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from weakref import WeakKeyDictionary

from ..classads.evaluating import scope_of
from ..classads.expressions import references
from ..jobs.outcome import State
from ..system.errors import UserError
from .apply import Applied, apply
from .decision import Decision, Situation
from .edits import Edit
from .history import History
from .job import MOST_NAMES, Job
from .lanes import BOTH_AT_ONCE, RESCUES, Lane
from .plan import Plan, decide, in_turn, note_on, plan
from .pool import Pool, PoolReader
from .queue import Queue
from .scope import Scope
from .settings import WAITS_UNTIL, Rules

# A pass decides for so long and then edits for so long, with the owners in turn. The rest waits for the next.
_DECIDING_SECONDS, _EDITING_SECONDS = 1, 1
_REPLAN_SECONDS = 60  # for what changes with the time alone
_REFUSAL_SECONDS = 3600
_OF_THE_JOB = ("request", "autosize")
_MOST_REMEMBERED = 50_000


class Passes:
    def __init__(
        self,
        scope: Scope,
        rules: Rules,
        history: History,
        say: Callable[[str], None],
        lane: Lane = BOTH_AT_ONCE,
        pools: PoolReader | None = None,
    ) -> None:
        self.lane = lane
        self.queue = Queue(scope, history.pasts, lane)
        self.has_learned = False
        self.has_put_off_edits = False
        self._scope = scope
        self._rules = rules
        self._history = history
        self._say = say
        self._pools = pools or PoolReader()
        self._pool = Pool(None, None)
        self._replan_at = 0.0
        self._rescheduled_for = (0, 0)
        self._decided: WeakKeyDictionary[Job, Decision] = WeakKeyDictionary()
        self._decided_at: WeakKeyDictionary[Job, float] = WeakKeyDictionary()
        self._slot_names: WeakKeyDictionary[Job, frozenset[str]] = WeakKeyDictionary()
        self._said: set[object] = set()
        self._refused: dict[object, float] = {}

    @property
    def has_more_to_do(self) -> bool:
        return bool(self.queue.changed_owners)

    def look_and_plan(self, most_seconds: float = math.inf) -> Plan:
        """For the owners with news."""
        self.queue.look()
        if self.lane.reads_history:
            self._learn()
        if time.monotonic() > self._replan_at:
            self._replan_at = time.monotonic() + _REPLAN_SECONDS
            self._decide_anew(lambda job: job.outcome.state is State.HELD)
        self._look_at_pool(is_in_a_hurry=self.lane is RESCUES)
        owners, self.queue.changed_owners = self.queue.changed_owners, set()
        situation = Situation(self._history.pasts, self._pool, self._rules, int(time.time()))
        self._decide(owners, situation, time.monotonic() + most_seconds)
        jobs = {job_id: job for owner in owners for job_id, job in self.queue.by_owner[owner].items()}
        return plan(jobs, situation, dict(self._decided))

    def make_one(self, dry_run: bool = False) -> None:
        found = self.look_and_plan(math.inf if dry_run else _DECIDING_SECONDS)
        for job, decision in found.decisions.items():
            if decision.is_left or dry_run:
                # A reason is given once for a kind's idle jobs, and once for each held job.
                about = tuple(found.ids[job]) if dry_run or job.outcome.state is State.HELD else job.kind
                self._say_once((about, decision.said), note_on(job, found.ids[job], decision))
        if dry_run:
            return
        edits = [edit for edit in found.edits if self._refused.get(_likeness(edit), 0) < time.monotonic()]
        owners = {job.kind.owner for job in found.ids}
        try:
            self._take_note(apply(self._scope, edits, _EDITING_SECONDS))
        except UserError:
            self.queue.changed_owners |= owners
            raise
        if self.has_put_off_edits:
            self.queue.changed_owners |= owners
        self._reschedule_for_new_jobs(found)
        if self.lane is RESCUES:  # a job that it has left held gets another try, if the pool has changed
            self._look_at_pool(is_in_a_hurry=False)

    def _learn(self) -> None:
        try:
            finished = self._history.catch_up(self._scope)
        except UserError as error:  # a site may keep no history
            self._say_once("history", f"nothing is learned from finished jobs: {error}")
            finished = {}
        self.has_learned |= bool(finished)
        self.queue.forget(finished)
        if news := self._history.pasts.take_news():
            self._decide_anew(lambda job: job.kind.key in news)

    def _decide(self, owners: set[str | None], situation: Situation, deadline: float) -> None:
        """Of each owner's jobs the new ones come first, so that none waits for ever."""
        shares = []
        for owner in owners:
            undecided = [job for job in dict.fromkeys(self.queue.by_owner[owner].values()) if job not in self._decided]
            shares.append(sorted(undecided, key=lambda job: self._decided_at.get(job, 0)))
        for job in in_turn(shares):
            if time.monotonic() > deadline:
                self.queue.changed_owners.add(job.kind.owner)
            else:
                self._decided[job], self._decided_at[job] = decide(job, situation), time.monotonic()

    def _decide_anew(self, is_concerned: Callable[[Job], bool]) -> None:
        for job in [job for job in self._decided if is_concerned(job)]:
            del self._decided[job]
            self.queue.changed_owners.add(job.kind.owner)

    def _reschedule_for_new_jobs(self, found: Plan) -> None:
        """The reschedule that came with their submission found them waiting to be sized."""
        newest = max((max(ids) for job, ids in found.ids.items() if job.number(WAITS_UNTIL)), default=(0, 0))
        if newest > self._rescheduled_for:
            self._rescheduled_for = newest
            self._scope.schedd.reschedule()

    def _take_note(self, applied: Applied) -> None:
        for edit in applied.made:
            for note in edit.notes:
                self._say(note)
            if edit.release:
                self.queue.forget(edit.ids)
            else:
                self.queue.note(edit)
        for edit, words in applied.refused:
            self._refused[_likeness(edit)] = time.monotonic() + _REFUSAL_SECONDS
            what = edit.notes[0] if edit.notes else f"job {edit.ids[0][0]}.{edit.ids[0][1]}"
            self._say_once(_likeness(edit), f"this was refused, so the job is left alone: {what} ({words})")
        self.queue.look_again(job for edit in applied.missed for job in edit.ids)
        self.has_put_off_edits = bool(applied.put_off)

    def _say_once(self, key: object, text: str) -> None:
        if len(self._said) > _MOST_REMEMBERED:
            self._said.clear()
        if key not in self._said:
            self._said.add(key)
            self._say(text)

    def _look_at_pool(self, is_in_a_hurry: bool) -> None:
        """Only while there are jobs to plan for, and with the slots' attributes that those refer to."""
        if not any(self.queue.by_owner.values()):
            if self.lane is RESCUES and not is_in_a_hurry:
                self._pools.keep_at_hand()
            return
        for job in {job for owner in self.queue.changed_owners for job in self.queue.by_owner[owner].values()}:
            if job not in self._slot_names:
                self._slot_names[job] = _names_for_slots(job)
        names = {name for each in set(self._slot_names.values()) for name in each}
        at_hand = self._pools.pool_at_hand(names) if is_in_a_hurry else None
        pool = at_hand or self._pools.pool(names, lambda text: self._say_once(text, text))
        if pool is not self._pool:
            self._pool = pool
            self._decide_anew(lambda job: True)
            if self.queue.also_read(pool.attributes()):
                self.queue.look()


def _names_for_slots(job: Job) -> frozenset[str]:
    """The requests and our own attributes are the job's, and say nothing of which slot it needs."""
    texts = scope_of(["requirements"], lambda name: None if name.startswith(_OF_THE_JOB) else job.ad.get(name))
    names = frozenset(name for name in references(" ".join(texts.values())) if not name.startswith(_OF_THE_JOB))
    return frozenset() if len(names) > MOST_NAMES else names


def _likeness(edit: Edit) -> object:
    """A refused release counts for the rest of that hold, though the request may have been raised by then."""
    return (min(edit.ids), edit.seen["EnteredCurrentStatus"]) if edit.release else (min(edit.ids), *edit.values)
