"""What the machines have for an attribute, in words."""

from __future__ import annotations

from ...pool.slots import Slots, SlotSet, literal
from ...text import count_of, shortened, some_of

_MOST_VALUES = 6


def on_machines(machines: list[str]) -> str:
    return f"{count_of(len(machines), 'machine')} ({some_of(machines)})"


def machines_by_text(slots: Slots, name: str, among: SlotSet) -> dict[str | None, list[str]]:
    """The commonest first."""
    column = slots.column(name)
    groups: dict[str | None, list[int]] = {}
    for slot in slots.members(among):
        groups.setdefault(column[slot], []).append(slot)
    found = {text: slots.machines_of(members) for text, members in groups.items()}
    return dict(sorted(found.items(), key=lambda pair: -len(pair[1])))


def values_of(slots: Slots, name: str, spelled: str) -> str:
    if name not in slots.names:
        return f"No machine defines {spelled}."
    texts = slots.by_text(name)
    if len(texts) > _MOST_VALUES:
        numbers = [value for value in map(literal, texts) if isinstance(value, (int, float))]
        if len(numbers) >= len(texts) - 1:
            return f"{spelled} goes from {min(numbers):.15g} to {max(numbers):.15g}."
    commonest = sorted(texts, key=lambda text: -len(texts[text]))[:_MOST_VALUES]
    parts = [f"{shortened(text or 'undefined', 60)} on {len(slots.machines_of(texts[text])):,}" for text in commonest]
    more = f", and has {count_of(len(texts) - len(parts), 'other value')}" if len(texts) > len(parts) else ""
    return (
        f"Of {count_of(len(slots.machines(slots.all)), 'machine')}, {spelled} is {some_of(parts, _MOST_VALUES)}{more}."
    )
