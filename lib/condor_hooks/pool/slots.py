"""The pool's static and partitionable slots, by attribute: as they are now, and as they would be if empty."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress

from ..classads import Expression, parse_value
from ..classads.expressions import references
from ..htcondor.site import printed_slots
from .names import is_literal

SlotSet = int  # one bit for each slot
Column = list["str | None"]  # each slot's value as it is written
_FEW = 50
_MOST_LINES_REMEMBERED = 50_000
_IN_USE = ('"Claimed"', '"Matched"', '"Preempting"')
_PILOTS = ("glidein_site", "glidein_resourcename", "is_glidein", "isglidein", "ispilot", "annexname")


def read_slots(pool_flags: Sequence[str] = ()) -> Slots:
    """Whole ads, as a misspelt name can only be mended from all the names that there are."""
    return Slots(printed_slots(pool_flags))


def read_parts_of_slots(names: set[str]) -> Slots:
    """Only these attributes and all that they use, which are added to `names`."""
    names.update(("requirements", "machineresources", "partitionableslot", "memory", "cpus", "disk"))
    _read_parts(names, "-limit", str(_FEW))  # these show most of the names, at little cost
    return _read_parts(names)


def _read_parts(names: set[str], *flags: str) -> Slots:
    while True:
        slots = Slots(printed_slots(flags, names={each for name in names for each in _with_whole(name)}))
        texts = {text for name in names & slots.names.keys() for text in slots.whole(name) if text}
        used = {name for text in texts if not is_literal(text) for name in references(text)}
        if used <= names:
            return slots
        names |= used


def _with_whole(name: str) -> tuple[str, ...]:
    """Any name may be a resource's, and these say what the empty slot has of it."""
    if name.startswith("available"):
        return name, name.replace("available", "assigned"), name.replace("available", "offline")
    return name, f"totalslot{name}"


class _Lines(dict[bytes, tuple[str, str]]):
    """Most lines are the same in most slots, so each is parsed and stored once."""

    def __missing__(self, line: bytes) -> tuple[str, str]:
        name, _, text = line.partition(b" = ")
        self[line] = pair = name.decode("latin-1"), text.decode("utf-8", "replace")
        return pair


