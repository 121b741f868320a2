"""What the terminal and the page lead with: the few changes that are most worth making, with their lines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..diagnosis.advice.item import RISKS_A_JOB, WORTH_A_FIGURE, Advice
from ..diagnosis.advice.pasting import SHARED_STEP, joined, workflows_of
from ..diagnosis.groups.group import Group
from ..text import count_of, hours

_MOST_CHANGES = 4
_MOST_NOTES = 3


class Change(NamedTuple):
    group: Group
    advice: Advice

    def headline(self, arrow: str) -> str:
        """`requestMemory 4096 → 384 MB`, or nothing for a change that is no request."""
        setting = self.advice.setting
        if not setting:
            return ""
        name = self.group.manager.setting_names[setting.resource]
        alike = self.group.memory if setting.resource == "memory" else self.group.disk
        if alike and alike.submitted is None:  # the input does not say what it was
            return f"{name} {arrow} {setting.mb} MB"
        return f"{name} {self.advice.old_mb or 'not set'} {arrow} {setting.mb} MB"

    @property
    def reason(self) -> str:
        if not self.advice.setting:
            return self.advice.sentence
        is_shared = any(advice.sentence == SHARED_STEP for advice in self.group.advice)
        return f"{self.advice.reason} {SHARED_STEP}" if is_shared and not self.advice.lines else self.advice.reason


@dataclass
class Card:
    """The changes to one submit file, or to one workflow whose manager keeps all of its steps' requests together."""

    changes: list[Change]
    others: list[Change]  # smaller ones, which its lines make too
    owner: str | None = None  # if the report has several

    @property
    def caption(self) -> str:
        """Where its lines go."""
        caption = f"Paste {self.changes[0].group.manager.place}"
        if self.owner:
            caption += f", for the jobs of {self.owner}"
        if others := sum(bool(change.advice.lines) for change in self.others):
            caption += f". It makes {count_of(others, 'smaller change')} too"
        return caption

    @property
    def lines(self) -> list[str]:
        group, changes = self.changes[0].group, [change.advice for change in (*self.changes, *self.others)]
        if group.manager.has_one_line:
            return next((advice.lines for advice in changes if advice.lines), [])
        return joined(group, changes)


@dataclass
class Overview:
    cards: list[Card]
    notes: list[tuple[Group, str]]  # on groups for which a reader would expect a change
    more: list[Card]  # the other workflows' and groups'
    is_a_judgement: bool  # false if every group mixes jobs too unlike for one request

    @property
    def without_a_change(self) -> str:
        if self.is_a_judgement:
            return "These figures give no reason to change a request."
        return "No request was judged, as each group mixes unlike jobs."

    @property
    def changes_left_out(self) -> int:
        return sum(len(card.others) for card in self.cards) + sum(len(card.changes) for card in self.more)


def overview_of(groups: Sequence[Group]) -> Overview:
    most_wasteful = max(groups, key=lambda group: 0 if group.is_folded or group.replaced_by_mb else waste_of(group))
    top = _top(_changes_of(groups), most_wasteful)
    cards, more = [], []
    for workflow in workflows_of(groups):
        changes = _changes_of(workflow)
        if not any(change in top for change in changes):
            more += [Card(changes, [])] if changes else []
        elif workflow[0].manager.names_steps:
            others = [change for change in changes if change not in top]
            cards.append(Card([change for change in changes if change in top], others))
        else:  # they are few, and are pasted together
            shown = [change for change in changes if change in top or change.advice.lines]
            cards.append(Card(shown, [change for change in changes if change not in shown]))
    if len({group.owner for group in groups if not group.is_folded}) > 1:
        for card in (*cards, *more):
            owners = {change.group.owner for change in (*card.changes, *card.others)}
            card.owner = owners.pop() if len(owners) == 1 else None
    for some in (cards, more):
        some.sort(key=lambda card: -card.changes[0].advice.weight)
    return Overview(cards, _notes(groups, most_wasteful, top), more, any(group.memory for group in groups))


def waste_of(group: Group) -> float:
    return float(group["wasted_memory_gib_hours"] or 0)


def weight_of(group: Group) -> float:
    """What is to be gained in it. Waste counts even where the figures are too weak to advise on."""
    return max([0 if group.replaced_by_mb else waste_of(group), *(advice.weight for advice in group.advice)])


def most_worth_showing(groups: Sequence[Group], overview: Overview, most: int) -> list[Group]:
    """In the order of the cards, and then the weightiest first.

    Where some must go, half of the places are kept for the most wasteful.
    """
    on_cards = [change.group for card in overview.cards for change in card.changes]
    others = sorted((group for group in groups if not group.is_folded), key=weight_of, reverse=True)
    by_weight = list(dict.fromkeys([*on_cards, *others]))
    kept = set(sorted(by_weight, key=waste_of, reverse=True)[: most // 2])
    kept.update([group for group in by_weight if group not in kept][: most - len(kept)])
    return [*(group for group in by_weight if group in kept), *(group for group in groups if group.is_folded)]


def _changes_of(groups: Sequence[Group]) -> list[Change]:
    changes = [Change(group, advice) for group in groups for advice in group.advice if advice.is_a_change]
    return sorted(changes, key=lambda change: -change.advice.weight)


def _top(changes: list[Change], most_wasteful: Group) -> list[Change]:
    """Changes that keep jobs from being stopped come first, but do not crowd out the savings."""
    savings = [change for change in changes if change.advice.weight < RISKS_A_JOB]
    of_most_wasteful = [change for change in changes if change.group is most_wasteful]
    on_its_memory = [change for change in of_most_wasteful if change.advice.topic == "memory"]
    wanted = (*on_its_memory[:1], *savings[:1], *changes[:_MOST_CHANGES])
    return list(dict.fromkeys(wanted))[:_MOST_CHANGES]


def _notes(groups: Sequence[Group], most_wasteful: Group, top: list[Change]) -> list[tuple[Group, str]]:
    notes = []
    has_card = any(change.group is most_wasteful for change in top)
    if not has_card and waste_of(most_wasteful) >= WORTH_A_FIGURE and (text := _why_no_change(most_wasteful)):
        bound = "" if most_wasteful["exact"] == most_wasteful["ran"] else "up to "
        waste = f"It left {bound}{hours(waste_of(most_wasteful))} GiB-hours unused"
        notes.append((most_wasteful, f"{waste}{', the most of any group' if len(groups) > 1 else ''}. {text}"))
    if not top:
        others = (group for group in groups if not notes or group is not most_wasteful)
        notes += [(group, text) for group in others if (text := _why_no_change(group))]
    return notes[:_MOST_NOTES]


def _why_no_change(group: Group) -> str:
    on_memory = [advice for advice in group.advice if advice.topic == "memory"]
    return "" if any(advice.weight for advice in on_memory) else " ".join(advice.sentence for advice in on_memory)
