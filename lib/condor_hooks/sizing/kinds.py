"""Which jobs are of one kind, so that one's need says something about another's. docs/report.md lists the rules."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .columns import Columns, Flags

# Where a kind's request is written.
SUBMIT_FILE, BPS_TASK, BPS_CLUSTER, PEGASUS, NEXTFLOW, SNAKEMAKE = (
    *("submit", "pipetask", "cluster", "pegasus", "nextflow", "snakemake"),
)
ORIGINAL_REQUEST = "AutoSizeOriginalMemory"


class Kind(NamedTuple):
    attribute: str
    name: str | None
    form: str = SUBMIT_FILE


_NEXTFLOW_NAME = re.compile(r"nf-(.+?)(_?\(.*)?", re.DOTALL)
_SNAKEMAKE_NAME = re.compile(r"(.+?)-(\d+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_SNAKEMAKE_SCRIPT = re.compile(r"snakejob\.(\w+)\.[\w-]+\.sh")
_SNAKEMAKE_WORDS = re.compile(r"snakemake|--snakefile|--target-jobs", re.IGNORECASE)
_FROM_FIRST_DIGIT = re.compile(r"[\W_]*\d.*", re.DOTALL)


@lru_cache(maxsize=4096)
def _bps(label: Any, quanta: Any) -> Kind | None:
    """bps reads the request of a label that is no task, and so not among the job's quanta, under `cluster`."""
    if label is None:
        return None
    tasks = [part.partition(":")[0] for part in str(quanta or "").split(";") if part]
    return Kind("bps_job_label", str(label), BPS_CLUSTER if tasks and label not in tasks else BPS_TASK)


def _pegasus(transformation: Any) -> Kind | None:
    return None if transformation is None else Kind("pegasus_wf_xformation", str(transformation), PEGASUS)


def _nextflow(batch: Any, command: Any, original: Any, request: Any, cores: Any) -> Kind | None:
    """Nextflow names no job unless its clusterOptions do. Then only the requests tell its processes apart."""
    is_task = str(command).endswith(".command.run")
    if (found := _NEXTFLOW_NAME.fullmatch(str(batch))) and (is_task or found[2]):
        return Kind("JobBatchName", found[1], NEXTFLOW)
    if not is_task or batch:
        return None
    return Kind("RequestMemory", f"Nextflow tasks of {original or request} MB and {cores or 1} CPU", SUBMIT_FILE)


def _snakemake(batch: Any, command: Any, old_arguments: Any, arguments: Any) -> Kind | None:
    words = f"{command} {old_arguments} {arguments}"
    if found := _SNAKEMAKE_SCRIPT.search(words):
        return Kind("Cmd", found[1], SNAKEMAKE)
    found = _SNAKEMAKE_NAME.fullmatch(str(batch))
    return Kind("JobBatchName", found[1], SNAKEMAKE) if found and _SNAKEMAKE_WORDS.search(words) else None


def _stem(path: Any) -> str:
    return _FROM_FIRST_DIGIT.sub("", str(path or "").rpartition("/")[2].partition(".")[0])


def _dag_node(node: Any, submit_file: Any, command: Any) -> Kind | None:
    """A DAG may have a submit file for each step, for each node, or one for all. So the node's name counts too."""
    if node is None:
        return None
    name, file, program = str(node).rpartition("+")[2], _stem(submit_file), _stem(command)
    step = _FROM_FIRST_DIGIT.sub("", name)
    if file and (name.startswith(file) or step in ("", name)):
        step = file
    return Kind("DAGNodeName", step if program in ("", step) else f"{step} ({program})".lstrip())


def _plain(batch: Any, command: Any, cluster: Any) -> Kind | None:
    if batch is not None:
        return Kind("JobBatchName", str(batch))
    return Kind("Cmd", str(command)) if command is not None else Kind("ClusterId", str(cluster))


_RULES: tuple[tuple[Callable[..., Kind | None], tuple[str, ...]], ...] = (
    (_bps, ("bps_job_label", "bps_job_quanta")),
    (_pegasus, ("pegasus_wf_xformation",)),
    (_dag_node, ("DAGNodeName", "JobSubmitFile", "Cmd")),
    (_snakemake, ("JobBatchName", "Cmd", "Args", "Arguments")),
    (_nextflow, ("JobBatchName", "Cmd", ORIGINAL_REQUEST, "RequestMemory", "RequestCpus")),
    (_plain, ("JobBatchName", "Cmd", "ClusterId")),
)
KIND_ATTRIBUTES = tuple(dict.fromkeys(name for _, names in _RULES for name in names))


def kinds_of(ads: Columns) -> list[Kind]:
    """By the first rule that knows the job."""
    kinds: list[Any] = [None] * ads.count
    is_open: Flags = np.ones(ads.count, bool)
    for rule, names in _RULES:
        columns = [ads.values(name, is_open) for name in names]
        try:
            found = {values: rule(*values) for values in set(zip(*columns))}
        except TypeError:  # a list or a nested ad, which a set cannot hold
            columns = [[str(value) if isinstance(value, (list, dict)) else value for value in each] for each in columns]
            found = {values: rule(*values) for values in set(zip(*columns))}
        kinds = [kind or found[values] for kind, values in zip(kinds, zip(*columns))]
        if None not in kinds:
            break
        is_open = np.array([kind is None for kind in kinds], bool)
    return kinds
