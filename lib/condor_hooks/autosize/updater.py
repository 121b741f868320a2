"""One pass over the queue: rescue the jobs that are held for memory, and resize those that wait.

All that a later pass must know is in the jobs' ads, and each edit names the state that it saw. So a pass may be
killed at any point, or run beside another.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..classads import Expression, clean_text
from ..htcondor.codes import HELD, IDLE
from ..sizing import policy
from ..sizing.columns import Rows
from ..sizing.kinds import KIND_ATTRIBUTES
from ..sizing.runs import Runs
from ..system.errors import UserError
from .knowledge import FINISHED_ATTRIBUTES, Key, Knowledge, keys_of
from .schedd import JobAd, JobId, Schedd, among, id_of
from .settings import FITS, GAVE_UP, ORIGINAL, REASON, RESCUED, TRIED, WRITTEN, Rules
from .slots import Slots

_EARLIER_RUN = ("ResidentSetSize", "ChirpPeakRssKb")
_QUEUED = (
    *("ProcId", "Owner", "JobStatus", "Requirements", "TransformOnEvict", WRITTEN, TRIED),
    *(*_EARLIER_RUN, *KIND_ATTRIBUTES),
)
_HELD = (*_QUEUED, *FINISHED_ATTRIBUTES, "EnteredCurrentStatus", RESCUED, GAVE_UP)
_FULL_READ_SECONDS = 3600
_TOOL_SHARE = 2  # condor_q takes about this many times as long as condor_history to start and connect
_EDITING_SECONDS = 5  # of one pass, so that a rescue never waits long


class Waiting(NamedTuple):
    """What idle jobs must have in common to share an edit."""

    request_mb: int
    original_mb: int
    requirements: str
    cores: object
    floor_mb: int


class Change(NamedTuple):
    owner: str
    state: Waiting
    request_mb: int
    evidence: str  # "finished" jobs, or "stopped" ones


Targets = dict[Key, list[JobId]]


def _whole(value: object) -> int | None:
    return math.ceil(value) if isinstance(value, (int, float)) and 0 < value < 1e9 else None


def _is_ours_to_size(ad: JobAd) -> bool:
    """A request that is an expression, as bps writes for its retry, or retry_request_memory, is another's plan."""
    return bool(_whole(ad.get("requestmemory"))) and "requestmemory" not in str(ad.get("transformonevict")).lower()


def _floor_mb(ad: JobAd) -> int:
    return policy.floor_after_run(*(_whole(ad.get(name.lower())) or 0 for name in _EARLIER_RUN))


def _requirements(ad: JobAd) -> str:
    value = ad.get("requirements", True)
    return value.text if isinstance(value, Expression) else str(value).lower()


