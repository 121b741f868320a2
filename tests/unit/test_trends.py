"""What a run's timeline says beyond its peak."""

import pytest

from condor_hooks.record.timeline import Timeline
from condor_hooks.sizing import trends

MIB = 1024
LEAK = list(range(100, 300, 10))


def line(memory_mb, cores=None, step=60):
    return Timeline(step, [mb * MIB for mb in memory_mb], [step * each for each in cores or [1] * len(memory_mb)])


@pytest.mark.parametrize(("points", "step", "mb_an_hour"), [(LEAK, 60, 600), (LEAK[::2], 40, 1800)])
def test_steady_growth_has_its_rate(points, step, mb_an_hour):
    assert trends.growth_kb_an_hour(line(points, step=step)) == pytest.approx(mb_an_hour * MIB)


@pytest.mark.parametrize(
    "points",
    [LEAK[:9], [100] * 20, [100] * 10 + [300] * 10, [1000 + mb for mb in LEAK], list(range(20)), LEAK[::-1]],
    ids=["few points", "flat", "one step", "slight", "tiny", "falling"],
)
def test_this_is_no_leak(points):
    assert trends.growth_kb_an_hour(line(points)) is None


def test_a_program_that_fills_its_memory_as_it_starts_has_no_leak():
    assert trends.growth_kb_an_hour(line(LEAK, step=1)) is None


@pytest.mark.parametrize(("cores", "share"), [([2, 2, 2, 8], 0.75), ([2, 2, 3, 8], None), ([0, 0, 0, 0], 1)])
def test_cores_that_are_mostly_idle_have_their_share(cores, share):
    assert trends.idle_share(line([1] * 4, cores), 8) == share


@pytest.mark.parametrize(("seconds", "share"), [(9, None), (10, 1)])
def test_a_brief_run_is_never_called_idle(seconds, share):
    assert trends.idle_share(line([1] * seconds, [0] * seconds, 1), 1) == share
