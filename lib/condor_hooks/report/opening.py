"""From a command's options to the jobs that it reads."""

from __future__ import annotations

import os
import re
import sys
from argparse import Namespace

from ..classads import ClassAdError, check_name, clean_text
from ..classads.evaluating import parse_expression
from ..classads.expressions import references
from ..htcondor.site import has_htcondor
from ..jobs.ad import PRINTED, Attributes
from ..jobs.problems import Problems
from ..jobs.sources.finding import Source, find_sources
from ..jobs.sources.tools import Projection
from ..system.errors import UserError
from .selection import Selection, parse_time


def open_input(options: Namespace, attributes: Attributes) -> tuple[Selection, list[Source]]:
    """A word that names no file is a job, a cluster, or, if no file is named at all, a user or a batch."""
    ids = {word for word in options.sources if re.fullmatch(r"\d{1,10}(\.\d{1,10})?", word)}
    ids = {word for word in ids if not os.path.exists(word)}
    files = [word for word in options.sources if word not in ids]
    are_names = has_htcondor() and not any(word == "-" or "/" in word or os.path.exists(word) for word in files)
    selection = _selection(options, ids, files if are_names else [])
    schedd = []
    for flag in ("name", "pool"):
        if value := getattr(options, flag):
            schedd += [f"-{flag}", value]
    try:
        constraint = selection.for_schedd()
    except ClassAdError as error:
        raise UserError(f"no job can have that name: {error}") from error
    names = (*attributes.real_names, *selection.by, *references(selection.constraint or ""))
    projection = Projection(None if PRINTED in attributes.values else names)
    return selection, find_sources([] if are_names else files, projection, schedd, constraint)


def warn_of(problems: Problems) -> None:
    for line in problems.lines():
        print(f"condor-hooks: warning: {clean_text(line, 1000)}", file=sys.stderr)


def _selection(options: Namespace, ids: set[str], words: list[str]) -> Selection:
    jobs = {(int(word.partition(".")[0]), int(word.partition(".")[2])) for word in ids if "." in word}
    by = _attribute_names(options.by or [])
    if jobs:
        by = ["GlobalJobId", "ClusterId", "ProcId"] if options.format == "table" else by or ["ClusterId", "ProcId"]
    return Selection(
        by=by,
        owners=set(options.owner or ()),
        clusters={*(options.cluster or ()), *(int(word) for word in ids if "." not in word)},
        jobs=jobs,
        words=set(words),
        batches=set(options.batch or ()),
        bps_runs=set(options.bps_run or ()),
        since=parse_time(options.since) if options.since else None,
        until=parse_time(options.until) if options.until else None,
        constraint=_checked_constraint(options.constraint),
    )


def _attribute_names(texts: list[str]) -> list[str]:
    names = [name for text in texts for name in re.split(r"[\s,]+", text) if name]
    try:
        for name in names:
            check_name(name)
    except ClassAdError as error:
        raise UserError(f"--by: {error}") from error
    return names


def _checked_constraint(constraint: str | None) -> str | None:
    try:
        if constraint:
            parse_expression(constraint, False)
    except ClassAdError as error:
        example = "'RequestCpus > 1 && member(ClusterId, {12, 13})'"
        raise UserError(f"{error}. A constraint looks like: --constraint {example}") from error
    return constraint
