"""The Rubin Observatory's bps, through ctrl_bps_htcondor. A step is a label."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache, partial

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting
from .names import yaml_quoted

ATTRIBUTES = Attributes(texts=("bps_job_label", "bps_job_quanta", "DAGNodeName"))
FINAL_JOB = "finalJob"  # bps sets this one up outside `pipetask`

# An event log has only the node's name, UUID_label_dataId. The data id begins with a number or a band's letter.
_NODE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}_([^_]+(?:_[a-z][A-Za-z]+(?=_|$))*)")


def kind_of(ad: Ad) -> Kind | None:
    if ad["bps_job_label"] is not None:
        return _kind(ad["Owner"], ad["bps_job_label"], ad["bps_job_quanta"])
    if ad["DAGNodeName"] and (node := _NODE.match(ad["DAGNodeName"].rpartition("+")[2])):
        return _kind(ad["Owner"], node[1], None)
    return None


@lru_cache(maxsize=4096)
def _kind(owner: str | None, label: str, quanta: str | None) -> Kind:
    """bps reads the request of a label that is no task, and so not among the job's quanta, under `cluster`."""
    tasks = [part.partition(":")[0] for part in (quanta or "").split(";") if part]
    manager = CLUSTERS if tasks and label not in tasks else TASKS
    return Kind(owner, manager.name, label, "bps_job_label")


def _lines(section: str, settings: Sequence[Setting]) -> list[str]:
    by_label: dict[str, list[str]] = {}
    for label, resource, mb in settings:
        by_label.setdefault(label, []).append(f"request{resource.title()}: {mb}")
    lines = []
    if final := by_label.pop(FINAL_JOB, None):
        lines += [f"{FINAL_JOB}:", *(f"  {request}" for request in final)]
    if by_label:
        lines.append(f"{section}:")
    for label, requests in by_label.items():
        lines += [f"  {yaml_quoted(label)}:", *(f"    {request}" for request in requests)]
    return lines


_NAMES = {"memory": "requestMemory", "disk": "requestDisk"}
TASKS = Manager("bps", "bps label", partial(_lines, "pipetask"), _NAMES, "in your bps config", names_steps=True)
CLUSTERS = Manager(
    "bps cluster", "bps label", partial(_lines, "cluster"), _NAMES, "in your bps config", names_steps=True
)
MANAGERS = (TASKS, CLUSTERS)
