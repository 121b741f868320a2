"""A job against every slot, clause by clause."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ..classads.expressions import clauses
from ..text import shortened
from .ads import AdText, value_of
from .evaluator import Clause, Evaluator
from .names import bare_name, names_in
from .slots import Slots, SlotSet

_LIMITS = "withinresourcelimits"
# As condor_submit writes a request. From 25.12 it leaves the check of the disk to the slot.
_REQUEST = re.compile(
    r'(?:versionGE\(split\(TARGET\.CondorVersion\)\[1\],"[\d.]+"\) \|\| \()?TARGET\.(\w+) >= Request\1\)?',
    re.IGNORECASE,
)


class Condition(NamedTuple):
    """Something that the job asks of a machine: a clause of its Requirements, or a request."""

    text: str
    slots: SlotSet  # that meet it, when they are empty
    resource: str | None = None

    @property
    def shown(self) -> str:
        return shortened(self.text)


class Rule(NamedTuple):
    """A clause of some slots' Requirements."""

    text: str
    slots: SlotSet  # that have it
    is_limit: bool  # it is a part of WithinResourceLimits


class Pool:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self.evaluator = Evaluator(slots)
        # A draining slot's Requirements are just false, and its limits may be gone. It is no larger for that.
        closed = slots.with_text("requirements", "false")
        limits = [Rule(f"TARGET.Request{name} <= MY.{name}", closed, True) for name in ("Cpus", "Memory", "Disk")]
        found: dict[tuple[str, bool], SlotSet] = {}
        for rule in (*self._rules_in("requirements", slots.all, ()), *(limits if closed else ())):
            found[rule.text, rule.is_limit] = found.get((rule.text, rule.is_limit), 0) | rule.slots
        self.rules = [Rule(text, members, is_limit) for (text, is_limit), members in found.items()]

    def _rules_in(self, name: str, among: SlotSet, within: tuple[str, ...]) -> Iterator[Rule]:
        """An attribute's clauses. One that only names another attribute, as START does, gives way to its clauses."""
        path = (*within, name)
        for text, members in self.slots.by_text(name).items():
            if not (sharing := among & self.slots.set_of(members)):
                continue
            if text in (None, "false", "undefined", "error") or text.startswith('"'):
                yield Rule(self.slots.names.get(name, name) if within else "false", sharing, _LIMITS in path)
                continue
            for clause in clauses(text):
                inner = bare_name(clause)
                if inner and inner in self.slots.names and inner not in path:
                    yield from self._rules_in(inner, sharing, path)
                elif clause != "true":
                    yield Rule(clause, sharing, _LIMITS in path)


class Match:
    def __init__(self, job: AdText, pool: Pool) -> None:
        self.job, self.pool, self.slots, self.evaluator = job, pool, pool.slots, pool.evaluator
        self.doubts: list[str] = []  # names whose values we cannot know. A clause that uses one is taken to be true
        self._sure: list[tuple[Clause, SlotSet]] = []
        self.refusals: list[tuple[str, SlotSet]] = []  # a clause of the slots', and those on which it is not true
        conditions: list[Condition] = []
        requests: dict[str, SlotSet] = {}
        everything = self.slots.all
        for text in dict.fromkeys(_job_clauses(job, "requirements", ())):
            meeting = self._meeting(Clause(text, False), everything)
            if found := _REQUEST.fullmatch(text):
                requests[found[1].lower()] = requests.get(found[1].lower(), everything) & meeting
            else:
                conditions.append(Condition(text, meeting))
        for rule in pool.rules:
            if not (refusing := rule.slots & ~self._meeting(Clause(rule.text, True), rule.slots)):
                continue
            if rule.is_limit and (resource := self._resource_in(rule.text)):
                requests[resource] = requests.get(resource, everything) & ~refusing
            else:
                self.refusals.append((rule.text, refusing))
        self.conditions = [*conditions, *(self._request(name, slots) for name, slots in requests.items())]
        self.suited = self.meeting_all(self.conditions)
        self.willing = everything
        for _, refusing in self.refusals:
            self.willing &= ~refusing

    @cached_property
    def free(self) -> SlotSet:
        """The slots that would take the job as they are now."""
        free = self.slots.unclaimed
        for clause, among in self._sure:
            if free & among:
                free &= ~among | self.evaluator.meeting(clause, self.job, among, emptied=False)
        return free

    @property
    def taking(self) -> SlotSet:
        """Those that would take it, now or once they have room."""
        return (self.suited & self.willing) | self.free

    @property
    def unmet(self) -> list[Condition]:
        return [condition for condition in self.conditions if not condition.slots]

    def meeting_all(self, conditions: Iterable[Condition]) -> SlotSet:
        slots = self.slots.all
        for condition in conditions:
            slots &= condition.slots
        return slots

    def without(self, dropped: Condition) -> SlotSet:
        return self.meeting_all(condition for condition in self.conditions if condition is not dropped)

    def slot_names_in(self, condition: Condition) -> dict[str, str]:
        """The names that the clause itself looks up in the slot: as they are spelled, by their lower case."""
        names = (name for name in names_in(condition.text) if not name.is_call and name.scope != "my")
        own = {name.key: name.spelled for name in names if name.scope == "target" or name.key not in self.job}
        return {} if condition.resource else {key: name for key, name in own.items() if key != "currenttime"}

    def number(self, attribute: str) -> float | None:
        value = value_of(attribute, self.job)
        return float(value) if isinstance(value, (int, float)) else None

    def _meeting(self, clause: Clause, among: SlotSet) -> SlotSet:
        if doubt := self.evaluator.reach(clause, self.job).doubt:
            self.doubts.append(doubt)
            return among
        self._sure.append((clause, among))
        return self.evaluator.meeting(clause, self.job, among, emptied=True)

    def _resource_in(self, text: str) -> str | None:
        names = [name.key for name in names_in(text)]
        # A consumption policy works the amount out from the request.
        return next((name for name in names if f"request{name}" in names or f"consumption{name}" in names), None)

    def _request(self, resource: str, slots: SlotSet) -> Condition:
        amount = self.number(f"Request{resource}")
        text = self.job.get(f"request{resource}", "undefined") if amount is None else f"{amount:.15g}"
        return Condition(f"request_{resource} = {text}", slots, resource)


def largest_request(job: AdText, resource: str, pool: Pool) -> int | None:
    """The most of a resource that this job could ask for and be taken, or else at least find a slot that suits."""

    def match(amount: int) -> Match:
        return Match(
            {"requestcpus": "1", "requestmemory": "1", "requestdisk": "1", **job, f"request{resource}": str(amount)},
            pool,
        )

    least = match(1)
    if not least.suited:
        return None
    low, high = 1, int(max(pool.slots.numbers(resource))) + 1
    while high - low > 1:
        middle = (low + high) // 2
        tried = match(middle)
        fits = tried.suited & tried.willing if least.suited & least.willing else tried.suited
        low, high = (middle, high) if fits else (low, middle)
    return low


def _job_clauses(job: AdText, name: str, within: tuple[str, ...]) -> Iterator[str]:
    for clause in clauses(job.get(name, "undefined")):
        inner = bare_name(clause)
        if inner and inner not in (*within, name) and names_in(job.get(inner, "")):
            yield from _job_clauses(job, inner, (*within, name))
        else:
            yield clause
