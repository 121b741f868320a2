"""What a run's timeline says beyond its peak."""

from __future__ import annotations

from ..record.timeline import Timeline

_LONG_ENOUGH_SECONDS = 10
_PAST_ITS_START_SECONDS = 300  # in a shorter run, a program that only loads its data grows steadily too
_PARTS = 5


def growth_kb_an_hour(timeline: Timeline) -> float | None:
    """If memory rose in every fifth of the run, and by half in all. Such a job needs more the longer it runs."""
    points = timeline.memory_kb
    if timeline.seconds < _PAST_ITS_START_SECONDS or len(points) < 2 * _PARTS:
        return None
    tops = [max(points[part * len(points) // _PARTS : (part + 1) * len(points) // _PARTS]) for part in range(_PARTS)]
    rise = tops[-1] - tops[0]
    is_steady = all(later - earlier >= rise / (3 * _PARTS) for earlier, later in zip(tops, tops[1:]))
    return (
        rise / (timeline.seconds * (1 - 1 / _PARTS)) * 3600
        if is_steady and rise >= max(tops[0] / 2, 20 * 1024)
        else None
    )


def idle_share(timeline: Timeline, cores: float) -> float | None:
    """If for most of the run, less than a quarter of the requested cores were busy."""
    if timeline.seconds < _LONG_ENOUGH_SECONDS:
        return None
    idle = sum(length for length, busy in zip(timeline.lengths(), timeline.cores()) if busy <= cores / 4)
    return idle / timeline.seconds if idle > timeline.seconds / 2 else None
