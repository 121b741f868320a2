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
from ..system.errors import UserError
from .build import Report, build
from .formats import exports, page, terminal
from .formats.columns import visible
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
    ids = [word for word in options.sources if re.fullmatch(r"\d+(\.\d+)?", word) and not os.path.exists(word)]
    selection = _selection(options, ids)
    result = Report()
    reader = Reader([word for word in options.sources if word not in ids], result.problems)
    with _progress_bar(reader, result) as on_progress:
        build(result, reader, selection, on_progress)
    if result.problems.count and not result.ads:
        raise UserError(f"the input is no job history, or is damaged throughout. {visible(result.problems.first[0])}")
    for line in result.problems.lines():
        print(f"condor-hooks: warning: {visible(line)}", file=sys.stderr)
    if not result.groups:
        hint = " A job that is still in the queue has no history yet." if ids else ""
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
        _write(result, terminal.write_explanations if explains else _WRITERS[options.format], options)
    if options.timings:
        for stage, seconds in result.seconds.items():
            print(f"{stage:<24}{seconds:8.2f} s", file=sys.stderr)
    return 0 if result.groups else 1


def _selection(options: Namespace, ids: list[str]) -> Selection:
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
        by = list(terminal.EXPLAINED_BY) if options.format == "table" else by or ["ClusterId", "ProcId"]
    return Selection(
        by=by,
        owners=options.owner or (),
        clusters=[*(options.cluster or ()), *(int(word) for word in ids if "." not in word)],
        jobs=jobs,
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
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task("", total=reader.total)
    show_from = time.monotonic() + _BAR_AFTER_SECONDS
    with ExitStack() as stack:

        def update() -> None:
            bar.update(task, completed=reader.done, description=f"{result.ads:,} jobs")
            if not bar.live.is_started and sys.stderr.isatty() and time.monotonic() > show_from:
                stack.enter_context(bar)

        yield update
