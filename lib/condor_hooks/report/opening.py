"""From a command's options to the jobs that it reads."""

from __future__ import annotations

import re
import sys
from argparse import Namespace

from ..classads import ClassAdError, check_name, clean_text
from ..classads.evaluating import parse_expression
from ..classads.expressions import references
from ..diagnosis.groups.jobs import Wanted
from ..htcondor.site import has_htcondor
from ..jobs.ad import PRINTED, Attributes
from ..jobs.problems import Problems
from ..jobs.sources.finding import STANDARD_INPUT, Source, has_piped_input
from ..jobs.sources.tools import Projection
from ..pool.schedd import Schedd
from ..selection import parse_time, select
from ..system.errors import UserError


def open_input(
    options: Namespace, attributes: Attributes, problems: Problems
) -> tuple[Wanted, list[Source], Schedd | None]:
    """The schedd is given if the jobs come from one."""
    wanted = _wanted(options)
    selection, names_a_schedd = wanted.selection, options.name or options.pool
    if selection.files and names_a_schedd:
        raise UserError("-name and -pool ask a schedd, so they do not go with files. Leave one or the other out.")
    if selection.files:
        return wanted, selection.files, None
    if not names_a_schedd and has_piped_input():
        return wanted, [STANDARD_INPUT], None
    if not has_htcondor():
        raise UserError(
            "HTCondor is not on the PATH, so there is no history here. Name a history file, or pipe one in."
        )
    names = (*attributes.real_names, *wanted.by, *references(wanted.constraint or ""))
    projection = Projection(None if PRINTED in attributes.values else names)
    schedd = Schedd(options.name, options.pool, problems)
    constraint = selection.constraint(of_clusters=True) if selection.conditions else None
    return wanted, schedd.sources(projection, constraint), schedd


def warn_of(problems: Problems) -> None:
    for line in problems.lines():
        print(f"condor-hooks: warning: {clean_text(line, 1000)}", file=sys.stderr)


def _wanted(options: Namespace) -> Wanted:
    selection = select(
        options.sources,
        owners=options.owner or (),
        clusters=options.cluster or (),
        batches=options.batch or (),
        bps_runs=options.bps_run or (),
    )
    by = _attribute_names(options.by or [])
    if selection.jobs:
        by = ["GlobalJobId", "ClusterId", "ProcId"] if options.format == "table" else by or ["ClusterId", "ProcId"]
    since, until = (parse_time(text) if text else None for text in (options.since, options.until))
    return Wanted(selection, by, since, until, _checked_constraint(options.constraint))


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
