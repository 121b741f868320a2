"""Which jobs are of one kind, and where their requests are written: one module for each workflow manager."""

from __future__ import annotations

from ..jobs.ad import Ad, Attributes
from . import bps, dagman, dask, nextflow, pegasus, plain, snakemake, toil
from .manager import Kind, Manager

# The first that knows a job names its kind. bps and Pegasus come before DAGMan, which runs their jobs.
_MODULES = (bps, pegasus, dagman, toil, dask, snakemake, nextflow, plain)
_RULES = tuple(module.kind_of for module in _MODULES)

ATTRIBUTES: Attributes = sum((module.ATTRIBUTES for module in _MODULES), Attributes(texts=("Owner",)))
MANAGERS: dict[str, Manager] = {manager.name: manager for module in _MODULES for manager in module.MANAGERS}


def kind_of(ad: Ad) -> Kind:
    for rule in _RULES:
        kind: Kind | None = rule(ad)
        if kind:
            return kind
    raise AssertionError("the last rule knows every job")
