"""A program that cannot start. To the starter that is only our exit status, so the startd must stop the job.

condor_config.d/last.inc has the startd's half.
"""

from __future__ import annotations

import os
import time
from errno import ENOENT

from ...chirp import Chirp
from ...classads import clean_text
from ..context import Job, read_ad_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..supervisor import Launch

ATTRIBUTE = "ChirpStartFailure"
# The startd hears of it with the starter's next update. That is 8 s into the run, and then every 300 s.
_LONGEST_WAIT = 330


def wait_to_be_stopped(launch: Launch, errno: int, should_hold: bool) -> None:
    """Returns only if the startd does not act."""
    job = Job(launch.environment)
    if job.is_ssh_session:  # only the session has failed, and the job is well
        return
    if not _startd_has_our_policy(job):
        job.log.warn("the program cannot start, and the startd's policy lacks our hold: see `condor-hooks doctor`")
        return
    failure = {"hold": should_hold, "errno": errno, "reason": reason(launch.command[0], errno)}
    run_start = job.ad.integer("JobCurrentStartDate")  # by which it lapses, or it would stop the next run as well
    if not run_start:
        return
    # From HTCondor 25.3 the startd keeps it only until the starter's next update, so it is sent again and again.
    for _ in range(_LONGEST_WAIT):
        with Chirp(job.chirp_config or "", timeout=_LONGEST_WAIT) as starter:
            if starter.set_attributes({ATTRIBUTE: failure}, immediate=False, run_start=run_start):
                break
        time.sleep(1)
    job.log.warn("the program cannot start, and the startd did not stop the job")


def reason(program: str, errno: int) -> str:
    """In the starter's words, which users search for and sites' policies match."""
    cause = f"(errno={errno}: '{os.strerror(errno)}')"
    if errno == ENOENT and (interpreter := _interpreter_of(program)):
        cause = f"invalid interpreter ({clean_text(interpreter, 100)}) specified on first line of script {cause}"
    return f"Failed to execute '{clean_text(program, 200)}': {cause}".replace("$$(", "$ $(")  # the schedd expands that


def _interpreter_of(script: str) -> str | None:
    try:
        with open(script, "rb") as file:
            line = file.readline(256)
    except OSError:
        return None
    words = line[2:].split() if line.startswith(b"#!") else []
    return os.fsdecode(words[0]) if words else None


def _startd_has_our_policy(job: Job) -> bool:
    """A slot type, or a setting for the startd or the vanilla universe alone, can replace it."""
    names = ("PREEMPT", "WANT_HOLD", "PREEMPT_VANILLA", "MaxJobRetirementTime")
    slot = read_ad_file(job.starter_file(b"_CONDOR_MACHINE_AD", ".machine.ad"), names)
    replaced = [name for name in slot if ATTRIBUTE not in (slot.text(name) or "")]
    return len(slot) >= 2 and all(
        name.lower() == "maxjobretirementtime" and slot.integer(name) == 0 for name in replaced
    )
