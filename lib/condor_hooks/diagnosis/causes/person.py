"""Somebody asked for it."""

from __future__ import annotations

import re

from ...htcondor import codes
from ...jobs.holds import Cause, Stop
from .reasons import Told, plain, with_reason

_BY_USER = re.compile(r"(.*?) *\(by user ([^\s)]+)\)", re.DOTALL)
_STOCK_REASON = re.compile(r"via condor_\w+|Python-initiated action\.?|")
_WITH_ITS_DAG = re.compile(r"otherjobremove|by dagman", re.IGNORECASE)


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.PERSON:
        return None
    if stop.code == codes.SUBMITTED_ON_HOLD:
        return Told("because the submit file says hold = true")
    if _WITH_ITS_DAG.search(stop.reason):
        return Told("by DAGMan, or with the DAG")
    found = _BY_USER.match(stop.reason)
    if not found:
        return Told(with_reason("by hand", stop))
    if _STOCK_REASON.fullmatch(found[1]):
        return Told(f"by the user {found[2]}")
    return Told(f"by the user {found[2]}: {plain(found[1])}")
