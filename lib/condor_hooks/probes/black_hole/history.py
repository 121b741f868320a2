"""How this node's jobs ended, from the startd's own history. It reads nothing that a running job can set."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from ...classads import Ad
from ...htcondor.hazards import Version

_SIGNALS_OF_EVICTION = (9, 15)
_CODES_OF_EVICTION = (128 + 9, 128 + 15)  # how a shell reports those
_CODES_OF_NO_START = (126, 127)
_TAGS_OWN_EXITS_BEFORE = (24, 7, 0)


class Ending(NamedTuple):
    """The state file holds these as lists. Those of earlier releases have the first two fields only."""

    ended: float
    user: str
    began: float = 0.0
    job: str = ""  # GlobalJobId
    kind: str = ""
    is_in_container: bool = False
    is_good: bool = False


def ending_of(ad: Ad, short_seconds: float, htcondor: Version | None) -> Ending | None:
    """A job is good if it succeeds or runs for long. None for one that says nothing about the node."""
    ended, user = ad.integer("CompletionDate"), ad.string("User") or ad.string("Owner")
    if not (ended and user):
        return None
    began = ended - (ad.integer("RemoteWallClockTime") or 0)
    seconds = _seconds_run(ad, began)
    if seconds is None:  # it never started, unless its starter died under it
        if _was_vacated(ad) or ad.string("JobState") in ("Running", "Suspended"):
            return None
        is_good = False
    elif seconds >= short_seconds:
        is_good = True
    elif _was_evicted(ad, began, htcondor):
        return None
    else:
        has_succeeded = (ad.integer("ExitCode") or 0) == (ad.integer("JobSuccessExitCode") or 0)
        is_good = has_succeeded and not ad.boolean("ExitBySignal")
    is_in_container = bool(ad.string("ContainerImage") or ad.string("SingularityImage") or ad.string("DockerImage"))
    return Ending(ended, user, began, ad.string("GlobalJobId") or "", _kind(ad, user), is_in_container, is_good)


def _seconds_run(ad: Ad, began: float) -> float | None:
    """A rerun's ad can hold the earlier run's duration and exit code. The starter sets JobStartDate anew."""
    seconds = ad.get("JobDuration")
    has_run = (ad.integer("JobStartDate") or 0) >= began - 1
    return seconds if has_run and isinstance(seconds, (int, float)) else None


def _was_vacated(ad: Ad) -> bool:
    return bool(
        ad.string("VacateReason") or ad.boolean("BadputCausedByDraining") or ad.boolean("BadputCausedByPreemption")
    )


def _was_evicted(ad: Ad, began: float, htcondor: Version | None) -> bool:
    """Also by a hold or a removal. A job that catches the signal may exit with any code."""
    if ad.boolean("ExitBySignal"):
        if ad.integer("ExitSignal") in _SIGNALS_OF_EVICTION:
            return True
    elif ad.integer("ExitCode") in _CODES_OF_EVICTION:
        return True
    elif ad.integer("ExitCode") in _CODES_OF_NO_START:  # a wrapper could not start it, whatever came after
        return False
    if htcondor and htcondor < _TAGS_OWN_EXITS_BEFORE:
        tag = ad.get("ToE")
        when = tag.get("When") if isinstance(tag, dict) and tag.get("How") == "OF_ITS_OWN_ACCORD" else None
        return not (isinstance(when, int) and when >= began)
    return _was_vacated(ad)


def _kind(ad: Ad, user: str) -> str:
    """The same for jobs that should fare alike on any node. It is published, so it is a checksum."""
    names = (user, ad.string("Cmd"), ad.string("JobBatchName"))
    return f"{zlib.crc32(ascii(names).encode()):08x}"


class HistoryTail:
    """The ads that are added to a history file from now on, through its rotations."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._file = open(path, "rb") if os.path.exists(path) else None  # noqa: SIM115
        if self._file:
            self._file.seek(0, os.SEEK_END)
        self._rest = b""

    def new_ads(self) -> Iterator[Ad]:
        with contextlib.suppress(FileNotFoundError):
            is_rotated = not self._file or not os.path.samestat(os.fstat(self._file.fileno()), os.stat(self._path))
            text = self._file.read() if self._file else b""
            if is_rotated:
                self._file = open(self._path, "rb")  # noqa: SIM115
            *ads, self._rest = (self._rest + text).split(b"\n*** ")
            yield from (Ad(ad.split(b"\n")) for ad in ads)
