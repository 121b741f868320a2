"""The node's clock."""

from __future__ import annotations

import ctypes

from ...htcondor.settings import Settings
from ..verdicts import FAILED, PASSED, Checks, Verdict

SETTINGS = ()
_UNSYNCHRONISED = 5  # adjtimex's TIME_ERROR


def clock(was_failing: bool) -> Verdict:
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))  # all zero: read only
    return (FAILED, "not synchronised") if state == _UNSYNCHRONISED else PASSED


def checks(settings: Settings) -> Checks:
    return {"clock": clock}
