"""`condor-hooks report`: from its options to its output."""

from __future__ import annotations

import io
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from ..diagnosis.remedy import LivePool
from ..htcondor.bindings import classad
from ..jobs.sources.blocks import Reader
from ..system.errors import UserError
from ..text import visible
from .build import ATTRIBUTES, Report, build
from .formats import exports, one_job, page, terminal
from .opening import open_input, warn_of

_WRITERS: dict[str, Callable[[Report, TextIO], None]] = {
    "table": terminal.write_tables,
    "csv": exports.write_csv,
    "json": exports.write_json,
    "bps": exports.write_bps,
    "snakemake": exports.write_snakemake,
    "html": page.write_page,
}
_BAR_AFTER_SECONDS = 0.5


def report(options: Namespace) -> int:
    classad()
    result = Report()
    wanted, sources, schedd = open_input(options, ATTRIBUTES, result.problems)
    selection = wanted.selection
    reader = Reader(sources, result.problems)
    with _progress_bar(reader, result) as on_progress:
        build(result, reader, wanted, options.max_groups, LivePool(schedd) if schedd else None, on_progress)
    if not result.groups and (names := selection.names):
        raise UserError(f"there is no file, user or batch named {' or '.join(names)}. A job id looks like 123.4.")
    if result.problems.count and not result.ads:
        raise UserError(f"the input is no job history, or is damaged throughout. {visible(result.problems.first[0])}")
    warn_of(result.problems)
    if not result.groups:
        hint = " A job that is still in the queue is in no history file." if selection.jobs else ""
        print(
            f"condor-hooks: none of the {result.ads:,} jobs in the input matches.{hint}"
            if result.ads
            else "condor-hooks: the input holds no jobs.",
            file=sys.stderr,
        )
        if options.format not in ("json", "csv"):
            return 1
    with result.timing("write"):
        is_of_single_jobs = selection.jobs or (result.jobs == 1 and result.groups[0].ad)
        explains = is_of_single_jobs and options.format == "table"
        _write(result, one_job.write_explanations if explains else _WRITERS[options.format], options)
    if options.timings:
        for stage, seconds in result.seconds.items():
            print(f"{stage:<24}{seconds:8.2f} s", file=sys.stderr)
    return 0 if result.groups else 1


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
