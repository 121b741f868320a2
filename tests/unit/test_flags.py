"""A figure that may be too low says so, and one that is whole does not. The commands run on this kernel."""

import json
import os
import sys
import tempfile

import pytest

from condor_hooks.record.runs import add_earlier_part, mark_lower_bound
from condor_hooks.usage.collector import Subject
from condor_hooks.usage.collectors.cpu import Cpu
from condor_hooks.usage.memory.gauge import Gauge
from harness.made_kernel import Cgroup

# It outgrows the meter, so that the kernel's mark is its own, and lets the first scans pass.
START = "import os, time\nheld = b'x' * (60 << 20)\ntime.sleep(0.6)\n"


def measured(cli, program):
    return json.loads(cli("run", "--json", "--scratch", ".", "--", sys.executable, "-S", "-c", START + program).stderr)


def test_a_file_that_comes_and_goes_is_seen_or_flagged(cli):
    record = measured(cli, "open('f', 'wb').write(held); os.unlink('f')")
    assert record["peak_disk_is_lower_bound"] or record["peak_disk_kb"] > 55 * 1024, record


def test_many_small_files_are_no_reason_for_a_flag(cli, tmp_path):
    for number in range(3000):
        (tmp_path / str(number)).touch()
    assert measured(cli, "time.sleep(1.5)")["peak_disk_is_lower_bound"] is False


def test_a_tmpfs_file_that_no_process_maps_is_counted_or_flagged(cli):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        record = measured(cli, f"open('{folder}/f', 'wb').write(held[: 20 << 20]); os.unlink('{folder}/f')")
    assert record["peak_rss_is_lower_bound"], record


def test_one_process_that_writes_little_has_no_flag(cli):
    record = measured(cli, "open('f', 'wb').write(held[: 1 << 20])")
    flags = ("peak_rss_is_lower_bound", "peak_disk_is_lower_bound", "cpu_seconds_is_lower_bound")
    assert [record[flag] for flag in flags] == [False] * 3


def test_the_cpu_time_of_a_job_that_can_have_left_a_daemon_is_flagged(cli):
    record = measured(cli, "os.fork() or (os.fork(), os._exit(0))\nos.wait()")
    assert record["cpu_seconds_is_lower_bound"] is True


@pytest.mark.parametrize(
    ("last_reading", "missed_start", "before", "expected"),
    [
        (9, False, {"cpu_seconds": 1}, (8, False)),
        (None, False, {}, (5, True)),
        (9, True, {}, (9, False)),
        (9, True, {"cpu_seconds": 1}, (8, True)),
    ],
    ids=["whole", "deleted before the last reading", "a late start in a new cgroup", "a late start in a used one"],
)
def test_a_cgroups_cpu_time_is_flagged_if_a_part_is_missing(last_reading, missed_start, before, expected):
    gauge = Gauge()
    gauge.cgroup, gauge.counters_before = Cgroup(os.getpid()), before
    collector = Cpu(Subject(gauge, None, missed_start, {}))
    gauge.cgroup.cpu = 5
    collector.sample(thorough=False)
    gauge.cgroup.cpu = last_reading
    collector.finish(None)
    assert (collector.figures["cpu_seconds"], collector.figures["cpu_seconds_is_lower_bound"]) == expected


WHOLE = {"cpu_seconds": 1, "cpu_seconds_is_lower_bound": False, "peak_disk_kb": 5, "peak_disk_is_lower_bound": False}


def test_a_run_that_was_seen_only_in_part_has_every_figure_flagged():
    record = dict(WHOLE)
    mark_lower_bound(record)
    assert record == {**WHOLE, "cpu_seconds_is_lower_bound": True, "peak_disk_is_lower_bound": True}


@pytest.mark.parametrize(("earlier", "is_bound"), [(WHOLE, False), ({"wall_seconds": 1}, True)])
def test_a_part_before_a_checkpoint_that_lacks_a_figure_flags_it(earlier, is_bound):
    record = dict(WHOLE)
    add_earlier_part(record, earlier)
    assert (record["cpu_seconds_is_lower_bound"], record["peak_disk_is_lower_bound"]) == (is_bound, is_bound)


def test_tiny_files_on_a_tmpfs_are_counted_or_flagged(cli):
    """Each takes a page for its one byte. The first lot uses up the budget for scans, and the last scan is late."""
    make = "for n in range({}, {}): open(f'{{sys.argv[1]}}/{{n}}', 'w').write('x')\n"
    program = f"import sys, time\n{make.format(0, 20_000)}time.sleep(2)\n{make.format(20_000, 40_000)}"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        done = cli("run", "--json", "--scratch", folder, "--", sys.executable, "-S", "-c", program, folder)
    record = json.loads(done.stderr)
    assert record["peak_disk_is_lower_bound"] or record["peak_disk_kb"] >= 160_000, record
