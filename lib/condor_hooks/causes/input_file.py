"""An input file did not reach the job."""

from __future__ import annotations

import errno

from ..jobs.holds import Stop
from .reasons import file_error_in, url_error_in, with_reason

_SPOOLING, _TOO_LARGE = 16, 32


def explain(stop: Stop) -> tuple[str, str]:
    if stop.code == _SPOOLING:
        return "while the input is being spooled", "This ends by itself, unless condor_submit was interrupted."
    if stop.code == _TOO_LARGE:
        return "because the input is larger than max_transfer_input_mb allows", "Transfer less, or raise that limit."
    error = file_error_in(stop.reason)
    if error and error.was_written:
        clause = f"because the machine could not store the input file {error.path} ({error.message})"
        return clause, "Check that request_disk has room for the input. If it has, tell the admin."
    if error and error.errno == errno.ENOENT:
        clause = f"because the input file {error.path} does not exist"
        return clause, "Put the file in place, or correct its name in the submit file."
    if error:
        clause = f"because the input file {error.path} cannot be read ({error.message})"
        return clause, "Make it readable for the job's owner."
    if url := url_error_in(stop.reason):
        return f"because an input could not be fetched from {url}", "Check the URL, and that its server is up."
    return with_reason("because the input could not be transferred", stop), "Check transfer_input_files."
