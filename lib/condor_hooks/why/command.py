"""`condor-hooks why`: from its options to its output."""

from __future__ import annotations

import gc
import io
import sys
import time
from argparse import Namespace

from ..diagnosis.gathering import as_dag
from ..htcondor.bindings import classad
from ..jobs.problems import Problems
from ..pool.schedd import Schedd
from ..report.opening import warn_of
from ..selection import Selection, caller, parse_time, select
from ..system.errors import UserError
from .answer import Answer, answer
from .fixing import fix
from .output import print_json, print_text

NOT_ALL_SUCCEEDED = 3
_SHORTEST_PAUSE, _LONGEST_PAUSE, _SHARE_OF_TIME = 2, 120, 0.1
_SECOND_LOOK = 5  # seconds, after which a workflow that only seemed stuck has moved on
_PATIENCE = 900  # seconds, for a schedd that does not answer


def why(options: Namespace) -> int:
    if options.yes and not options.fix:
        raise UserError("--yes answers the question that --fix asks. Give both, or neither.")
    if options.fix and options.json:
        raise UserError("--fix talks to a person, so it does not go with --json. Leave one or the other out.")
    gc.disable()  # it would look through the slots and jobs again and again, and they hold few cycles
    selection, since, schedd = start(options)
    found = answer(selection, since, schedd)
    if options.fix and not found.is_empty:
        _print(found, options, schedd)
        has_changed = fix(found.findings, schedd, asks=not options.yes)
        if not options.wait:
            return 0
        print()
        found = found._replace(is_moving=found.is_moving or has_changed)
    if options.wait and not found.is_empty:
        found = _wait(found, selection, since, schedd)
    _print(found, options, schedd)
    if found.is_empty:
        print(f"condor-hooks: {nothing_found(selection)}", file=sys.stderr)
        return 1
    return NOT_ALL_SUCCEEDED if options.wait and not found.has_succeeded else 0


def start(options: Namespace) -> tuple[Selection, float | None, Schedd]:
    classad()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    schedd = Schedd(options.name, options.pool)
    selection = as_dag(select(options.words, owners=[] if options.words else [caller()]), schedd)
    return selection, parse_time(options.since) if options.since else None, schedd


def nothing_found(selection: Selection) -> str:
    if selection.files:
        return f"there are no jobs in {selection.name}. Name a history file, a job's log or a DAG file."
    if not selection.words:
        return f"{selection.name} has no jobs in the queue, and none that ended lately. Try --since 7d, or name a user."
    return (
        f"no job, cluster, DAG, batch, user or file is named {selection.name}, or its jobs ended too long ago. "
        "A job id looks like 123.4, and --since 7d looks further back."
    )


def _print(found: Answer, options: Namespace, schedd: Schedd) -> None:
    warn_of(schedd.problems)
    if options.json:
        print_json(found, schedd.flags)
    elif not found.is_empty:
        print_text(found, schedd.flags, options.all)


def _wait(found: Answer, selection: Selection, since: float | None, schedd: Schedd) -> Answer:
    """It takes two looks in a row at which nothing moves, as a job may be between the queue and the history."""
    pause, answered_at = float(_SHORTEST_PAUSE), time.monotonic()
    while True:
        is_waiting_for_a_person = not found.is_moving and any(finding.is_stuck for finding in found.findings)
        time.sleep(_SECOND_LOOK if is_waiting_for_a_person else pause if found.is_moving else 1)
        gc.collect()
        schedd.problems, began = Problems(), time.monotonic()
        try:
            before, found = found, answer(selection.again(), since, schedd)
        except UserError:  # as while the schedd restarts
            if time.monotonic() - answered_at > _PATIENCE:
                raise
            continue
        answered_at = time.monotonic()
        if found.is_empty:
            raise UserError("the jobs have left the queue, and no history says how they ended. Name their log instead.")
        if not found.is_moving and not before.is_moving:
            return found
        pause = min(max((answered_at - began) / _SHARE_OF_TIME, _SHORTEST_PAUSE), _LONGEST_PAUSE)
