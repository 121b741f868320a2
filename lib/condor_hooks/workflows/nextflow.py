"""Nextflow. It names no job, unless its clusterOptions give each a batch name. A step is then a process."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting
from .names import LONGEST_NAME, is_plain

ATTRIBUTES = Attributes(numbers=("SubmittedRequestMemory", "RequestCpus"), texts=("JobBatchName", "Cmd"))
NAMING_LINE = 'process.clusterOptions = { "batch_name = nf-${task.process}" }'

_BATCH = re.compile(r"nf-(.+?)(_?\(.*)?", re.DOTALL)
_EXIT_READ_TIMEOUT = 270  # it fails a task that has started, and is then neither running nor held for this long


def kind_of(ad: Ad) -> Kind | None:
    is_task = (ad["Cmd"] or "").endswith(".command.run")
    if ad["JobBatchName"]:
        batch = _BATCH.fullmatch(ad["JobBatchName"][:LONGEST_NAME])
        if batch and (is_task or batch[2]):
            return Kind(ad["Owner"], NEXTFLOW.name, batch[1], "JobBatchName")
        return Kind(ad["Owner"], UNNAMED.name, ad["JobBatchName"], "JobBatchName") if is_task else None
    if not is_task:
        return None
    # Only the requests tell its processes apart, and many processes share one.
    step = f"Nextflow tasks of {ad['SubmittedRequestMemory'] or 0:.0f} MB and {ad['RequestCpus'] or 1:.0f} CPU"
    return Kind(ad["Owner"], UNNAMED.name, step, "RequestMemory")


def _lines(settings: Sequence[Setting]) -> list[str]:
    return [
        f"process {{ withName: '{process}' {{ {resource} = {mb}.MB }} }}"
        for process, resource, mb in settings
        if is_plain(process)
    ]


def _lines_without_names(_settings: Sequence[Setting]) -> list[str]:
    """No line can name the process, so this gives the next run names."""
    return [NAMING_LINE]


_NAMES = {"memory": "memory", "disk": "disk"}
_PLACE = "in nextflow.config"
_NO_RERUN = "Nextflow takes a task's first exit status for its result"
NEXTFLOW = Manager(
    "nextflow",
    "Nextflow process",
    _lines,
    _NAMES,
    _PLACE,
    names_steps=True,
    longest_wait=_EXIT_READ_TIMEOUT,
    allows_no_rerun=_NO_RERUN,
)
UNNAMED = Manager(
    "nextflow without names",
    None,
    _lines_without_names,
    _NAMES,
    f"{_PLACE}, so that the next report can name the process",
    mixes_steps=True,
    longest_wait=_EXIT_READ_TIMEOUT,
    allows_no_rerun=_NO_RERUN,
)
MANAGERS = (NEXTFLOW, UNNAMED)
