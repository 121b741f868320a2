"""An input file did not reach the job, or an output file did not come back."""

from __future__ import annotations

import errno
import os
import re
from typing import NamedTuple

from ...htcondor import codes
from ...jobs.holds import Cause, Stop
from ..finding import NOBODY, SITE
from .reasons import Told, plain, with_reason

_INPUT_TOO_LARGE, _OUTPUT_TOO_LARGE = 32, 33
_OPENED_BY_THE_STARTER = (7, 8)  # the job's standard output or error, and its standard input
UNSHARED = "If the machine does not share those files, set should_transfer_files = YES, or tell the admin."
_PASSES = Told("", "Such a fault often passes, so try again. If it stays, tell the admin.", SITE, release_alone=True)
_ERROR = r"(?P<message>[A-Za-z/ -]*[a-z])"
_ERRNO_FIRST, _ERRNO_LAST = rf"\(errno (?P<errno>\d{{1,4}})\) {_ERROR}", rf"{_ERROR} \(errno (?P<errno>\d{{1,4}})\)"
# Each wording of a file's error, and whether the file was being written.
_FILE_WORDINGS = (
    (rf"reading from file (?P<path>.+?): {_ERRNO_FIRST}", False),  # from 10
    (rf"writing to file (?P<path>.+?): {_ERRNO_FIRST}", True),  # from 10
    (rf"error reading from (?P<path>.+?): {_ERRNO_FIRST}", False),  # up to 9
    (rf"failed to write to file (?P<path>.+?): {_ERRNO_FIRST}", True),  # up to 9
    (r"error reading from (?P<path>.+?): (?P<message>permission denied)(?P<errno>)", False),  # in every version
    (rf"failed to create (?:output )?directory \(?(?P<path>.+?)\)?: {_ERRNO_LAST}", True),  # in every version
    (rf"Failed to open '(?P<path>.+?)' as standard input: {_ERRNO_LAST}", False),  # in every version
    (rf"Failed to open '(?P<path>.+?)' as standard \w+: {_ERRNO_LAST}", True),
)
# What the plug-ins for HTTP, S3, Pelican and OSDF say. A reason may list several attempts, and as a refusal at one
# cache says more than a slow other one, the first row that fits counts. A status stands as a word, and not as a figure.
_STATUS = r"(?<![\w.=/#-])(?:%s)(?![\w./-]| ?[kmg]i?b\b| ?bytes)"
_URL_WORDINGS = (
    (
        r"plugin for type \S+ not found|no plugin",
        "the machine has no plug-in for it",
        Told("", "Check the URL's scheme, or require machines that have a plug-in for it."),
    ),
    (
        rf"{_STATUS % '401'}|unauthorized",
        "access was refused (401)",
        Told("", "Check that the job has a token for it, and that this has not expired."),
    ),
    (
        rf"{_STATUS % '403'}|forbidden|access ?denied|permission denied|authorization|(generate|find|no) (a )?token",
        "access was refused (403)",
        Told("", "Check that you may use that path, and that the job has a token for it which has not expired."),
    ),
    (
        rf"{_STATUS % '404|410'}|not found|nosuch(key|bucket)|no such (file|object)|does(n't| not) exist|no namespace",
        "it was not found (404)",
        Told("", "Check the URL's spelling, and that the file is in place."),
    ),
    (
        rf"{_STATUS % '409'}|already exists",
        "it exists already",
        Told("", "Remove the old file, or give each run's a new name."),
    ),
    (rf"{_STATUS % '507'}|quota|no space left", "there is no room for it", Told("", "Make room there.")),
    (
        r"resolve host|no such host|name or service not known",
        "its server's name is not known",
        Told("", "Check the server's name. If that is right, tell the admin."),
    ),
    (
        r"certificate|\bssl\b|\btls\b|x509",
        "its server's certificate was not accepted",
        Told("", "Tell whoever runs the server, or the admin.", SITE),
    ),
    (
        r"does not match expected|unexpected eof|bytes remaining|connection reset|checksum|partial file",
        "the transfer was cut short",
        _PASSES,
    ),
    (
        r"too slow|lack of progress|no progress|timed? ?out|deadline exceeded|stalled",
        "the transfer was too slow",
        _PASSES,
    ),
    (
        rf"{_STATUS % '429|50[0234]'}|connection refused|(failed|unable|couldn't) (to )?connect|unreachable|no route",
        "its server did not answer properly",
        Told("", "Check the URL, and that its server is up."),
    ),
)
_URL = r"\b[a-z][\w+.-]{0,30}://[^\s|'\"]*[^\s|'\").,:;]"
_PLUGIN_ERROR = re.compile(r"\bError: *([^|]+?) *(\( ?URL file|\||$)")


