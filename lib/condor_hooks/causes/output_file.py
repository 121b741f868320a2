"""An output file did not come back from the job."""

from __future__ import annotations

import errno

from ..jobs.holds import Stop
from .reasons import file_error_in, url_error_in, with_reason

_TOO_LARGE = 33


def explain(stop: Stop) -> tuple[str, str]:
    if stop.code == _TOO_LARGE:
        return "because the output is larger than max_transfer_output_mb allows", "Transfer less, or raise that limit."
    error = file_error_in(stop.reason)
    if error and error.was_written:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = (
            "Make room there." if is_full else "Check that its folder exists, and that the job's owner may write there."
        )
        return f"because the output file {error.path} cannot be written ({error.message})", fix
    if error and error.errno == errno.ENOENT:
        fix = "A job that fails early often writes no output, so look at its standard error and transfer_output_files."
        return f"because the program did not write the output file {error.path}", fix
    if error:
        clause = f"because the output file {error.path} cannot be read on the machine ({error.message})"
        return clause, "Have the program leave it readable."
    if url := url_error_in(stop.reason):
        return f"because an output could not be sent to {url}", "Check the URL, and that you may write there."
    return with_reason("because the output could not be transferred", stop), "Check transfer_output_files."
