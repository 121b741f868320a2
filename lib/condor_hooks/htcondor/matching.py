"""Would this slot take this job? HTCondor's own library answers, from the ads' text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from ..classads import ClassAdError, parse_ad
from ..classads.evaluating import as_classad, evaluate_in, parse_expression, scope_of
from ..classads.expressions import references
from .bindings import htcondor
from .site import tool_ads

AdText = Mapping[str, str]  # each value as it is written, by its name in lower case

_RESOURCES = ("memory", "cpus", "disk", "gpus")
_OF_EVERY_SLOT = ("requirements", "partitionableslot", *_RESOURCES)
_WHOLE = "totalslot"  # before a resource's name, for all that the slot has of it
_FEW_SLOTS = 50
_LONGEST_PROJECTION = 100_000  # bytes, as an argument may have 128 KiB
_TIME = re.compile(r"\btime\s*\(\s*\)", re.IGNORECASE)


def ad_text(printed: bytes) -> dict[str, str]:
    """From one ad, as a tool prints it with `-long`."""
    ad = parse_ad(printed)
    return {name.lower(): ad.text(name) or "" for name in ad}


def part_used_by(expressions: Iterable[str], ad: AdText) -> dict[str, str]:
    """The attributes of the ad that these expressions use, directly or not."""
    return scope_of({name for text in expressions for name in references(text)}, ad.get)


def names_used_by(expressions: Sequence[str], ad: AdText) -> set[str]:
    """Their names, and also those that the ad lacks."""
    texts = [*expressions, *part_used_by(expressions, ad).values()]
    return {name for text in texts for name in references(text)}


def value_of(expression: str, ad: AdText) -> object:
    """None for undefined and error. If the ad has a `CurrentTime`, that is also what `time()` gives."""
    expression = _TIME.sub("CurrentTime", expression)
    scope = scope_of(references(expression), lambda name: _with_clock(ad.get(name)))
    return _value_of(expression, tuple(sorted(scope.items())))


def is_true(expression: str, ad: AdText) -> bool:
    value = value_of(expression, ad)
    return isinstance(value, (int, float)) and value != 0


@lru_cache(maxsize=4096)
def _with_clock(text: str | None) -> str | None:
    return text and _TIME.sub("CurrentTime", text)


@lru_cache(maxsize=1 << 14)
def _value_of(expression: str, scope: tuple[tuple[str, str], ...]) -> object:
    try:
        return evaluate_in(parse_expression(expression), classad_of(dict(scope)))
    except ClassAdError:
        return None


def classad_of(ad: AdText) -> Any:
    # Loading this library makes a bare name fall through to the other ad, and MY.Name work, as in the daemons.
    htcondor()
    return as_classad(ad.items())


class Slot:
    """A slot as it would be with no job in it: what its machine could give, and not what is free now."""

    def __init__(self, ad: AdText) -> None:
        whole = {name[len(_WHOLE) :]: text for name, text in ad.items() if name.startswith(_WHOLE)}
        self.ad: AdText = {**ad, **whole, **_all_devices(ad)}

    @cached_property
    def is_partitionable(self) -> bool:
        return is_true("PartitionableSlot", self.ad)

    @cached_property
    def _classad(self) -> Any:
        return classad_of(self.ad)

    def cut_to(self, mb: int) -> Slot:
        """The part of it that a job with this request would get."""
        return Slot({**self.ad, "totalslotmemory": str(mb)})

    def takes(self, job: Any) -> bool:
        """Whether each meets the other's `Requirements`. `job` comes from `classad_of`."""
        return bool(job.symmetricMatch(self._classad))

    def suits(self, job: Any) -> bool:
        """Whether it meets the job's `Requirements`, whatever its own say."""
        return bool(self._classad.matches(job))


def device_list(resource: str, assigned: str, offline: str | None) -> str:
    """What AvailableGPUs would be in an empty slot. It lists only the devices that no job has."""
    devices, broken = (re.findall(r'[^\s,"{}]+', text) for text in (assigned, offline or ""))
    return (
        "{" + ",".join(re.sub(r"\W", "_", f"{resource}_{device}") for device in devices if device not in broken) + "}"
    )


def _all_devices(ad: AdText) -> dict[str, str]:
    resources = [name.removeprefix("available") for name in ad if name.startswith("available")]
    return {
        f"available{name}": device_list(name, ad[f"assigned{name}"], ad.get(f"offline{name}"))
        for name in resources
        if f"assigned{name}" in ad
    }


def read_slots(names: set[str]) -> list[Slot]:
    """The static and partitionable slots, with these attributes and all that they use, which are added to `names`."""
    names.update(_OF_EVERY_SLOT)
    few = _read_slots(names, "-limit", str(_FEW_SLOTS))  # these show most of the names, at little cost
    return few if len(few) < _FEW_SLOTS else _read_slots(names)


def _read_slots(names: set[str], *options: str) -> list[Slot]:
    while True:
        listed = ",".join(sorted({each for name in names for each in _with_whole(name)}))
        projection = ("-attributes", listed) if len(listed) < _LONGEST_PROJECTION else ()
        query = ("-long", *options, *projection, "-constraint", "DynamicSlot =!= true")
        printed = [text.strip() for text in tool_ads("condor_status", *query) if text.strip()]
        lines = {line: _name_and_text(line) for line in {line for text in printed for line in text.split(b"\n")}}
        distinct = {text: Slot(dict(map(lines.__getitem__, text.split(b"\n")))) for text in set(printed)}
        texts = {text for slot in distinct.values() for text in slot.ad.values() if not text.isdecimal()}
        used = {name for text in texts for name in references(text)}
        if used <= names or not projection:
            return [distinct[text] for text in printed]
        names |= used


def _with_whole(name: str) -> tuple[str, ...]:
    """Any name may be a resource's."""
    if name.startswith("available"):
        return name, name.replace("available", "assigned"), name.replace("available", "offline")
    return name, _WHOLE + name


def _name_and_text(line: bytes) -> tuple[str, str]:
    name, _, text = line.decode("utf-8", "surrogateescape").partition(" = ")
    return name.lower(), text
