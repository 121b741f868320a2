"""HTCondor's reasons, without what differs from one job to the next."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..jobs.holds import Stop, without_slot

_LONGEST = 300
_SCRATCH = re.compile(r"(?<![^\s'\"(=])/[^\s'\"]*?/dir_\d+/(scratch/)?")
_SLOT_NAME = re.compile(r"\bslot[\d_]+@[\w@.-]*\w")
_ADDRESS = re.compile(r"<[\d.:\[\]a-f]+(\?[^>]*)?>")
_FILE = re.compile(r"(reading from|writing to) file (.+?): \(errno (\d{1,4})\) ([A-Za-z/ -]*[a-z])")
_STREAM = re.compile(r"Failed to open '(.+?)' as standard \w+: ([A-Za-z/ -]*[a-z]) \(errno (\d{1,4})\)")
_URL = re.compile(r"\b[a-z][\w+.-]{0,30}://[^\s|'\"]*[^\s|'\").,:;]")
_PLUGIN_ERROR = re.compile(r"\bError: *([^|]+?) *(\( ?URL file|\||$)")


class FileError(NamedTuple):
    path: str  # a file in the scratch folder has no folder
    errno: int
    message: str
    was_written: bool


def plain(reason: str) -> str:
    """Without the slot's name and the scratch folder's."""
    text = _SCRATCH.sub("", without_slot(reason))
    text = _ADDRESS.sub("ADDRESS", _SLOT_NAME.sub("the slot", text))
    text = " ".join(text.split()).rstrip(". ")
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def with_reason(clause: str, stop: Stop) -> str:
    reason = plain(stop.reason)
    return f"{clause}: {reason}" if reason else clause


def file_error_in(reason: str) -> FileError | None:
    if found := _FILE.search(reason):
        return FileError(plain(found[2]), int(found[3]), found[4], found[1] == "writing to")
    if found := _STREAM.search(reason):
        return FileError(plain(found[1]), int(found[3]), found[2], "standard input" not in found[0])
    return None


def url_error_in(reason: str) -> str | None:
    """The URL and what the plugin said of it. A URL's query may hold a token, so that is left out."""
    url = _URL.search(reason)
    if not url:
        return None
    said = _PLUGIN_ERROR.search(reason)
    text = f"{url[0]} ({said[1]})" if said else url[0]
    return plain(re.sub(r"\?[^\s)]*", "", text))
