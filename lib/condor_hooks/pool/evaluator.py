"""On which slots is a clause true? HTCondor's own library answers, and is asked as seldom as can be.

Slots that agree in all that the clause uses are asked once. Where it compares one number, such as Disk, in which
they all differ, bisection finds the slot at which the answer turns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from .ads import AdText, classad_of
from .names import Name, is_literal, is_only_compared, names_in
from .slots import Column, Slots, SlotSet

# What only the negotiator knows, as it puts these into the ads, and functions that we cannot follow.
_NEGOTIATORS = (
    *("submitteruser", "submittergroup", "submitternegotiating", "submitterautoregroup", "submittorprio"),
    *("remoteuserprio", "remoteuserresources", "remotegroupresources", "negotiatormatchexpr"),
)
_OPAQUE_CALLS = ("eval", "random", "usermap", "resourcesinusebyuser", "resourcesinusebyusersgroup")
_MOST_ANSWERS = 20_000
_WORTH_BISECTING = 8  # distinct values


class Clause(NamedTuple):
    text: str
    is_slots: bool  # it is a part of the slot's Requirements, and not of the job's


class Reach(NamedTuple):
    """The names that a clause may look up, directly or not, whether they are defined or not."""

    job: frozenset[str]
    slot: tuple[str, ...]  # once for each use
    doubt: str | None  # a name whose value we cannot know


# Slots that differ at most in one number, in its order. If they do not differ, the first stands for them all.
_Ladder = list[int]


class Evaluator:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self._answers: dict[object, SlotSet] = {}
        self._ladders: dict[object, list[_Ladder]] = {}
        self._used_by: dict[str, set[Name]] = {}

    def reach(self, clause: Clause, job: AdText) -> Reach:
        in_job: set[str] = set()
        in_slot: list[str] = []
        doubt = None
        pending = [(name, clause.is_slots) for name in names_in(clause.text)]
        while pending:
            name, is_slots = pending.pop()
            if name.is_call:
                doubt = f"{name.spelled}()" if name.key in _OPAQUE_CALLS else doubt
                continue
            if name.key.startswith(_NEGOTIATORS):
                doubt = name.spelled
            own, other = name.scope != "target", name.scope != "my"
            # A bare name falls through to the other ad.
            is_jobs, is_in_slot = (other, own) if is_slots else (own, other and (not own or name.key not in job))
            if is_jobs and name.key not in in_job:
                in_job.add(name.key)
                pending += [(used, False) for used in names_in(job.get(name.key, ""))]
            if is_in_slot and name.key not in in_slot:
                pending += [(used, True) for used in self._names_used_by(name.key)]
            if is_in_slot:
                in_slot.append(name.key)
        return Reach(frozenset(in_job), tuple(in_slot), doubt)

    def meeting(self, clause: Clause, job: AdText, among: SlotSet, emptied: bool) -> SlotSet:
        reach = self.reach(clause, job)
        scope = tuple((name, job[name]) for name in sorted(reach.job) if name in job)
        emptied = emptied and not self.slots.changed_by_jobs.isdisjoint(reach.slot)
        key = clause, scope, among, emptied
        if key not in self._answers:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            names = sorted(self.slots.names.keys() & reach.slot)
            compared = self._compared_name(clause, reach, names, emptied)
            is_true = _test(clause, scope, {name: self.slots.column(name, emptied) for name in names})
            ladders = self._ladders_of(tuple(name for name in names if name != compared), compared, among, emptied)
            parts = [_true_part(ladder, is_true, compared is not None) for ladder in ladders]
            self._answers[key] = among if parts == ladders else self.slots.set_of(chain.from_iterable(parts))
        return self._answers[key]

    def _names_used_by(self, name: str) -> set[Name]:
        if name not in self._used_by:
            texts = self.slots.by_text(name) if name in self.slots.names else {}
            self._used_by[name] = {used for text in texts if text and not is_literal(text) for used in names_in(text)}
        return self._used_by[name]

    def _compared_name(self, clause: Clause, reach: Reach, names: list[str], emptied: bool) -> str | None:
        counts = {name: len(self.slots.by_text(name, emptied)) for name in names if reach.slot.count(name) == 1}
        fit = [
            name for name, count in counts.items() if count > _WORTH_BISECTING and is_only_compared(clause.text, name)
        ]
        return max(fit, key=counts.__getitem__, default=None)

    def _ladders_of(self, fixed: tuple[str, ...], compared: str | None, among: SlotSet, emptied: bool) -> list[_Ladder]:
        key = fixed, compared, among, emptied
        if key not in self._ladders:
            members = self.slots.members(among)
            columns = [self.slots.column(name, emptied) for name in fixed]
            if compared:
                texts = self.slots.column(compared, emptied)
                numbers = {text: float(text) for text in set(texts) if text and text.replace(".", "", 1).isdecimal()}
                members.sort(key=lambda slot: numbers.get(texts[slot] or "", 0))
                # What is no plain number gets a ladder of its own.
                columns.append(["" if text in numbers else text for text in texts])
            rows = list(zip(*columns))
            ladders: dict[object, _Ladder] = {}
            for slot in members:
                ladders.setdefault(rows[slot] if rows else (), []).append(slot)
            self._ladders[key] = list(ladders.values())
        return self._ladders[key]


def _test(clause: Clause, scope: tuple[tuple[str, str], ...], columns: dict[str, Column]) -> Callable[[int], bool]:
    requirements = (("requirements", f"({clause.text}) && true"),)
    job = classad_of(dict(scope if clause.is_slots else scope + requirements))

    def is_true(slot: int) -> bool:
        pairs = tuple((name, text) for name, column in columns.items() if (text := column[slot]) is not None)
        asking, asked = (_slot_ad(pairs + requirements), job) if clause.is_slots else (job, _slot_ad(pairs))
        try:
            return bool(asked.matches(asking))
        except RuntimeError:  # older bindings raise it for attributes that refer to each other
            return False

    return is_true


@lru_cache(maxsize=1 << 15)
def _slot_ad(pairs: tuple[tuple[str, str], ...]) -> Any:
    return classad_of(dict(pairs))


def _true_part(ladder: _Ladder, is_true: Callable[[int], bool], may_turn: bool) -> list[int]:
    at_bottom = is_true(ladder[0])
    if not may_turn or is_true(ladder[-1]) == at_bottom:
        return ladder if at_bottom else []
    low, high = 0, len(ladder) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_true(ladder[middle]) == at_bottom else (low, middle)
    return ladder[:high] if at_bottom else ladder[high:]
