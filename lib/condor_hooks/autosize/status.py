"""`autosize status` and `autosize restore`."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any

from ..classads import Expression
from ..htcondor.codes import HELD, IDLE
from ..sizing.kinds import KIND_ATTRIBUTES
from .knowledge import Account, Key, Knowledge, keys_of
from .schedd import JobId, Schedd, among, id_of
from .settings import FITS, GAVE_UP, ORIGINAL, REASON, TRIED, WRITTEN


def status(schedd: Schedd) -> list[dict[str, Any]]:
    """A row for each kind. It comes from the ads alone, so it is the same for everyone who may read them."""
    knowledge = Knowledge(schedd.scope)
    knowledge.read_history(schedd)
    queued: dict[Key, Counter[str]] = defaultdict(Counter)
    names = ("ProcId", "Owner", "JobStatus", "EnteredCurrentStatus", WRITTEN, TRIED, GAVE_UP, *KIND_ATTRIBUTES)
    for ads in schedd.queued("true", names):
        for ad, key in zip(ads, keys_of(ads)):
            is_left = ad["jobstatus"] == HELD and ad.get(GAVE_UP.lower()) == ad["enteredcurrentstatus"]
            queued[key].update(
                queued=1, resized=WRITTEN.lower() in ad, left_held=is_left, rescued=TRIED.lower() in ad and not is_left
            )
    rows = []
    for key in sorted({*knowledge.accounts, *queued}):
        account, counts = knowledge.accounts.get(key, Account()), queued[key]
        experience = account.experience
        original = int(experience.largest_original_mb)
        row = {
            "owner": key[0],
            "kind": key[2],
            "finished": account.finished,
            "queued": counts["queued"],
            "largest_need_mb": round(experience.top_mb) or None,
            "original_mb": original or None,
            "request_mb": experience.request(original) if original else None,
            "resized": account.resized + counts["resized"],
            "rescued": account.rescued + counts["rescued"],
            "left_held": counts["left_held"],
            "saved_gib_hours": round(account.saved_gib_hours, 3),
        }
        rows.append({name: value for name, value in row.items() if value is not None})
    return rows


def restore(schedd: Schedd, dry_run: bool) -> int:
    """Put the submitters' requests back, and opt the jobs out. A running job is never given less than it has."""
    is_safe = f"(JobStatus == {IDLE} || JobStatus == {HELD} || {ORIGINAL} >= RequestMemory)"
    is_ours = f"isInteger({ORIGINAL}) && RequestMemory =?= {WRITTEN} && {is_safe}"
    alike: dict[tuple[object, str], list[JobId]] = defaultdict(list)
    for ads in schedd.queued(is_ours, ("ClusterId", "ProcId", "Requirements", ORIGINAL)):
        for ad in ads:
            alike[ad[ORIGINAL.lower()], getattr(ad.get("requirements"), "text", "")].append(id_of(ad))
    count = 0
    for (original, requirements), jobs in alike.items():
        changes: dict[str, object] = {REASON: "the original request was restored", FITS: True}
        if guarded := re.fullmatch(rf"\((.*)\) && {FITS}", requirements):
            changes["Requirements"] = Expression(guarded[1])
        changes.update({"RequestMemory": original, WRITTEN: None, "AutoSize": False})
        count += len(jobs) if dry_run else sum(schedd.edit(f"{each} && {is_ours}", changes) for each in among(jobs))
    return count
