"""What the ads say about how this job will be stopped."""

from __future__ import annotations

import math
import os
import re
import signal
import time

from ..classads import Ad
from ..meter.context import Job, read_ad_file

DEFAULT_GRACE_SECONDS = 30.0


def soft_kill_signals(job: Job) -> list[int]:
    """The first is the one for a vacate."""
    found = [_signal_number(job.ad.get(name)) for name in ("KillSig", "RemoveKillSig", "HoldKillSig")]
    return [found[0] or signal.SIGTERM, *filter(None, found[1:])]


def _signal_number(value: object) -> int | None:
    text = str(value).upper()
    return int(text) if text.isdigit() else signal.Signals.__members__.get(f"SIG{text.removeprefix('SIG')}")


def grace_seconds(job: Job) -> float:
    """From the soft-kill signal to SIGKILL."""
    machine, own = _seconds(job.machine, "MachineMaxVacateTime"), _seconds(job.ad, "JobMaxVacateTime")
    return min(DEFAULT_GRACE_SECONDS if machine is None else machine, math.inf if own is None else own)


def _seconds(ad: Ad, name: str) -> float | None:
    """A number, or a product such as the default 10 * 60. A site's longer expression counts as unknown."""
    text = re.sub(r"[\s()]", "", ad.text(name) or "")
    return math.prod(map(float, text.split("*"))) if re.fullmatch(r"\d+(\.\d+)?(\*\d+(\.\d+)?)*", text) else None


def retirement_left(job: Job) -> float | None:
    """Seconds until the slot is taken away, while it is retiring."""
    path = job.starter_file(b"", ".update.ad")
    slot = read_ad_file(path, ("Activity", "RetirementTimeRemaining"))
    seconds = slot.integer("RetirementTimeRemaining")
    if not path or slot.string("Activity") != "Retiring" or seconds is None:
        return None
    try:
        return min(max(seconds - (time.time() - os.stat(path).st_mtime), 0), 1e8)
    except OSError:
        return None