class FileError(NamedTuple):
    path: str  # a file in the scratch folder has no folder
    errno: int
    message: str
    was_written: bool


def of_input(stop: Stop) -> Told | None:
    if stop.cause is not Cause.INPUT:
        return None
    if stop.code == codes.SPOOLING:
        return Told(
            "while the input is being spooled", "This ends by itself, unless condor_submit was interrupted.", NOBODY
        )
    if stop.code == _INPUT_TOO_LARGE:
        return Told(
            "because the input is larger than max_transfer_input_mb allows", "Transfer less, or raise that limit."
        )
    error = file_error_in(stop.reason)
    if error and error.was_written:
        clause = f"because the machine could not store the input file {error.path} ({error.message})"
        return Told(clause, "Check that request_disk has room for the input. If it has, tell the admin.")
    if error and error.errno == errno.ENOENT:
        clause = f"because the input file {error.path} does not exist"
        fix = "Put the file in place. A queued job keeps the name, whatever its submit file says now."
        return Told(clause, f"{fix} {UNSHARED}" if is_opened_in_place(stop) else fix)
    if error:
        clause = f"because the input file {error.path} cannot be read ({error.message})"
        return Told(clause, "Make it readable for the job's owner.")
    of_url = _url_error_in(stop.reason, "because an input could not be fetched", "from")
    return of_url or Told(
        with_reason("because the input could not be transferred", stop), "Check transfer_input_files."
    )


def of_output(stop: Stop) -> Told | None:
    if stop.cause is not Cause.OUTPUT:
        return None
    if stop.code == _OUTPUT_TOO_LARGE:
        return Told(
            "because the output is larger than max_transfer_output_mb allows", "Transfer less, or raise that limit."
        )
    error = file_error_in(stop.reason)
    if error and error.was_written:
        fix = {errno.ENOSPC: "Make room there.", errno.EDQUOT: "The quota is used up. Make room there."}.get(
            error.errno, "Check that its folder exists, and that the job's owner may write there."
        )
        if error.errno == errno.ENOENT and is_opened_in_place(stop):
            fix += f" {UNSHARED}"
        return Told(f"because the output file {error.path} cannot be written ({error.message})", fix)
    if error and error.errno == errno.ENOENT:
        fix = "A job that fails early often writes no output, so look at its standard error and transfer_output_files."
        return Told(f"because the program did not write the output file {error.path}", fix)
    if error:
        clause = f"because the output file {error.path} cannot be read on the machine ({error.message})"
        return Told(clause, "Have the program leave it readable.")
    of_url = _url_error_in(stop.reason, "because an output could not be sent", "to")
    return of_url or Told(
        with_reason("because the output could not be transferred", stop), "Check transfer_output_files."
    )


def file_error_in(reason: str) -> FileError | None:
    for wording, was_written in _FILE_WORDINGS:
        if found := re.search(wording, reason):
            return FileError(plain(found["path"]), int(found["errno"] or errno.EACCES), found["message"], was_written)
    return None


def is_opened_in_place(stop: Stop) -> bool:
    """Without file transfer, the machine itself opens the access point's path."""
    error = file_error_in(stop.reason)
    return stop.code in _OPENED_BY_THE_STARTER and error is not None and os.path.isabs(error.path)


def _url_error_in(reason: str, failure: str, preposition: str) -> Told | None:
    """A URL's query may hold a token, so that is left out."""
    url = re.search(rf"(?<=URL file = ){_URL}", reason) or re.search(_URL, reason)
    if not url and "plugin" not in reason:
        return None
    clause = f"{failure} {preposition} {plain(url[0].partition('?')[0])}" if url else failure
    words = re.sub(rf"{_URL}|(?<!\S)/\S+|\S+\.\S+:\d+", " ", reason)  # a path or a server's name may hold any word
    for wording, what, remedy in _URL_WORDINGS:
        if re.search(wording, words, re.IGNORECASE):
            return remedy._replace(clause=f"{clause}: {what}")
    if not url:
        return None
    said = _PLUGIN_ERROR.search(reason)
    detail = plain(re.sub(r"\?[^\s)]*", "", said[1])) if said else ""
    return Told(f"{clause} ({detail})" if detail else clause, "Check the URL, and that you may use it.")
