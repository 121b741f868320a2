"""A workflow's own account: how far it got, which failures still count, and how to go on."""

from __future__ import annotations

from ...selection import Selection
from ..job import Job
from . import dagman, snakemake
from .base import Workflow

__all__ = ["Workflow", "workflows_of"]


def workflows_of(selection: Selection, jobs: list[Job]) -> tuple[list[Workflow], list[Job]]:
    """Those that were named or have one of these jobs, and the jobs as their workflows see them."""
    workflows: list[Workflow] = [*dagman.workflows_of(selection, jobs), *snakemake.workflows_of(selection, jobs)]
    for workflow in workflows:
        jobs = workflow.adopted(jobs)
    return workflows, jobs
