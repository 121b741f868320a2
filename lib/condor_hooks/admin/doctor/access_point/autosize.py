"""Whether autosize keeps up, and which of the site's policies are in its way. Each is tried alone, on a plain job."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ....autosize import bet_objections, objections
from ....autosize.job import Job
from ....autosize.lanes import LANES
from ....autosize.pool import Pool, PoolReader
from ....autosize.settings import Rules
from ....htcondor import codes
from ....htcondor.site import Site
from ....jobs.outcome import Outcome, State
from ....pool import moments
from ....pool.policies import Policies, read_policies
from ....pool.slots import Slots
from ....resources.memory import MEMORY
from ....resources.usage import Quality, Usage
from ....system.units import format_duration
from ....workflows import plain
from ....workflows.manager import Kind
from ..finding import Finding, Findings

_ASKED_MB, _PEAK_MB, _LOWERED_MB, _SECONDS = 1024, 100, 128, 600
_ANY_SLOT = Slots.made_of({"requirements": "true", "partitionableslot": "true", "memory": str(1 << 40)})
_FIX = "Nothing, if that is meant. `condor-hooks autosize status` names the jobs that it leaves."


def _autosize(site: Site) -> Findings:
    if "autosize" not in site.enabled or not site.runs("SCHEDD"):
        return
    now = int(time.time())
    idle = moments.changed(moments.at({}, now), JobStatus=codes.IDLE, JobUniverse=codes.VANILLA, AutoSize="true")
    idle = moments.changed(idle, RequestMemory=_ASKED_MB, RequestDisk=1024, RequestCpus=1, QDate=now, NumJobStarts=0)
    idle = moments.changed(idle, EnteredCurrentStatus=now)
    held = moments.held(moments.started(idle), codes.OUT_OF_RESOURCES, codes.MEMORY_SUBCODE)
    for policy in _one_at_a_time(read_policies()):
        pool = Pool(policy, _ANY_SLOT)
        against_any = objections.to_any_edit(MEMORY, pool)
        against_lowering = bet_objections.to_any_bet(_job(idle), pool, Rules()) or bet_objections.to_a_bet(
            _job(idle), _LOWERED_MB, _PEAK_MB, _SECONDS, pool, now
        )
        if reason := against_any or against_lowering:
            yield _finding(f"Autosize cannot lower a job from {_ASKED_MB} to {_LOWERED_MB} MB: {reason}.")
        if reason := against_any or objections.to_raising(
            _job(held), MEMORY, 2 * _ASKED_MB, _ASKED_MB, pool, Rules(), now
        ):
            yield _finding(f"Autosize cannot rescue a job that ran out at {_ASKED_MB} MB with twice that: {reason}.")
    if PoolReader().pool(set(), lambda _: None).swapping:
        problem = "Autosize lowers no job that could run where it would swap, as before 24.7 on a worker with swap."
        fix = "On those workers, set DISABLE_SWAP_FOR_JOB = true and add that name to STARTD_ATTRS."
        yield Finding("warning", "autosize", problem, fix)


def _autosize_lag(site: Site) -> Findings:
    if "autosize" not in site.enabled or not site.runs("SCHEDD"):
        return
    fix = "Look for CONDOR_HOOKS_AUTOSIZE in the MasterLog and for autosize in syslog, and check that condor_q answers."
    for lane in LANES:
        try:
            lag = lane.lag(site)
        except FileNotFoundError:
            yield Finding("warning", "autosize", "Autosize has not started.", f"Run condor_reconfig. {fix}")
            return
        if lag > lane.usual_lag:
            yield Finding(
                "warning", "autosize", f"Autosize is {format_duration(lag)} behind with its {lane.name}.", fix
            )


def _finding(problem: str) -> Finding:
    return Finding("warning", "autosize", problem, _FIX)


def _job(ad: dict[str, str]) -> Job:
    usage = Usage(_ASKED_MB, _ASKED_MB, None, Quality.AT_LEAST)
    return Job(Kind(None, plain.SUBMIT_FILE.name, "", "Cmd"), Outcome(State.WAITING), usage, usage, None, ad)


def _one_at_a_time(policies: Policies) -> Iterator[Policies]:
    for action, by_name in policies.periodic.items():
        yield from (Policies(periodic={action: {name: text}}) for name, text in by_name.items())
    yield from (Policies(submit_requirements={name: text}) for name, text in policies.submit_requirements.items())
    yield from (Policies(transforms={name: text}) for name, text in policies.transforms.items())
    yield Policies(immutable=policies.immutable, protected=policies.protected)
    yield Policies(most_releases=policies.most_releases)
    yield Policies(sends_jobs_away=policies.sends_jobs_away)


CHECKS = (_autosize_lag, _autosize)
