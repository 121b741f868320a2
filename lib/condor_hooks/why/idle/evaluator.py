"""On which slots is a clause true? HTCondor's own library answers, and is asked as seldom as can be.

Slots that agree in all that the clause uses are asked once. Where it compares one number, such as Disk, in which
they all differ, bisection finds the slot at which the answer turns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ...htcondor.matching import AdText, classad_of
from .names import Name, is_literal, is_only_compared, names_in
from .slots import Slots, SlotSet

# What only the negotiator knows, as it puts these into the ads, and functions that we cannot follow.
_NEGOTIATORS = (
    *("submitteruser", "submittergroup", "submitternegotiating", "submitterautoregroup", "submittorprio"),
    *("remoteuserprio", "remoteuserresources", "remotegroupresources", "negotiatormatchexpr"),
)
_OPAQUE_CALLS = ("eval", "random", "usermap", "resourcesinusebyuser", "resourcesinusebyusersgroup")
_WORTH_BISECTING = 8  # distinct values


class Clause(NamedTuple):
    text: str
    is_slots: bool  # it is a part of the slot's Requirements, and not of the job's


class Reach(NamedTuple):
    """The names that a clause may look up, directly or not, whether they are defined or not."""

    job: frozenset[str]
    slot: tuple[str, ...]  # once for each use
    doubt: str | None  # a name whose value we cannot know


class _Rung(NamedTuple):
    texts: tuple[str | None, ...]
    slots: list[int]


class Evaluator:
    def __init__(self, slots: Slots) -> None:
        self.slots = slots
        self._answers: dict[object, SlotSet] = {}
        self._ladders: dict[object, list[list[_Rung]]] = {}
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
            names = sorted(self.slots.names.keys() & reach.slot)
            compared = self._compared_name(clause, reach, names, emptied)
            ordered = tuple(sorted(names, key=lambda name: name == compared))
            is_true = _test(clause, scope, ordered)
            ladders = self._ladders_of(ordered, compared is not None, among, emptied)
            rungs = (rung for ladder in ladders for rung in _true_part(ladder, is_true))
            self._answers[key] = self.slots.set_of(slot for rung in rungs for slot in rung.slots)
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

    def _ladders_of(
        self, names: tuple[str, ...], is_last_compared: bool, among: SlotSet, emptied: bool
    ) -> list[list[_Rung]]:
        """The rungs of a ladder differ only in the last name's number, and are in its order."""
        key = names, is_last_compared, among, emptied
        if key not in self._ladders:
            rows = list(zip(*(self.slots.column(name, emptied) for name in names)))
            alike: dict[tuple[str | None, ...], list[int]] = {}
            for slot in self.slots.members(among):
                alike.setdefault(rows[slot] if names else (), []).append(slot)
            ladders: dict[object, list[_Rung]] = {}
            for texts, slots in alike.items():
                is_number = is_last_compared and (texts[-1] or "").replace(".", "", 1).isdecimal()
                ladders.setdefault(texts[:-1] if is_number else texts, []).append(_Rung(texts, slots))
            for ladder in ladders.values():
                if len(ladder) > 1:
                    ladder.sort(key=lambda rung: float(rung.texts[-1] or 0))
            self._ladders[key] = list(ladders.values())
        return self._ladders[key]


def _test(clause: Clause, scope: tuple[tuple[str, str], ...], names: tuple[str, ...]) -> Callable[[_Rung], bool]:
    requirements = (("requirements", f"({clause.text}) && true"),)
    job = classad_of(dict(scope if clause.is_slots else scope + requirements))

    def is_true(rung: _Rung) -> bool:
        if clause.is_slots:
            return bool(job.matches(_slot_ad(names, rung.texts, requirements)))
        return bool(_slot_ad(names, rung.texts, ()).matches(job))

    return is_true


@lru_cache(maxsize=1 << 15)
def _slot_ad(names: tuple[str, ...], texts: tuple[str | None, ...], more: tuple[tuple[str, str], ...]) -> Any:
    return classad_of({**{name: text for name, text in zip(names, texts) if text is not None}, **dict(more)})


def _true_part(ladder: list[_Rung], is_true: Callable[[_Rung], bool]) -> list[_Rung]:
    at_bottom = is_true(ladder[0])
    if len(ladder) == 1 or is_true(ladder[-1]) == at_bottom:
        return ladder if at_bottom else []
    low, high = 0, len(ladder) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if is_true(ladder[middle]) == at_bottom else (low, middle)
    return ladder[:high] if at_bottom else ladder[high:]
