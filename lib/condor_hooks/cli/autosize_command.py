"""`condor-hooks autosize`."""

from __future__ import annotations

import argparse
import csv
import json
import os
import pwd
import re
import sys
from functools import partial
from typing import TYPE_CHECKING

from ..classads import ClassAdError, clean_text, format_value
from ..htcondor.site import Site
from ..system.dependencies import require
from ..system.errors import UserError
from .arguments import add_command, add_input, add_json
from .tables import print_table

if TYPE_CHECKING:
    from ..autosize.replay import Job
    from ..autosize.schedd import Schedd
    from ..report.scan.ads import Ads
    from ..report.selection import Selection
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    autosize = add_command(commands, "autosize", None, "correct the memory requests of queued jobs")
    actions = autosize.add_subparsers(dest="action", metavar="ACTION", required=True)
    watch = add_command(
        actions,
        "watch",
        _watch,
        "rescue and resize your own jobs, until they have left the queue",
        "It takes the jobs that you name, or else those of yours that have +AutoSize = true.",
        "condor-hooks autosize watch 123\ncondor-hooks autosize watch --dry-run --once my-batch",
    )
    status = add_command(actions, "status", _status, "show what was learned, rescued and saved for each kind of job")
    restore = add_command(actions, "restore", _restore, "put the original requests back, and opt those jobs out")
    for command in (watch, status, restore):
        command.add_argument(
            "jobs", nargs="*", metavar="JOBS", help="a job, a cluster, a DAG's cluster or a batch name"
        )
    for command in (watch, restore):
        command.add_argument("--dry-run", action="store_true", help="say what would be done, and change nothing")
    for command in (status, restore):
        command.add_argument("--all-users", action="store_true", help="not only your own jobs (the default for root)")
    watch.add_argument("--once", action="store_true", help="make one pass, and end")
    add_json(status)
    replay = add_command(
        actions,
        "replay",
        _replay,
        "show what autosize would have done for finished jobs",
        "It reads whatever `report` reads.",
        "condor-hooks autosize replay history.gz\ncondor-hooks autosize replay --bps-run u_alice_1 --format csv",
    )
    add_input(replay)
    replay.add_argument(
        "--format", choices=("table", "csv", "json"), default="table", help="csv has a row for each job"
    )


def _named(words: list[str]) -> str:
    def constraint(word: str) -> str:
        if found := re.fullmatch(r"(\d+)\.(\d+)", word):
            return f"ClusterId == {int(found[1])} && ProcId == {int(found[2])}"
        if word.isdecimal():
            return f"ClusterId == {int(word)} || DAGManJobId =?= {int(word)}"
        try:
            return f"JobBatchName =?= {format_value(word, 'new').decode(errors='replace')}"
        except ClassAdError as error:
            raise UserError(f"no batch can have that name: {error}") from error

    return " || ".join(map(constraint, words))


def _own(options: argparse.Namespace) -> str:
    is_everyones = options.action != "watch" and (options.all_users or os.geteuid() == 0)
    return "true" if is_everyones else f"Owner =?= {format_value(pwd.getpwuid(os.geteuid()).pw_name).decode()}"


def _schedd(options: argparse.Namespace, also: str = "false") -> Schedd:
    require("numpy")
    from ..autosize.schedd import Schedd
    from ..autosize.settings import Rules

    return Schedd(f"{_own(options)} && ({_named(options.jobs) or f'({Rules.of(Site()).jobs}) || {also}'})")


def _watch(options: argparse.Namespace) -> None:
    schedd = _schedd(options)
    from ..autosize.schedd import has_jobs
    from ..autosize.service import watch

    # A DAG's own job keeps this going between its nodes.
    is_left = partial(has_jobs, f"{_own(options)} && ({_named(options.jobs) or 'true'})")
    if not is_left():
        raise UserError(
            "no such job of yours is in the queue. Submit first, and see condor_q for its id or batch name."
        )
    prefix = "dry run: " * options.dry_run
    watch(
        schedd,
        None if options.once else is_left,
        lambda text: print(prefix + clean_text(text), flush=True),
        options.dry_run,
    )


def _status(options: argparse.Namespace) -> None:
    schedd = _schedd(options, also="AutoSizeOriginalMemory > 0")
    from ..autosize.status import status

    rows = status(schedd)
    if options.json:
        print(json.dumps(rows, indent=2))
    elif rows:
        names = ("owner", "kind", "finished", "queued", "largest_need_mb", "original_mb", "request_mb", "resized")
        print_table((*names, "rescued", "left_held", "saved_gib_hours"), rows)
    else:
        print("No job has opted in. Put `+AutoSize = true` in the submit file.")


def _restore(options: argparse.Namespace) -> None:
    schedd = _schedd(options, also="true")
    from ..autosize.status import restore

    count = restore(schedd, options.dry_run)
    print(f"{'Would restore' if options.dry_run else 'Restored'} the request of {count} job{'s' * (count != 1)}.")


def _jobs_to_replay(selection: Selection, ads: Ads) -> list[Job]:
    from ..autosize.replay import jobs_in

    return jobs_in(ads, selection.matches(ads))


def _replay(options: argparse.Namespace) -> int:
    require("numpy")
    from ..autosize.replay import replay
    from ..report.command import open_input, warn_of
    from ..report.input.problems import Problems
    from ..report.scan.pipeline import scan_all

    selection, reader = open_input(options, Problems())
    jobs, ours, theirs = replay(
        job for _, found in scan_all(reader, partial(_jobs_to_replay, selection)) for job in found
    )
    warn_of(reader.problems)
    if not ours.jobs:
        print("condor-hooks: no job in the input has succeeded with a request and a memory figure.", file=sys.stderr)
        return 1
    scores = {"submitted": theirs.figures(), "autosize": ours.figures()}
    if options.format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["job_id", "requests_mb"])
        writer.writerows((clean_text(job.job_id).lstrip("=+-@"), " ".join(map(str, job.tries))) for job in jobs)
    elif options.format == "json":
        print(json.dumps({"jobs": ours.jobs, "jobs_without_a_peak": len(jobs) - ours.jobs, **scores}, indent=2))
    else:
        print(
            f"{ours.jobs:,} jobs. {len(jobs) - ours.jobs:,} more failed or have no memory figure, and are not scored."
        )
        print_table(("requests", *scores["autosize"]), [{"requests": name, **score} for name, score in scores.items()])
    return 0
