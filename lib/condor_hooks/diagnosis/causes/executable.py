"""The job's program could not be started."""

from __future__ import annotations

import errno
import re
from functools import lru_cache

from ...jobs.holds import Cause, Stop
from ..files import has_crlf_first_line, to_unix_line_ends
from ..finding import Finding
from ..job import Job
from .reasons import plain, with_reason

_NO_WORKING_FOLDER = 14
_PROGRAM = re.compile(r"Failed to execute '(.+?)'(?::| with arguments)")
_INTERPRETER = re.compile(r"invalid interpreter \((.*?)\) specified", re.DOTALL)
_ERRNO = re.compile(r"\(errno=(\d{1,4})")


def explain(stop: Stop) -> tuple[str, str] | None:
    if stop.cause is not Cause.EXEC:
        return None
    if stop.code == _NO_WORKING_FOLDER:
        fix = "Create the folder, or set should_transfer_files = YES if the machines do not share it."
        return with_reason("because the working folder cannot be used", stop), fix
    named = _PROGRAM.search(stop.reason)
    number = _ERRNO.search(stop.reason)
    if named and (interpreter := _INTERPRETER.search(stop.reason)):
        return _for_interpreter(plain(named[1]), interpreter[1])
    if named and number and (known := _for_errno(plain(named[1]), int(number[1]))):
        return known
    fix = "Check the executable's path, and that it can run on the workers."
    return with_reason("because the program could not start", stop), fix


def for_crlf(program: str) -> tuple[str, str]:
    return f"because the script {program} has Windows (CRLF) line ends", "Convert it to Unix line ends."


def _for_interpreter(program: str, interpreter: str) -> tuple[str, str]:
    # HTCondor drops a CR from the name, so a script with CRLF line ends seems to lack /bin/bash.
    clause = f"because the machine cannot start {plain(interpreter)}, as the first line of {program} names it"
    return clause, "Name an interpreter that the machines have, and check that the script has no CRLF line ends."


def _for_errno(program: str, number: int) -> tuple[str, str] | None:
    if number == errno.ENOENT:
        # The kernel says the same of a program whose interpreter or loader is missing.
        clause = f"for not starting: the machine cannot find the executable {program}, or its interpreter"
        return clause, "Check the path and any #! line. If the file is only on the access point, transfer it."
    if number == errno.EACCES:
        clause = f"because the machine has no permission to execute {program}"
        return clause, "Make it executable with chmod +x, and check the folders above it."
    if number == errno.ENOEXEC:
        clause = f"because {program} is no program that the machine can run"
        return clause, "Begin a script with a #! line, and build a binary for the machines' architecture."
    return None


_has_crlf = lru_cache(maxsize=1024)(has_crlf_first_line)


def crlf_script(job: Job) -> str | None:
    path = job.path("Cmd")
    return path if _has_crlf(path, job.run.kind.owner) else None


def look_closer(finding: Finding, jobs: list[Job]) -> None:
    """HTCondor's message hides a script's CRLF line ends, so the script itself is looked at."""
    if script := crlf_script(jobs[0]):
        finding.clause, finding.fix = for_crlf(script)
        finding.commands = [to_unix_line_ends(script)]
