"""The table of figures, the record of a run, and its timeline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.chirp import MAX_DELAYED_VALUE_BYTES
from condor_hooks.record.drawing import bars, sparklines
from condor_hooks.record.figures import Figure, as_attributes, as_fields
from condor_hooks.record.runs import add_earlier_part, figure, mark_lower_bound, set_end, to_json
from condor_hooks.record.timeline import Timeline, joined


def test_fields_and_attributes_turn_into_each_other():
    record = {"pid": 7, "io_stall_seconds": 1.5, "cpu_stall_seconds": 0, "is_final": False}
    attributes = as_attributes({**record, "host": "h"})
    known = {name: value for name, value in attributes.items() if value is not None}
    assert known == {"ChirpJobPid": 7, "ChirpStallSeconds": {"cpu": 0, "io": 1.5}, "ChirpUsageIsFinal": False}
    assert (as_fields(attributes), as_fields({"ChirpStallSeconds": 3}), list(attributes)[-1]) == (
        record,
        {},
        "ChirpUsageIsFinal",
    )
    assert vars(Figure("f", "A", "m", collector="c", label="l", parts=("p",))) == {
        "field": "f",
        "attribute": "A",
        "meaning": "m",
        "collector": "c",
        "label": "l",
        "sent": "at end",
        "combine": "last",
        "parts": ("p",),
        "fields": ("p_f",),
    }


@pytest.mark.parametrize(
    ("code", "number", "was_evicted", "kills", "expected"),
    [
        (3, None, False, 1, {"exit_code": 3, "end": "exit"}),
        (None, None, True, 0, {"end": "evict"}),
        (0, 9, False, 0, {"exit_signal": 9, "end": "signal"}),
        (None, 9, True, 1, {"exit_signal": 9, "end": "oom"}),
        (None, 15, False, 1, {"exit_signal": 15, "end": "signal"}),
    ],
)
def test_ends(code, number, was_evicted, kills, expected):
    record = {"oom_kills": kills}
    set_end(record, code, number, was_evicted)
    assert record == {"oom_kills": kills, **expected}


def test_each_figure_combines_by_its_rule():
    earlier = {
        "peak_rss_kb": 9,
        "peak_rss_source": "a",
        "wall_seconds": 3.0004,
        "gpu_usage": 1,
        "peak_disk_kb": 5,
        "pid": 1,
    }
    later = {"peak_rss_kb": 8, "peak_rss_source": "b", "wall_seconds": 6, "gpu_usage": 0.5, "peak_disk_kb": 7, "pid": 2}
    earlier.update(timeline="1 1 1.0 1:9 1:0", peak_rss_is_lower_bound=False, peak_swap_kb=4)
    later.update(timeline="1 1 1.0 1:8 1:0", peak_rss_is_lower_bound=False, peak_command="x")
    record = dict(later)
    add_earlier_part(record, earlier)
    merged = {"wall_seconds": 9, "gpu_usage": 0.667, "peak_disk_kb": 7, "pid": 2, "timeline": record["timeline"]}
    assert (record, Timeline.decode(record["timeline"]).memory_kb[:2]) == ({**earlier, **merged}, [9, 8])
    record = {**later, "peak_rss_kb": 9, "timeline": None}
    add_earlier_part(record, earlier)
    assert (record["peak_rss_source"], record["peak_command"], record["timeline"]) == ("b", "x", earlier["timeline"])


def test_small_helpers():
    empty, some = {}, {"peak_rss_kb": 1}
    for record in (empty, some):
        mark_lower_bound(record)
    add_earlier_part(empty, {})
    assert (empty, some["peak_rss_is_lower_bound"], figure({"a": "1"}, "a")) == ({}, True, 0)
    assert to_json({"a": [1, None], "b": {"c": False}}) == '{"a":[1,null],"b":{"c":false}}'


def test_timeline_by_example():
    timeline = Timeline()
    timeline.add(0, 0, 5, 0.25)
    timeline.add(0.5, 5, 10, 0.25)
    timeline.add(2.5, 7, 2000, 4)
    assert (timeline.memory_kb, timeline.cpu_seconds, timeline.lengths()) == ([10, 7, 2000], [1.5, 2, 1], [1, 1, 0.5])
    assert timeline.encode() == "1 1 2.5 3:4,3,667 1:150,200,200"
    back = Timeline.decode(timeline.encode())
    assert (back.step, back.seconds, back.memory_kb, back.cpu_seconds) == (1, 2.5, [12, 9, 2001], [1.5, 2, 1])
    timeline.add(96, 1, 1, 0)
    assert (timeline.step, timeline.memory_kb[:3], timeline.cpu_seconds[:3], len(timeline.memory_kb)) == (
        2,
        [10, 2000, 1],
        [3.5, 1, 0],
        49,
    )
    timeline.add(96.01, 1, 1, 0.1)
    assert (timeline.cores()[-1], Timeline.decode(timeline.encode()).cpu_seconds[-1]) == (0.5, 0.1)
    assert joined("1 2 4.0 1:5,6 1:100,0", "1 2 1.0 1:7 1:200") == "1 2 5.0 1:5,6,7 1:100,0,200"


@given(st.lists(st.tuples(st.floats(0, 9e4), st.integers(0, 2**36), st.floats(0, 1024)), min_size=1, max_size=200))
def test_timeline_fits_and_loses_no_peak(samples):
    timeline, now = Timeline(), 0
    for pause, peak, cores in samples:
        now += pause
        timeline.add(now, 0, peak, cores * pause)
    text, top = timeline.encode(), max(peak for _, peak, _ in samples)
    assert len(f'ifThenElse(JobCurrentStartDate == {2**33}, "{text}", undefined)') < MAX_DELAYED_VALUE_BYTES
    assert top <= max(Timeline.decode(text).memory_kb) <= top * 1.002 + 1
    assert sum(timeline.cpu_seconds) == pytest.approx(sum(pause * cores for pause, _, cores in samples), abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        None,
        "",
        "2 1 1.0 1:1 1:1",
        "1 0 0.0 1:1 1:1",
        "1 1 9.0 1:1 1:1",
        "1 1 nan 1:1 1:1",
        "1 1 1.0 1:-1 1:1",
        "1 1 2.0 1:1 1:1,1",
        "1 1 0.5 1:1,1 1:1,1",
    ],
)
def test_what_is_no_timeline(text):
    assert (Timeline.decode(text), joined(text, "1 1 1.0 1:1 1:1"), joined("1 1 1.0 1:1 1:1", text)) == (
        None,
        None,
        None,
    )


def test_drawing():
    assert (bars([0, 1, 4, 8, 99], 8, True), bars([0, 0.5, 1], 0, False)) == ("·▁▄██", " =@")
    assert sparklines(Timeline(1, [512, 1024], [0.5, 1]), 2048, 2, False) == (
        ":=  memory, 0 to the request of 2.0 MiB",
        ":=  CPU, 0 to 2 cores, over 2 s",
    )
    assert sparklines(Timeline(1, [9] * 49, [1] * 49), 5, 1, True) == (
        "█" * 25 + "  memory, 0 to the peak of 9 KiB",
        "█" * 25 + "  CPU, 0 to 1 core, over 49 s",
    )
    assert len(sparklines(Timeline(1, [9] * 48, [3] * 48), 5, 1, True)[1].split("  CPU, 0 to 3 cores")[0]) == 48