class Slots:
    def __init__(self, printed: Iterable[bytes]) -> None:
        self._ads: list[tuple[dict[str, int], tuple[str, ...]]] = []
        layouts: dict[tuple[str, ...], dict[str, int]] = {}
        lines = _Lines()
        for text in filter(None, map(bytes.strip, printed)):
            names, values = zip(*map(lines.__getitem__, text.split(b"\n")))
            if (layout := layouts.get(names)) is None:
                layout = layouts[names] = {name.lower(): place for place, name in enumerate(names)}
            self._ads.append((layout, values))
            if len(lines) > _MOST_LINES_REMEMBERED:
                lines.clear()
        # As they are spelled, by the name in lower case.
        self.names = {name.lower(): name for name in {name for names in layouts for name in names}}
        self.all: SlotSet = (1 << len(self._ads)) - 1
        self._places = list(range(len(self._ads)))
        self._columns: dict[tuple[str, bool], Column] = {}
        self._by_text: dict[tuple[str, bool], dict[str | None, list[int]]] = {}
        self._numbers: dict[str, list[float]] = {}
        self._machines: dict[SlotSet, list[str]] = {}

    @classmethod
    def made_of(cls, *ads: Mapping[str, str]) -> Slots:
        return cls("\n".join(f"{name} = {text}" for name, text in ad.items()).encode() for ad in ads)

    def whole(self, name: str) -> Column:
        """Each emptied slot's value, as HTCondor would write it."""
        return self._emptied(name) if name in self.changed_by_jobs else self._printed(name)

    def column(self, name: str, emptied: bool = True) -> Column:
        key = name, emptied and name in self.changed_by_jobs
        if key not in self._columns:
            column = self._emptied(name) if key[1] else self._printed(name)
            if name.startswith("available") and name.removeprefix("available") in self._resources:
                column = [text and self._with_devices(slot, text) for slot, text in enumerate(column)]
            self._columns[key] = column
        return self._columns[key]

    def by_text(self, name: str, emptied: bool = True) -> dict[str | None, list[int]]:
        """The slots that have each value."""
        key = name, emptied and name in self.changed_by_jobs
        if key not in self._by_text:
            groups = self._by_text.setdefault(key, {})
            for slot, text in enumerate(self.column(*key)):
                groups.setdefault(text, []).append(slot)
        return self._by_text[key]

    def numbers(self, name: str) -> list[float]:
        """Of the emptied slots, with 0 for what is no number."""
        if name not in self._numbers:
            values = {text: literal(text) for text in self.by_text(name)}
            numbers = {text: value for text, value in values.items() if isinstance(value, (int, float))}
            self._numbers[name] = [numbers.get(text, 0) for text in self.column(name)]
        return self._numbers[name]

    def with_text(self, name: str, *texts: str | None, emptied: bool = True) -> SlotSet:
        groups = self.by_text(name, emptied)
        return self.set_of(slot for text in texts for slot in groups.get(text, ()))

    def value(self, slot: int, name: str) -> object:
        """Its value now. None unless that is a literal."""
        layout, values = self._ads[slot]
        return literal(values[layout[name]]) if name in layout else None

    def set_of(self, slots: Iterable[int]) -> SlotSet:
        digits = bytearray(b"0" * (len(self._ads) + 1))
        for slot in slots:
            digits[slot] = 49  # the digit 1
        return int(digits[::-1], 2)

    def members(self, slots: SlotSet) -> list[int]:
        return list(compress(self._places, bin(slots)[:1:-1].replace("0", "\0").replace("1", "\1").encode()))

    def machines(self, slots: SlotSet) -> list[str]:
        if slots not in self._machines:
            self._machines[slots] = self.machines_of(self.members(slots))
        return self._machines[slots]

    def machines_of(self, slots: Iterable[int]) -> list[str]:
        return sorted(dict.fromkeys(map(self._machine_names.__getitem__, slots)))

    @cached_property
    def unclaimed(self) -> SlotSet:
        return self.with_text("state", '"Unclaimed"', '"Backfill"', emptied=False) & ~self.asleep

    @cached_property
    def asleep(self) -> SlotSet:
        return self.with_text("offline", "true")

    @cached_property
    def has_pilots(self) -> bool:
        return any(self.by_text(name).keys() - {None, "false"} for name in _PILOTS if name in self.names)

    @cached_property
    def changed_by_jobs(self) -> set[str]:
        available = (f"available{name}" for name in self._resources)
        return {*self._resources, *available, "numdynamicslots", "state", "activity"}

    @cached_property
    def _resources(self) -> set[str]:
        listed = {text for text in self._printed("machineresources") if text}
        return {"memory", "cpus", "disk", "gpus", *(name for text in listed for name in _words(text.lower()))}

    @cached_property
    def _machine_names(self) -> list[str]:
        return [(text or "").strip('"') for text in self._printed("machine")]

    def _printed(self, name: str) -> Column:
        return [values[layout[name]] if name in layout else None for layout, values in self._ads]

    def _emptied(self, name: str) -> Column:
        now = self._printed(name)
        if name in self._resources:
            return [whole or text for whole, text in zip(self._printed(f"totalslot{name}"), now)]
        if name == "numdynamicslots":
            return [text and "0" for text in now]
        if name in ("state", "activity"):
            free = '"Unclaimed"' if name == "state" else '"Idle"'
            return [free if state in _IN_USE else text for state, text in zip(self._printed("state"), now)]
        resource = name.removeprefix("available")
        devices = zip(now, self._printed(f"assigned{resource}"), self._printed(f"offline{resource}"))
        return [
            (text and assigned and _device_list(resource, assigned, offline)) or text
            for text, assigned, offline in devices
        ]

    def _with_devices(self, slot: int, text: str) -> str:
        """AvailableGPUs lists attributes whose names differ on every machine. This puts their values in."""
        layout, values = self._ads[slot]
        if is_literal(text) or "[" in text:
            return text
        return re.sub(
            r"\w+", lambda name: values[layout[key]] if (key := name[0].lower()) in layout else "undefined", text
        )


def literal(text: str | None) -> object:
    value = parse_value(text.encode("utf-8", "replace")) if text else None
    return None if isinstance(value, Expression) else value


def _device_list(resource: str, assigned: str, offline: str | None) -> str:
    working = [device for device in _words(assigned) if device not in _words(offline or "")]
    return "{" + ",".join(re.sub(r"\W", "_", f"{resource}_{device}") for device in working) + "}"


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s,"{}]+', text)
