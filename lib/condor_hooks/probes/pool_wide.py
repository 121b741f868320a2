"""Asks the collector whether a fault is this node's alone. One that most nodes share must not close them all."""

from __future__ import annotations

import os

from ..classads import Ad, parse_ad
from ..htcondor.settings import Macro, Settings
from ..htcondor.site import condor_tool
from ..system.errors import UserError

BIN = Macro("BIN")
_SAMPLE = 1000  # slots, as in a large pool every node may ask at once


def slots_where(settings: Settings, constraint: str, attributes: tuple[str, ...], *options: str) -> list[Ad]:
    """There are none if the collector does not answer."""
    query = (*options, "-constraint", constraint, "-long", "-attributes", ",".join(attributes))
    try:
        done = condor_tool(os.path.join(settings.raw(BIN), "condor_status"), *query)
    except UserError:
        return []
    return [parse_ad(text.encode()) for text in done.stdout.split("\n\n") if text.strip()]


def by_machine(settings: Settings, attribute: str) -> list[str]:
    """What each machine that publishes this text has for it."""
    constraint = f"DynamicSlot =!= true && {attribute} =!= undefined"
    slots = slots_where(settings, constraint, ("Machine", attribute), "-limit", str(_SAMPLE))
    return list({slot.string("Machine"): slot.string(attribute) or "" for slot in slots}.values())


def is_common_fault(closed: int, machines: int, most_percent: float) -> bool:
    return machines >= 3 and closed > 1 and closed > machines * most_percent / 100
