"""Advice on the disk request."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...resources.disk import DISK
from ...sizing.recommend import Basis
from ...system.units import format_size
from ...workflows.manager import Setting
from ..groups import Group
from .item import STOPS_A_JOB, Advice, count_of
from .releasing import commands_to_release

_WORTH_A_WORD_KB = 1 << 20  # less than this troubles no worker


def advice(group: Group) -> Iterator[Advice]:
    if not group.disk or not (found := group.disk.recommendation):
        return
    old_kb, mb = group.disk.submitted or 0, math.ceil(found.amount / 1024)
    name, size = group.manager.setting_names["disk"], format_size(found.figure)
    setting = Setting(group.kind.step if group.kind else group.name, "disk", mb)
    change = Advice("disk", "", setting=setting, old_mb=math.ceil(old_kb / 1024) or None)
    if found.basis is Basis.STOPS:
        change.sentence = f"{count_of(found.runs)} ran out of disk at {size}. Try {name} = {mb} MB."
        change.weight, change.gain = STOPS_A_JOB * found.runs, "Can prevent those holds."
        change.commands = commands_to_release(group, DISK, found.amount)
    elif found.amount > old_kb and (group["disk_holds"] or found.figure > max(old_kb, _least_to_mention(group))):
        change.sentence = f"Raise {name} to {mb} MB: the scratch folder reached {size}."
        change.weight, change.gain = STOPS_A_JOB / 4, "Keeps jobs from being held, or from filling a worker's disk."
    elif old_kb - found.amount > max(old_kb / 2, _WORTH_A_WORD_KB):
        change.sentence = f"Lower {name} to {mb} MB: the scratch folder reached {size}."
        if found.basis is Basis.SAMPLES:
            change.sentence += " This rests on samples, so try it on a few jobs first."
        change.weight, change.gain = 1e-9, "Lets the jobs start on workers with less free disk."
    else:
        return
    yield change


def _least_to_mention(group: Group) -> float:
    """HTCondor's default follows the usage, and a slot gets at least 1 MiB."""
    return 1024 if group.disk and group.disk.submitted else _WORTH_A_WORD_KB
