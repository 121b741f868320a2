"""dask-jobqueue. Its jobs are workers, each with a batch name of its own, which it ends with condor_rm."""

from __future__ import annotations

from collections.abc import Sequence

from ..jobs.ad import Ad, Attributes
from .manager import Kind, Manager, Setting

ATTRIBUTES = Attributes(numbers=("DaskWorkerMemory",), texts=("JobBatchName",))


def kind_of(ad: Ad) -> Kind | None:
    if ad["DaskWorkerMemory"] is None:
        return None
    cluster = (ad["JobBatchName"] or "").rstrip("0123456789").rstrip("-")
    return Kind(ad["Owner"], DASK.name, cluster or "dask workers", "JobBatchName")


def _lines(settings: Sequence[Setting]) -> list[str]:
    """Arguments of HTCondorCluster. `memory` is also the worker's own limit, and it spills from 60% of that."""
    requests = ", ".join(f'"Request{resource.title()}": {_in_its_unit(resource, mb)}' for _, resource, mb in settings)
    return [f"job_extra_directives={{{requests}}}"]


def _in_its_unit(resource: str, mb: int) -> int:
    return mb if resource == "memory" else mb * 1024


_NAMES = {"memory": "RequestMemory", "disk": "RequestDisk"}
DASK = Manager("dask", "dask cluster", _lines, _NAMES, "among the arguments of HTCondorCluster", ends_its_jobs=True)
MANAGERS = (DASK,)
