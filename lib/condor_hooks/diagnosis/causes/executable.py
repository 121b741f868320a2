"""The job's program could not be started."""

from __future__ import annotations

import errno
import os
import re

from ...classads import format_value
from ...jobs.holds import Cause, Stop
from ..files import has_crlf_first_line, may, meant_for, to_make_executable, to_unix_line_ends
from ..finding import Edit, Finding
from ..job import Job
from .reasons import Told, plain, with_reason

_NO_WORKING_FOLDER = 14
_PROGRAM = re.compile(r"Failed to execute '(.+?)'(?::| with arguments)")
_INTERPRETER = re.compile(r"invalid interpreter \((.*?)\) specified", re.DOTALL)
_ERRNO = re.compile(r"\(errno=(\d{1,4})")


def explain(stop: Stop) -> Told | None:
    if stop.cause is not Cause.EXEC:
        return None
    if stop.code == _NO_WORKING_FOLDER:
        fix = "Create the folder, or set should_transfer_files = YES if the machines do not share it."
        return Told(with_reason("because the working folder cannot be used", stop), fix)
    named = _PROGRAM.search(stop.reason)
    number = _ERRNO.search(stop.reason)
    if named and (interpreter := _INTERPRETER.search(stop.reason)):
        return _for_interpreter(plain(named[1]), interpreter[1])
    if named and number and (known := for_errno(plain(named[1]), int(number[1]))):
        return known
    fix = "Check the executable's path, and that it can run on the workers."
    return Told(with_reason("because the program could not start", stop), fix)


def for_crlf(program: str) -> Told:
    return Told(f"because the script {program} has Windows (CRLF) line ends", "Convert it to Unix line ends.")


def _for_interpreter(program: str, interpreter: str) -> Told:
    # HTCondor drops a CR from the name, so a script with CRLF line ends seems to lack /bin/bash.
    clause = f"because the machine cannot start {plain(interpreter)}, as the first line of {program} names it"
    return Told(clause, "Name an interpreter that the machines have, and check that the script has no CRLF line ends.")


def for_errno(program: str, number: int) -> Told | None:
    if number == errno.ENOENT:
        # The kernel says the same of a program whose interpreter or loader is missing.
        clause = f"for not starting: the machine cannot find the executable {program}, or its interpreter"
        return Told(clause, "Check the path and any #! line. If the file is only on the access point, transfer it.")
    if number == errno.EACCES:
        clause = f"because the machine has no permission to execute {program}"
        return Told(clause, "Make it executable with chmod +x, and check the folders above it.")
    if number == errno.ENOEXEC:
        clause = f"because {program} is no program that the machine can run"
        return Told(clause, "Begin a script with a #! line, and build a binary for the machines' architecture.")
    return None


def crlf_script(job: Job) -> str | None:
    path = job.path("Cmd")
    return path if has_crlf_first_line(path, job.uid) else None


def look_closer(finding: Finding, jobs: list[Job]) -> None:
    """HTCondor's message hides a script's CRLF line ends, so the script itself is looked at."""
    if script := crlf_script(jobs[0]):
        finding.clause, finding.fix, *_ = for_crlf(script)
        finding.commands = to_unix_line_ends(script, jobs[0].uid)
        return
    (program, *others), uid = {job.path("Cmd") for job in jobs}, jobs[0].uid
    number, named = _ERRNO.search(jobs[0].stop.reason), _PROGRAM.search(jobs[0].stop.reason)
    if not program or others or not number or not named or named[1] != program:  # the machine ran a copy of its own
        return
    if int(number[1]) == errno.EACCES:
        finding.commands = to_make_executable(program, uid)
    elif int(number[1]) == errno.ENOENT and not may(program, os.F_OK, uid) and (meant := meant_for(program, uid)):
        path = os.path.join(os.path.dirname(program), meant)
        finding.fix, finding.lines = f"Did you mean {meant}? If not: {finding.fix}", [f"executable = {path}"]
        if jobs[0].can_be_released:
            finding.edits = [Edit("Cmd", format_value(path).decode(errors="replace"))]
