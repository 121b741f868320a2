"""What autosize has done and would do. It comes from the ads alone, so it is the same for everyone who may ask."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from ..htcondor.site import Site
from ..jobs.outcome import State
from ..resources.memory import MEMORY
from ..sizing.past import Past
from ..sizing.pasts import Key, OfKind
from ..sizing.queued import for_queued_job
from ..sizing.recommend import recommend
from ..sizing.run import JobId, run_of
from . import state
from .history import ATTRIBUTES, History
from .passes import Passes
from .plan import Plan
from .scope import Scope
from .settings import Rules

_NAMED = 20
_FAR_TOO_LARGE = 0.5  # a request is, if this share of it would do


def _plan(scope: Scope, history: History, rules: Rules) -> Plan:
    return Passes(scope, rules, history, lambda _: None).look_and_plan()


WILL_CHANGE = "autosize will change it"


def intentions(constraint: str) -> dict[JobId, str]:
    """For each of these jobs that is idle or held and in the site's scope, what autosize will do, or why nothing."""
    site = Site()
    if "autosize" not in site.enabled:
        return {}
    rules = Rules.of(site)
    scope = Scope(f"({constraint}) && ({rules.jobs})", rules.jobs)
    history = state.of_the_site(site, scope.history_scope)
    found = _plan(scope, history, rules)
    return {
        job_id: f"autosize leaves it alone: {decision.said}" if decision.is_left else f"{WILL_CHANGE}: {decision.said}"
        for job, decision in found.decisions.items()
        for job_id in found.ids[job]
    }


def status(scope: Scope) -> list[dict[str, Any]]:
    """A row for each kind."""
    history = History(scope.history_scope)
    found = _plan(scope, history, Rules.of(Site()))
    left: dict[Key, dict[tuple[State, str], list[JobId]]] = defaultdict(lambda: defaultdict(list))
    for job, decision in found.decisions.items():
        if decision.is_left:
            left[job.kind.key][job.outcome.state, decision.said] += found.ids[job]
    queued: dict[Key, Counter[str]] = defaultdict(Counter)
    for ad in scope.queued("true", ATTRIBUTES):
        job_run = run_of(ad)
        counts = queued[job_run.kind.key]
        counts["queued"] += 1
        if ad["AutoSizeMemory"] or ad["AutoSizeDisk"]:
            counts["resized"] += 1
        if (ad["AutoSizeTried"] or ad["AutoSizeTriedDisk"]) and job_run.outcome.state is not State.HELD:
            counts["rescued"] += 1
    kinds = history.pasts.kinds
    return [_row(key, kinds.get(key, OfKind()), queued[key], left[key]) for key in sorted({*kinds, *queued})]


def _row(key: Key, known: OfKind, queued: Counter[str], left: dict[tuple[State, str], list[JobId]]) -> dict[str, Any]:
    return {
        "owner": key[0],
        "kind": key[2],
        "finished": known.finished,
        "queued": queued["queued"],
        **_figures(known.memory),
        **_to_be_saved(known.memory),
        "resized": known.resized + queued["resized"],
        "rescued": known.rescued + queued["rescued"],
        "left_held": sum(len(ids) for (where, _), ids in left.items() if where is State.HELD),
        "saved_gib_hours": round(known.saved_gib_hours, 3),
        "left_alone": [
            {
                "state": where.value,
                "jobs": len(ids),
                "job_ids": [f"{cluster}.{process}" for cluster, process in sorted(ids)[:_NAMED]],
                "reason": reason,
            }
            for (where, reason), ids in left.items()
        ],
    }


def _figures(past: Past) -> dict[str, int]:
    """For a job that asks for what the latest did."""
    samples = [sample for band in past.bands for sample in band.samples.values()]
    if not samples:
        return {}
    submitted = max(samples, key=lambda sample: sample.ended_at).submitted
    found = for_queued_job(MEMORY, past, submitted)
    figures = {
        "largest_need_mb": max(max(sample.used, sample.limit) for sample in samples),
        "original_mb": submitted,
        "request_mb": found.amount if found else submitted,
    }
    return {name: round(value) for name, value in figures.items() if value}


def _to_be_saved(past: Past) -> dict[str, float]:
    """What the remembered runs that were not lowered held beyond the request that would have fitted them all."""
    mb_seconds = 0.0
    for band in past.bands:
        whole = [each for each in band.samples.values() if each.is_whole and not each.was_lowered]
        whole = [each for each in whole if each.submitted and not each.lost_bet]
        found = recommend(MEMORY, past, whole[-1].submitted) if whole else None
        if found and found.amount <= _FAR_TOO_LARGE * whole[-1].requested:
            mb_seconds += sum(max(each.requested - found.amount, 0) * each.seconds for each in whole)
    return {"lowering_would_save_gib_hours": round(mb_seconds / 1024 / 3600, 4)} if mb_seconds else {}
