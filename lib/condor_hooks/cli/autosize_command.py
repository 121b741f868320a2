"""`condor-hooks autosize`."""

from __future__ import annotations

import argparse
import csv
import dataclasses
import json
import os
import pwd
import signal
import sys
from functools import partial
from typing import TYPE_CHECKING

from ..classads import clean_text, format_value
from ..htcondor.site import Site
from ..system.errors import UserError
from .arguments import add_command, add_input, add_json, load_libraries
from .tables import print_table

if TYPE_CHECKING:
    from ..autosize.scope import Scope
    from ..selection import Selection
    from .arguments import Commands


def add_to(commands: Commands) -> None:
    autosize = add_command(commands, "autosize", None, "correct the memory and disk requests of queued jobs")
    actions = autosize.add_subparsers(dest="action", metavar="ACTION", required=True)
    watch = add_command(
        actions,
        "watch",
        _watch,
        "rescue and raise your own jobs, until they have left the queue",
        "It takes the jobs that you name, or else those of yours that have +AutoSize = true.\n"
        "It lowers a request only with --lower, or if the job has +AutoSizeLower = true.\n"
        "After `--` comes a command instead. It then sizes the jobs which that submits, until both have ended.",
        "condor-hooks autosize watch -- snakemake --executor htcondor --jobs 100\n"
        "condor-hooks autosize watch 123\ncondor-hooks autosize watch --dry-run --once my-batch",
    )
    status = add_command(actions, "status", _status, "show what was learned, rescued and saved for each kind of job")
    restore = add_command(actions, "restore", _restore, "put the original requests back, and opt those jobs out")
    for command in (watch, status, restore):
        command.add_argument("jobs", nargs="*", metavar="JOBS", help="a job, a cluster, a DAG, a batch name or a step")
    for command in (watch, restore):
        command.add_argument("--dry-run", action="store_true", help="say what would be done, and change nothing")
    for command in (status, restore):
        command.add_argument("--all-users", action="store_true", help="not only your own jobs (the default for root)")
    watch.set_defaults(program=None)
    watch.add_argument(
        "--lower", action="store_true", help="also lower requests: you agree that a job may be held and run once more"
    )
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


def _own(options: argparse.Namespace) -> str:
    is_everyones = options.action != "watch" and (options.all_users or os.geteuid() == 0)
    return "true" if is_everyones else f"Owner =?= {format_value(pwd.getpwuid(os.geteuid()).pw_name).decode()}"


def _scope(options: argparse.Namespace, also: str = "false") -> tuple[Scope, Selection]:
    load_libraries()
    from ..autosize.scope import Scope
    from ..autosize.settings import Rules
    from ..diagnosis.gathering import as_dag
    from ..pool.schedd import Schedd
    from ..selection import select

    jobs = "true" if options.jobs else f"({Rules.of(Site()).jobs}) || {also}"
    selection = as_dag(select(options.jobs), Schedd()).in_the_schedd()
    # A user's earlier runs of the same steps have other ids.
    history = _own(options) if options.action == "watch" else f"{_own(options)} && ({jobs}) && {selection.constraint()}"
    return Scope(f"{_own(options)} && ({jobs})", history, selection), selection


def _watch(options: argparse.Namespace) -> int:
    scope, selection = _scope(options)
    from ..autosize.beside import watch_beside
    from ..autosize.service import watch, watch_once
    from ..autosize.settings import Rules

    rules = dataclasses.replace(Rules.of(Site()), lowers_all=options.lower)

    def say(text: str) -> None:
        prefix = "autosize: " if options.program else ""
        prefix += "dry run: " if options.dry_run else ""
        # The standard output is the command's, if there is one.
        print(prefix + clean_text(text, 1000), file=sys.stderr if options.program else sys.stdout, flush=True)

    if options.program is not None:
        if options.jobs or options.once or not options.program:
            raise UserError("after `--` comes a command, such as snakemake. It does not go with jobs or --once.")
        return watch_beside(options.program, _own(options), rules, say, options.dry_run)
    # A DAG's own job keeps this going between its nodes.
    is_left = partial(scope.schedd.has_jobs, f"{_own(options)} && {selection.constraint()}")
    if not is_left():
        raise UserError(
            "no such job of yours is in the queue. Submit first, and see condor_q for its id or batch name. "
            "Or run the workflow under autosize: condor-hooks autosize watch -- COMMAND"
        )
    if options.once:
        watch_once(scope, rules, say, options.dry_run)
        return 0
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    watch(scope, rules, say, options.dry_run, is_left, lambda: bool(signals))
    return 128 + signals[0] if signals else 0


def _status(options: argparse.Namespace) -> None:
    scope, _ = _scope(options, also="AutoSizeMemory > 0 || AutoSizeDisk > 0 || AutoSizeWatcher =!= undefined")
    from ..autosize.status import status

    rows = status(scope)
    if options.json:
        print(json.dumps(rows, indent=2))
    elif rows:
        names = ("owner", "kind", "finished", "queued", "largest_need_mb", "original_mb", "request_mb", "resized")
        print_table((*names, "rescued", "left_held", "saved_gib_hours"), rows)
        for row in rows:
            if hours := row.get("lowering_would_save_gib_hours"):
                saving = f"`+AutoSizeLower = true` would have saved up to {hours:g} GiB-hours"
                print(clean_text(f"{row['owner']}, {row['kind']}: {saving}.", 1000))
            for left in row["left_alone"]:
                jobs = f"{left['jobs']} {left['state']} ({', '.join(left['job_ids'][:3])})"
                print(clean_text(f"{row['owner']}, {row['kind']}: {jobs} left alone: {left['reason']}", 1000))
    else:
        print("No job has opted in. Put `+AutoSize = true` in the submit file.")


def _restore(options: argparse.Namespace) -> None:
    scope, _ = _scope(options, also="true")
    from ..autosize.restoring import restore

    count = restore(scope, options.dry_run)
    jobs = "1 job" if count == 1 else f"{count} jobs"
    print(f"{'Would restore' if options.dry_run else 'Restored'} the request of {jobs}.")


def _replay(options: argparse.Namespace) -> int:
    load_libraries()
    from ..autosize.replay import ATTRIBUTES, jobs_to_replay, replay
    from ..jobs.problems import Problems
    from ..jobs.read import read
    from ..report.opening import open_input, warn_of

    problems = Problems()
    wanted, sources, _ = open_input(options, ATTRIBUTES, problems)
    jobs = jobs_to_replay(filter(wanted.matches, read(sources, ATTRIBUTES, problems, wanted.constraint)))
    warn_of(problems)
    ours, theirs = replay(jobs)
    if not ours.jobs:
        print("condor-hooks: no job in the input has succeeded with a request and a memory figure.", file=sys.stderr)
        return 1
    scores = {"submitted": theirs.figures(), "autosize": ours.figures()}
    if options.format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["job_id", "requests_mb"])
        writer.writerows(("{}.{}".format(*map(abs, job.run.id)), " ".join(map(str, job.tries))) for job in jobs)
    elif options.format == "json":
        print(json.dumps({"jobs": ours.jobs, "jobs_without_a_peak": len(jobs) - ours.jobs, **scores}, indent=2))
    else:
        print(
            f"{ours.jobs:,} jobs. {len(jobs) - ours.jobs:,} more failed or have no memory figure, and are not scored."
        )
        print_table(("requests", *scores["autosize"]), [{"requests": name, **score} for name, score in scores.items()])
    return 0
