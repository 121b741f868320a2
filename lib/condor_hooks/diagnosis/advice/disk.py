"""Advice on the disk request."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ...resources.disk import DISK
from ...sizing.recommend import Basis
from ...text import format_mb
from ...workflows.manager import Setting
from ..groups.details import limits_of
from ..groups.group import Group
from . import stops
from .item import RISKS_A_JOB, SLIGHT, STOPS_A_JOB, Advice

_WORTH_A_WORD_KB = 1 << 20  # less than this troubles no worker
_ON_SAMPLES = " This rests on samples, so try it on a few jobs first."


def advice(group: Group) -> Iterator[Advice]:
    if not group.disk or not (found := group.disk.recommendation):
        return
    old_kb, mb = (
        group.disk.submitted or 0,
        found.amount // 1024 if DISK in group.largest else math.ceil(found.amount / 1024),
    )
    name, size = group.manager.setting_names["disk"], format_mb(found.figure)
    setting = Setting(group.kind.step if group.kind else group.name, "disk", mb)
    change = Advice("disk", "", setting=setting, old_mb=math.ceil(old_kb / 1024) or None)
    change.reason = f"The scratch folder reached {size}."
    if found.basis is Basis.STOPS:
        ran_out = stops.ran_out(
            group, DISK, sum(count for _, count in limits_of(group, DISK)) or found.runs, found.figure
        )
        if stops.is_beyond_the_pool(group, DISK):
            yield Advice("disk", f"{ran_out}, and no machine has more. Make the jobs use less.", STOPS_A_JOB)
            return
        change.sentence, change.reason = f"{ran_out}. Try {name} = {mb} MB.", stops.why_this_try(group, DISK, found)
        change.weight = STOPS_A_JOB * found.runs
        change.commands = stops.commands_to_release(group, DISK)
    elif found.amount > old_kb and (group["disk_holds"] or found.figure > max(old_kb, _least_to_mention(group))):
        change.sentence = f"Raise {name} to {mb} MB: the scratch folder reached {size}."
        change.weight, change.gain = RISKS_A_JOB, "Keeps jobs from being held, or from filling a worker's disk."
    elif old_kb - found.amount > max(old_kb / 2, _WORTH_A_WORD_KB):
        change.sentence = f"Lower {name} to {mb} MB: the scratch folder reached {size}."
        if found.basis is Basis.SAMPLES:
            change.sentence += _ON_SAMPLES
            change.reason += _ON_SAMPLES
        change.weight, change.gain = SLIGHT, "Lets the jobs start on workers with less free disk."
    else:
        return
    yield change


def _least_to_mention(group: Group) -> float:
    """HTCondor's default follows the usage, and a slot gets at least 1 MiB."""
    return 1024 if group.disk and group.disk.submitted else _WORTH_A_WORD_KB
