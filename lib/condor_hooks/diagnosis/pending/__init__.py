"""Jobs that are not in the queue yet: those of a factory, and the nodes of a DAG."""

from __future__ import annotations

from ..finding import Finding
from ..idle.queue import IdleQueue
from ..job import Job
from . import dag, factory
from .factory import Factory, factories_of

__all__ = ["Factory", "factories_of", "findings"]


def findings(factories: list[Factory], jobs: list[Job], idle: IdleQueue) -> list[Finding]:
    found = [factory.explain(each) for each in factories]
    for unsubmitted in dag.unsubmitted_of(jobs, idle.nodes.values()):
        found += dag.explain(unsubmitted)
    return found
