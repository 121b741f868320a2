"""What a cause has to say, and HTCondor's reasons without what differs from one job to the next."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...jobs.holds import Stop, without_slot
from ...text import shortened
from ..finding import USER

_LONGEST = 300
_SCRATCH = re.compile(r"(?<![^\s'\"(=])/[^\s'\"]*?/dir_\d+/(scratch/)?")
_SLOT_NAME = re.compile(r"\bslot[\d_]+@[\w@.-]*\w")
_ADDRESS = re.compile(r"<[\d.:\[\]a-f]+(\?[^>]*)?>")


class Told(NamedTuple):
    clause: str  # completes "9 jobs are held …" and "1 job was removed …", so it has no "it" or "they" for the jobs
    fix: str = ""  # whole sentences
    whose: str = USER
    release_alone: bool = False  # the fault often passes


def plain(reason: str) -> str:
    """Without the slot's name and the scratch folder's."""
    text = _SCRATCH.sub("", without_slot(reason))
    text = _ADDRESS.sub("ADDRESS", _SLOT_NAME.sub("the slot", text))
    text = " ".join(text.split()).rstrip(".? ")
    return shortened(text, _LONGEST)


def with_reason(clause: str, stop: Stop) -> str:
    reason = plain(stop.reason)
    return f"{clause}: {reason}" if reason else clause