class Updater:
    def __init__(
        self, schedd: Schedd, rules: Rules, knowledge: Knowledge, say: Callable[[str], None], dry_run: bool
    ) -> None:
        self.has_more_to_do = False
        self._schedd = schedd
        self._rules = rules
        self._knowledge = knowledge
        self._say = say
        self._dry_run = dry_run
        self._slots = Slots()
        self._waiting: dict[Key, dict[JobId, Waiting]] = defaultdict(dict)
        self._unsettled: dict[Key, None] = {}  # the kinds with news, oldest first
        self._shared: dict[Waiting, Waiting] = {}
        self._seen_holds: set[tuple[JobId, object]] = set()
        self._looked_at = self._read_all_at = 0
        self._scans = deque([0.0], maxlen=5)

    @property
    def scan_seconds(self) -> float:
        """What a look at the queue costs the schedd. A busy machine or a restart only ever makes one take longer."""
        return min(self._scans)

    def run_pass(self) -> bool:
        """True if it learned from the history."""
        self._look_at_queue()
        finished = self._knowledge.read_history(self._schedd)
        for job, key in finished.items():
            self._waiting[key].pop(job, None)
            self._unsettled[key] = None
        self._resize()
        return bool(finished)

    def _resize(self) -> None:
        """The schedd tries an edit's condition on every job in its queue, so kinds with equal changes share one."""
        plans: dict[Change, Targets] = defaultdict(dict)
        for key in self._unsettled:
            for change, jobs in self._changes_for(key):
                plans[change][key] = jobs
        self._unsettled = {}
        deadline = time.monotonic() + _EDITING_SECONDS
        failures = []
        for change, targets in plans.items():
            try:
                if time.monotonic() < deadline:
                    self._set_request(change, targets)
                else:
                    self._unsettled.update(dict.fromkeys(targets))
            except UserError as error:
                failures.append((targets, f"{change.owner}: {error}"))
        for targets, _ in failures:  # last, so that one kind's trouble does not hold up the rest
            self._unsettled.update(dict.fromkeys(targets))
        self.has_more_to_do = bool(self._unsettled)
        if failures:
            raise UserError(failures[0][1])

    def _look_at_queue(self) -> None:
        now, started = int(time.time()), time.monotonic()
        if now > self._read_all_at + _FULL_READ_SECONDS:  # for what people have edited
            self._looked_at, self._read_all_at = 0, now
            self._waiting.clear()
            self._shared.clear()
            self._seen_holds.clear()
        since = max(self._looked_at - 5, 0)  # a change may be committed a moment after its time was taken
        is_new = (
            f"EnteredCurrentStatus >= {since} || JobMaterializeDate >= {since} || {RESCUED} =?= EnteredCurrentStatus"
        )
        held = []
        for ads in self._schedd.queued(f"({is_new}) && (JobStatus == {IDLE} || JobStatus == {HELD})", _QUEUED):
            self._note_waiting(ads)
            held += [id_of(ad) for ad in ads if ad["jobstatus"] == HELD and _is_ours_to_size(ad)]
        self._scans.append(max(time.monotonic() - started - _TOOL_SHARE * self._schedd.tool_seconds, 0))
        for constraint in among(held):
            for ads in self._schedd.queued(f"{constraint} && JobStatus == {HELD}", _HELD):
                self._rescue(ads)
        self._looked_at = now

    def _note_waiting(self, ads: list[JobAd]) -> None:
        for ad, key in zip(ads, keys_of(ads)):
            request = _whole(ad.get("requestmemory"))
            is_untouched = ad.get(WRITTEN.lower(), request) == request and TRIED.lower() not in ad
            can_be_extended = not _requirements(ad).endswith('\\"')  # old syntax ends such a string only at the end
            if request and ad["jobstatus"] == IDLE and is_untouched and can_be_extended and _is_ours_to_size(ad):
                original = _whole(ad.get(ORIGINAL.lower())) or request
                state = Waiting(request, original, _requirements(ad), str(ad.get("requestcpus")), _floor_mb(ad))
                if self._waiting[key].get(id_of(ad)) != state:
                    self._waiting[key][id_of(ad)] = self._shared.setdefault(state, state)
                    self._unsettled[key] = None
            else:
                self._waiting[key].pop(id_of(ad), None)

    def _cap(self, job: JobId, likeness: object) -> tuple[float, str]:
        caps = [(self._rules.max_mb, "the site's maximum"), (self._slots.largest_mb(job, likeness), "the largest slot")]
        return min(((mb, name) for mb, name in caps if mb), default=(math.inf, ""))

    def _changes_for(self, key: Key) -> Iterator[tuple[Change, list[JobId]]]:
        if key not in self._knowledge.accounts:
            return
        experience, alike = self._knowledge.accounts[key].experience, defaultdict(list)
        for job, state in self._waiting[key].items():
            alike[state].append(job)
        for state, jobs in alike.items():
            wanted = max(experience.request(state.original_mb), min(state.floor_mb, state.original_mb))
            if wanted > max(state.original_mb, state.request_mb):
                cap_mb, _ = self._cap(jobs[-1], (key, state.requirements, state.cores))
                wanted = int(max(min(wanted, cap_mb), state.original_mb))
            if policy.is_worth_changing(state.request_mb, wanted):
                evidence = "finished" if experience.top_mb > experience.bound_mb else "stopped"
                yield Change(key[0], state, wanted, evidence), jobs

    def _set_request(self, change: Change, targets: Targets) -> None:
        state, mb = change.state, change.request_mb
        top_mb = max(self._knowledge.accounts[key].experience.top_mb for key in targets)
        reason = f"{change.evidence} jobs of its kind peaked at {top_mb:.0f} MB or less"
        for key, jobs in targets.items():
            self._say(f"{key[0]}, {key[2]}: {len(jobs)} idle from {state.request_mb} to {mb} MB, as {reason}")
        changes: dict[str, object] = {REASON: reason, WRITTEN: mb}
        if state.original_mb == state.request_mb:
            changes[ORIGINAL] = state.original_mb
        requirements = state.requirements
        if mb < state.request_mb:
            # The schedd would reuse its claims on the old, large slots. One that is cut from now on must always
            # do, whatever its size, as a site may round requests up.
            is_old_and_large = f"TARGET.Memory >= 2 * RequestMemory && TARGET.EnteredCurrentState < {int(time.time())}"
            changes[FITS] = Expression(f"(TARGET.DynamicSlot && {is_old_and_large}) =!= true")
            if FITS not in requirements:
                requirements = f"({requirements}) && {FITS}"
                changes["Requirements"] = Expression(requirements)
        seen = f"JobStatus == {IDLE} && RequestMemory =?= {state.request_mb} && {TRIED} =?= undefined"
        if "Requirements" in changes:
            # The schedd unparses both, as it spells an expression otherwise than condor_q does.
            seen += f" && unparse(Requirements) =?= [seen = {state.requirements}; text = unparse(seen)].text"
        jobs = [job for of_kind in targets.values() for job in of_kind]
        changes["RequestMemory"] = mb
        edits = (self._schedd.edit(f"{constraint} && {seen}", changes) for constraint in among(jobs))
        if not self._dry_run and sum(edits) != len(jobs):  # some have started, or were edited by another
            self._read_again(targets)
        else:
            now = state._replace(request_mb=mb, requirements=requirements)
            for key, of_kind in targets.items():
                self._waiting[key].update(dict.fromkeys(of_kind, self._shared.setdefault(now, now)))

    def _read_again(self, targets: Targets) -> None:
        """A job that is still as it was has refused the edit. It is no news, so it waits for its kind's next."""
        gone = {job: key for key, jobs in targets.items() for job in jobs}
        for constraint in among([*gone]):
            for ads in self._schedd.queued(f"{constraint} && JobStatus == {IDLE}", _QUEUED):
                self._note_waiting(ads)
                for ad in ads:
                    gone.pop(id_of(ad), None)
        for job, key in gone.items():
            del self._waiting[key][job]

    def _rescue(self, ads: list[JobAd]) -> None:
        columns = Rows(ads)
        runs = Runs(columns)
        rows = zip(ads, keys_of(ads), policy.lessons_of(columns, runs), runs.is_held_for_memory, runs.limit_mb.tolist())
        ready = []
        for ad, key, lesson, is_for_memory, limit_mb in rows:
            job, hold = id_of(ad), ad.get("enteredcurrentstatus")
            if (
                not is_for_memory
                or ad.get(GAVE_UP.lower()) == hold
                or (self._dry_run and (job, hold) in self._seen_holds)
            ):
                continue
            self._seen_holds.add((job, hold))
            self._knowledge.learn(key, lesson)
            self._unsettled[key] = None
            if ad.get(RESCUED.lower()) == hold or self._raise(ad, key, lesson.need_mb, limit_mb):
                ready.append(job)
        for constraint in () if self._dry_run else among(ready):
            self._schedd.release(f"{constraint} && {RESCUED} =?= EnteredCurrentStatus")

    def _raise(self, ad: JobAd, key: Key, need_mb: float, limit_mb: float) -> bool:
        """False if it is at a cap, and stays held."""
        job, hold, request = id_of(ad), ad["enteredcurrentstatus"], _whole(ad["requestmemory"]) or 0
        original = _whole(ad.get(ORIGINAL.lower())) or request
        tried = [*(int(word) for word in str(ad.get(TRIED.lower(), "")).split()[-40:] if word.isdecimal()), request]
        cap_mb, cap = self._cap(job, (key, _requirements(ad), str(ad.get("requestcpus"))))
        next_try = max(policy.after_stop(limit_mb, need_mb, original, len(tried) - 1), _floor_mb(ad))
        wanted = max(request, int(min(next_try, max(cap_mb, original))))
        is_out_of_tries = sum(mb > original for mb in tried) >= self._rules.tries and request >= original
        history = f"held for memory at {', '.join(map(str, tried))} MB"
        changes: dict[str, object] = {ORIGINAL: original, TRIED: " ".join(map(str, tried))}
        if is_rescued := wanted > max(limit_mb, need_mb) and not is_out_of_tries:
            changes.update(
                {REASON: f"{history}, so raised to {wanted}", WRITTEN: wanted, "RequestMemory": wanted, RESCUED: hold}
            )
        else:
            why = "that was the last try" if is_out_of_tries else f"it needs more than {cap} of {cap_mb} MB"
            reason = f"{history}, and left held: {why}"
            told = f"{clean_text(str(ad.get('holdreason')), 600)} (autosize: {reason})"
            changes.update({REASON: reason, "HoldReason": told, GAVE_UP: hold})
        self._say(f"{key[0]}, job {job[0]}.{job[1]}: {changes[REASON]}")
        seen = f"JobStatus == {HELD} && EnteredCurrentStatus == {hold} && RequestMemory =?= {request}"
        if not self._dry_run:
            self._schedd.edit(
                f"{next(among([job]))} && {seen} && {RESCUED} =!= {hold} && {GAVE_UP} =!= {hold}", changes
            )
        return is_rescued
