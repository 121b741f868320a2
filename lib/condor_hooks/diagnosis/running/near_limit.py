"""The job is near its limit of memory, disk or run time."""

from __future__ import annotations

from collections.abc import Iterator

from ...record.timeline import Timeline
from ...resources.disk import DISK
from ...resources.memory import MEMORY
from ...resources.usage import RUNNING_NEAR_LIMIT, Sized
from ...text import duration
from .figures import Concern, Figures, Seen

_GROWTH = 0.01  # of the peak, in the last quarter of the run
_SETTLING_SECONDS = 4  # every program grows as it starts


def concerns(figures: Figures, now: float) -> Iterator[Concern]:
    job = figures.job
    # A slot may be larger than the request, and it is the slot that is enforced.
    for resource, seen, slot in (
        (MEMORY, figures.peak_mb, "MemoryProvisioned"),
        (DISK, figures.disk_kb, "DiskProvisioned"),
    ):
        limit = job.ad[slot] or job.run.usage(resource).requested
        if seen and limit and seen.value >= RUNNING_NEAR_LIMIT * limit:
            yield _of_resource(figures, resource, seen, limit, now)
    allowed, elapsed = job.run.run_time.requested, now - figures.start
    if allowed and elapsed >= RUNNING_NEAR_LIMIT * allowed:
        detail = f"has run for {duration(elapsed)} of the {duration(allowed)} that it may"
        yield Concern(job, "near_time_limit", "near the limit of run time", detail, "Allow such jobs more time.")


def _of_resource(figures: Figures, resource: Sized, seen: Seen, limit: float, now: float) -> Concern:
    is_growing = resource is MEMORY and figures.timeline is not None and _is_growing(figures.timeline)
    detail = (
        f"has reached {seen.value / limit:.0%} of its {resource.in_words(limit)} of {resource.name}"
        f"{', and was still growing' if is_growing else ''} (at most {duration(now - seen.at)} ago)"
    )
    fix = f"Raise request_{resource.name} for such jobs. One that is running keeps its limit."
    return Concern(figures.job, f"near_{resource.name}_limit", f"near the limit of {resource.name}", detail, fix)


def _is_growing(timeline: Timeline) -> bool:
    memory = timeline.memory_kb
    earlier = max(memory[: -max(len(memory) // 4, 1)], default=0)
    return timeline.seconds >= _SETTLING_SECONDS and memory[-1] > (1 + _GROWTH) * earlier
