"""A job's last run, judged once for the report, autosize and the replay."""

from __future__ import annotations

from dataclasses import dataclass

from .. import workflows
from ..jobs import bet, outcome, phases
from ..jobs.ad import Ad, Attributes
from ..jobs.holds import Cause
from ..jobs.outcome import Outcome, State, outcome_of
from ..jobs.phases import Phases, phases_of
from ..resources import cpus, disk, gpus, memory, run_time
from ..resources.memory import Peak
from ..resources.usage import Quality, Sized, Usage
from ..workflows.manager import Kind

JobId = tuple[int, int]

# All that is read to make a Run. The queries to the schedd and the trigger's record both follow from this.
ATTRIBUTES = sum(
    (module.ATTRIBUTES for module in (outcome, phases, bet, workflows, memory, disk, cpus, run_time, gpus)),
    Attributes(numbers=("ClusterId", "ProcId", "AutoSizeInput", "TransferInputSizeMB"), texts=("GlobalJobId",))
    + Attributes(texts=("JobMaterializeDigestFile", "TransferInput")),
)
_SMALLEST_INPUT_MB = 10  # below this, the figure is mostly the program and its rounding


@dataclass
class Run:
    id: JobId
    global_id: str | None
    kind: Kind
    outcome: Outcome
    phases: Phases
    input_size: float | None
    memory: Usage
    peak: Peak
    disk: Usage
    cpus: Usage
    run_time: Usage
    gpus: Usage
    lost_seconds: float | None
    lost_bet: float | None  # the request in MB to which autosize had lowered a run that ended badly

    def usage(self, resource: Sized) -> Usage:
        return self.memory if resource is memory.MEMORY else self.disk


def run_of(ad: Ad) -> Run:
    kind = workflows.kind_of(ad)
    ending = outcome_of(ad)
    if ending.state is State.REMOVED and _was_ended_by_its_manager(ad, kind, ending):
        ending = ending._replace(state=State.SUCCEEDED, why=None, last_stop=None)
    times = phases_of(ad, ending)
    memory_usage, peak = memory.usage_of(ad, ending, times.running)
    time_usage = run_time.usage_of(ad, ending, times.running)
    return Run(
        (int(ad["ClusterId"] or 0), int(ad["ProcId"] or 0)),
        ad["GlobalJobId"],
        kind,
        ending,
        times,
        _input_size(ad),
        memory_usage,
        peak,
        disk.usage_of(ad, ending, times.running),
        cpus.usage_of(ad, time_usage.used),
        time_usage,
        gpus.usage_of(ad, ending, times.running),
        run_time.lost_seconds(ad, ending),
        bet.lost_bet(ad, ending, memory_usage.used if memory_usage.quality is Quality.EXACT else None),
    )


def _was_ended_by_its_manager(ad: Ad, kind: Kind, ending: Outcome) -> bool:
    is_by_owner = ending.why is not None and ending.why.cause is Cause.PERSON and ending.last_stop == ending.why
    return is_by_owner and workflows.MANAGERS[kind.manager].ends_its_jobs


def _input_size(ad: Ad) -> float | None:
    stated: float | None = ad["AutoSizeInput"]
    if stated is not None:
        return stated if stated >= 0 else None
    transferred: float | None = ad["TransferInputSizeMB"]
    if not transferred or transferred < _SMALLEST_INPUT_MB:
        return None
    # HTCondor's figure leaves out URLs, and under late materialization it is the first job's.
    is_wrong = ad["JobMaterializeDigestFile"] is not None or "://" in (ad["TransferInput"] or "")
    return None if is_wrong else transferred
