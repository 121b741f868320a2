"""`condor-hooks report`: from its options to its output."""

from __future__ import annotations

import io
import os
import re
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from ..classads import ClassAdError, check_name
from ..classads.evaluating import parse_expression
from ..htcondor.bindings import classad
from ..htcondor.site import has_htcondor
from ..system.errors import UserError
from .build import Report, build
from .formats import exports, one_job, page, terminal
from .formats.columns import visible
from .input.finding import find_sources
from .input.problems import Problems
from .input.reader import Reader
from .selection import Selection, parse_time

_WRITERS: dict[str, Callable[[Report, TextIO], None]] = {
    "table": terminal.write_tables,
    "csv": exports.write_csv,
    "json": exports.write_json,
    "bps": exports.write_bps,
    "html": page.write_page,
}
_BAR_AFTER_SECONDS = 0.5


def report(options: Namespace) -> int:
    classad()
    result = Report()
    selection, reader = open_input(options, result.problems)
    with _progress_bar(reader, result) as on_progress:
        build(result, reader, selection, options.max_groups, on_progress)
    if selection.words and not result.groups:
        raise UserError(
            f"there is no file, user or batch named {' or '.join(selection.words)}. A job id looks like 123.4."
        )
    if result.problems.count and not result.ads:
        raise UserError(f"the input is no job history, or is damaged throughout. {visible(result.problems.first[0])}")
    warn_of(result.problems)
    if not result.groups:
        hint = " A job that is still in the queue is in no history file." * bool(selection.jobs)
        print(
            f"condor-hooks: none of the {result.ads:,} jobs in the input matches.{hint}"
            if result.ads
            else "condor-hooks: the input holds no jobs.",
            file=sys.stderr,
        )
        if options.format not in ("json", "csv"):
            return 1
    with result.timing("write"):
        explains = selection.jobs and options.format == "table"
        _write(result, one_job.write_explanations if explains else _WRITERS[options.format], options)
    if options.timings:
        for stage, seconds in result.seconds.items():
            print(f"{stage:<24}{seconds:8.2f} s", file=sys.stderr)
    return 0 if result.groups else 1


def warn_of(problems: Problems) -> None:
    for line in problems.lines():
        print(f"condor-hooks: warning: {visible(line)}", file=sys.stderr)


def open_input(options: Namespace, problems: Problems) -> tuple[Selection, Reader]:
    """A word that names no file is a job, a cluster, or, if no file is named at all, a user or a batch."""
    ids = [word for word in options.sources if re.fullmatch(r"\d+(\.\d+)?", word) and not os.path.exists(word)]
    files = [word for word in options.sources if word not in ids]
    are_names = has_htcondor() and not any(word == "-" or "/" in word or os.path.exists(word) for word in files)
    selection = _selection(options, ids, files if are_names else [])
    schedd = [
        word for flag in ("name", "pool") if getattr(options, flag) for word in (f"-{flag}", getattr(options, flag))
    ]
    try:
        constraint = selection.for_schedd()
    except ClassAdError as error:
        raise UserError(f"no job can have that name: {error}") from error
    return selection, Reader(find_sources([] if are_names else files, schedd, constraint), problems)


def _selection(options: Namespace, ids: list[str], words: list[str]) -> Selection:
    jobs = [(int(word.partition(".")[0]), int(word.partition(".")[2])) for word in ids if "." in word]
    by = [name for text in options.by or () for name in re.split(r"[\s,]+", text) if name]
    try:
        for name in by:
            check_name(name)
        if options.constraint:
            parse_expression(options.constraint, False)
    except ClassAdError as error:
        raise UserError(
            f"{error}. A constraint looks like: --constraint 'RequestCpus > 1 && Owner == \"alice\"'"
            if "expression" in str(error)
            else f"--by: {error}"
        ) from error
    if jobs:
        by = ["GlobalJobId", "ClusterId", "ProcId"] if options.format == "table" else by or ["ClusterId", "ProcId"]
    return Selection(
        by=by,
        owners=options.owner or (),
        clusters=[*(options.cluster or ()), *(int(word) for word in ids if "." not in word)],
        jobs=jobs,
        words=words,
        batches=options.batch or (),
        bps_runs=options.bps_run or (),
        since=parse_time(options.since) if options.since else None,
        until=parse_time(options.until) if options.until else None,
        constraint=options.constraint,
    )


def _write(result: Report, writer: Callable[[Report, TextIO], None], options: Namespace) -> None:
    if not options.output:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        writer(result, sys.stdout)
        return
    text = io.StringIO()  # first, so that a refusal leaves the file as it was
    writer(result, text)
    try:
        options.output.write_text(text.getvalue(), encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {options.output}: {error.strerror}. Name another file.") from error


@contextmanager
def _progress_bar(reader: Reader, result: Report) -> Iterator[Callable[[], None]]:
    """On a terminal, and only once the run has proved long."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task("", total=reader.total)
    show_from = time.monotonic() + _BAR_AFTER_SECONDS
    with ExitStack() as stack:

        def update() -> None:
            bar.update(task, completed=reader.done, description=f"{result.ads:,} jobs")
            if not bar.live.is_started and time.monotonic() > show_from:
                stack.enter_context(bar)

        yield update
