"""Jobs that the schedd has yet to materialize."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...jobs.ad import Ad, Attributes
from ...pool.schedd import Schedd
from ...selection import Selection
from .. import job
from ..finding import NOBODY, PENDING, Finding

_ATTRIBUTES = job.ATTRIBUTES + Attributes(
    numbers=(
        *("TotalSubmitProcs", "JobFactoryTotalProcs", "JobMaterializeNextProcId", "JobMaterializePaused"),
        *("JobMaterializeLimit", "JobMaterializeMaxIdle"),
    ),
    texts=("JobMaterializePauseReason",),
)
_INVALID, _PAUSED, _OUT_OF_ITEMS, _REMOVED = -1, 1, 2, 3
_NO_LIMIT = 2**31 - 1


class Factory(NamedTuple):
    ad: Ad  # the cluster's
    processes: Sequence[int]  # that are still to come


def factories_of(selection: Selection, schedd: Schedd) -> list[Factory]:
    found = []
    for ad in schedd.queue(_ATTRIBUTES, selection.constraint(of_clusters=True), "-factory"):
        total = max(ad["JobFactoryTotalProcs"] or 0, ad["TotalSubmitProcs"] or 0)
        to_come = range(int(ad["JobMaterializeNextProcId"] or 0), int(total))
        named = sorted(
            process for cluster, process in selection.jobs if cluster == ad["ClusterId"] and process in to_come
        )
        processes = to_come if selection.matches({**ad, "ProcId": None}) else named
        if processes and ad["JobMaterializePaused"] not in (_OUT_OF_ITEMS, _REMOVED):
            found.append(Factory(ad, processes))
    return found


def explain(factory: Factory) -> Finding:
    ad, processes = factory
    cluster = f"{ad['ClusterId']:.0f}"
    first, last = f"{cluster}.{processes[0]}", f"{cluster}.{processes[-1]}"
    evidence = [f"Still to come: {first}" + (f" to {last}." if len(processes) > 1 else ".")]
    if ad["JobMaterializePaused"] in (_INVALID, _PAUSED):
        is_broken = ad["JobMaterializePaused"] == _INVALID
        evidence += [f"The reason given: {ad['JobMaterializePauseReason']}"] if ad["JobMaterializePauseReason"] else []
        clause = f", as the factory of cluster {cluster} {'has failed' if is_broken else 'is paused'}"
        fix = (
            "Mend the submit file, and submit again."
            if is_broken
            else f"Release the cluster, {cluster}, with condor_release."
        )
        return Finding(PENDING, "factory_paused", clause, evidence, fix, pending=len(processes))
    for command, attribute in (("max_materialize", "JobMaterializeLimit"), ("max_idle", "JobMaterializeMaxIdle")):
        if 0 < (ad[attribute] or 0) < _NO_LIMIT:
            evidence.append(f"The submit file says {command} = {ad[attribute]:.0f}.")
    clause = f": cluster {cluster} materializes more as its earlier jobs move on"
    return Finding(PENDING, "not_materialized", clause, evidence, whose=NOBODY, pending=len(processes))
