"""`why --fix`: the remedies that need no person, applied to the caller's own jobs."""

from __future__ import annotations

import sys
import time

from ..classads import format_value
from ..diagnosis.finding import HELD, Finding
from ..diagnosis.remedy import constraints_for
from ..htcondor import codes
from ..pool.schedd import Refused, Schedd
from ..selection import caller
from ..system.errors import UserError
from ..text import count_of, visible
from .output import queue_commands


def fix(findings: list[Finding], schedd: Schedd, asks: bool) -> bool:
    """Returns whether any job was changed."""
    # The question may stand on the screen for long, and a job that has changed its state since is left alone.
    own = f"Owner =?= {format_value(caller()).decode()} && EnteredCurrentStatus <= {int(time.time())}"
    automatic = [finding for finding in findings if finding.is_automatic and (finding.edits or finding.releases)]
    ours = [each for each in automatic if schedd.has_jobs(f"({next(constraints_for(each.jobs))}) && {own}")]
    if len(ours) < len(automatic):
        print("\nOther users' jobs are left alone.")
    if not ours:
        print("\nThere is nothing here that can be fixed without you.")
        return False
    print(f"\nThis can be done now, for {count_of(sum(finding.count for finding in ours))}:")
    for finding in ours:
        print("\n".join(f"    {command}" for command in queue_commands(finding, schedd.flags)))
    if asks and not _agrees():
        print("Nothing was changed.")
        return False
    changed = sum(_apply(finding, own, schedd) for finding in ours)
    schedd.reschedule()
    print(f"Fixed {count_of(changed)} in the queue. Your files are as they were, so change those for the next run.")
    return bool(changed)


def _agrees() -> bool:
    print("Do that? [y/N] ", end="", flush=True)
    reply = sys.stdin.readline() if sys.stdin else ""
    if not reply:
        raise UserError("no answer came, so nothing was changed. In a script, add --yes.")
    return reply.strip().lower() in ("y", "yes")


def _apply(finding: Finding, own: str, schedd: Schedd) -> int:
    state = f"JobStatus == {codes.IDLE}"
    if finding.state == HELD:
        state = f"JobStatus == {codes.HELD} && !member(HoldReasonCode, {{{codes.BY_HAND}, {codes.SUBMITTED_ON_HOLD}}})"
    count = sum(schedd.count(f"({jobs}) && {own} && {state}") for jobs in constraints_for(finding.jobs))
    try:
        for edit in finding.edits:
            for jobs in constraints_for(edit.jobs or finding.jobs):
                schedd.edit(f"({jobs}) && {own} && {state}", {edit.attribute: edit.value})
        for jobs in constraints_for(finding.jobs) if finding.releases else ():
            # A job that is held again at once is not refused, and its new hold is later than our look.
            schedd.release(f"({jobs}) && {own} && {state}", "condor-hooks why --fix")
    except Refused as error:
        print(visible(f"The schedd refused, for {count_of(finding.count)}: {error}"), file=sys.stderr)
        return 0
    return count
