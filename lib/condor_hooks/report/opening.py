"""From a command's options to the jobs that it reads."""

from __future__ import annotations

import re
import sys
from argparse import Namespace
from pathlib import Path

from ..classads import ClassAdError, check_name, clean_text
from ..classads.evaluating import parse_expression
from ..classads.expressions import references
from ..diagnosis import site_causes
from ..diagnosis.gathering import as_dag
from ..diagnosis.groups.jobs import Wanted
from ..htcondor.site import has_htcondor
from ..jobs.ad import PRINTED, Attributes
from ..jobs.problems import Problems
from ..jobs.read import read
from ..jobs.sources.excerpt import without_clusters
from ..jobs.sources.finding import STANDARD_INPUT, Source, has_piped_input
from ..jobs.sources.tools import Projection
from ..pool.schedd import Schedd
from ..selection import ATTRIBUTES as SELECTION_ATTRIBUTES
from ..selection import Selection, parse_time, select
from ..system.errors import UserError


def open_input(
    options: Namespace, attributes: Attributes, problems: Problems
) -> tuple[Wanted, list[Source], Schedd | None]:
    """The schedd is given if the jobs come from one."""
    schedd, names_a_schedd = Schedd(options.name, options.pool, problems), options.name or options.pool
    wanted = _wanted(options, schedd)
    selection = wanted.selection
    if selection.named_files and names_a_schedd:
        raise UserError("-name and -pool ask a schedd, so they do not go with files. Leave one or the other out.")
    used = site_causes.attributes_for(wanted.causes).real_names
    names = (*attributes.real_names, *wanted.by, *references(wanted.constraint or ""), *used)
    projection = Projection(None if PRINTED in attributes.values else names)
    logs = _logs_of_a_workflow(selection)
    if (logs or selection.first_cluster) and (known := _clusters_known(selection.in_the_schedd(), schedd)):
        # Only the history has the true peaks, and the jobs of the runs before a rescue. It may have lost the oldest.
        in_the_schedd = selection.in_the_schedd()
        sources = schedd.sources(projection, in_the_schedd.constraint())
        return (
            wanted._replace(selection=in_the_schedd),
            [*sources, *(without_clusters(log, known) for log in logs)],
            schedd,
        )
    if selection.files or selection.dags:
        return wanted, selection.files, None
    if not names_a_schedd and has_piped_input():
        return wanted, [STANDARD_INPUT], None
    if not has_htcondor():
        raise UserError(
            "HTCondor is not on the PATH, so there is no history here. Name a history file, or pipe one in."
        )
    constraint = selection.constraint(of_clusters=True) if selection.conditions else None
    return wanted, schedd.sources(projection, constraint), schedd


def _logs_of_a_workflow(selection: Selection) -> list[Path]:
    """If only DAGs are meant, or only a Snakemake folder. There a cluster is one step, which the history has whole."""
    if selection.first_cluster:
        return [log for dag in selection.dags for log in dag.logs]
    logs = [file for file in selection.files if isinstance(file, Path) and ".snakemake" in file.absolute().parts]
    return logs if len(logs) == len(selection.files) else []


def _clusters_known(selection: Selection, schedd: Schedd) -> set[int]:
    """None where there is no schedd to ask, as the logs can do without."""
    attributes = Attributes(numbers=("ClusterId",), texts=("DAGManNodesLog", "UserLog"))
    if len(selection.conditions) > 1:
        attributes += SELECTION_ATTRIBUTES
    try:
        sources = schedd.sources(schedd.projection(attributes), selection.constraint()) if has_htcondor() else []
        return {int(ad["ClusterId"]) for ad in read(sources, attributes, Problems()) if selection.matches(ad)}
    except UserError:
        return set()


def warn_of(problems: Problems) -> None:
    for line in problems.lines():
        print(f"condor-hooks: warning: {clean_text(line, 1000)}", file=sys.stderr)


def _wanted(options: Namespace, schedd: Schedd) -> Wanted:
    selection = select(
        options.sources,
        owners=options.owner or (),
        clusters=options.cluster or (),
        batches=options.batch or (),
        bps_runs=options.bps_run or (),
    )
    selection = as_dag(selection, schedd)
    by = _attribute_names(options.by or [])
    if selection.jobs:
        by = ["GlobalJobId", "ClusterId", "ProcId"] if options.format == "table" else by or ["ClusterId", "ProcId"]
    since, until = (parse_time(text) if text else None for text in (options.since, options.until))
    return Wanted(selection, by, since, until, _checked_constraint(options.constraint), site_causes.usable(schedd))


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
