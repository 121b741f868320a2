"""For any jobs and pool, `why`, `top`, the report and autosize give one cause and one figure, or say why not."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_hooks.autosize.settings import Rules
from condor_hooks.diagnosis import gathering, stopped
from condor_hooks.diagnosis.groups.jobs import Wanted
from condor_hooks.diagnosis.remedy import LivePool
from condor_hooks.jobs.sources.blocks import Reader
from condor_hooks.pool.match import Pool
from condor_hooks.pool.schedd import Schedd
from condor_hooks.pool.slots import Slots
from condor_hooks.report.build import Report, build
from condor_hooks.selection import Selection
from condor_hooks.top.watch import Watch
from harness.ads import START, finished, given_up, held, text_of
from harness.plans import decided, pool_with, slot

STOPS = [
    {},
    {"HoldReasonCode": 21, "HoldReasonSubCode": 102, "HoldReason": "memory usage exceeded request_memory"},
    {"HoldReasonCode": 21, "HoldReasonSubCode": 103, "HoldReason": "disk usage exceeded request_disk"},
    {"HoldReasonCode": 21, "HoldReasonSubCode": 103, "HoldReason": "runtime exceeded maximum (60 seconds)"},
    {"HoldReasonCode": 26, "HoldReasonSubCode": 7, "HoldReason": "No mining here"},
    {"HoldReasonCode": 13, "HoldReason": "reading from file /a/in: (errno 2) No such file or directory"},
    {"HoldReasonCode": 6, "HoldReason": "Failed to execute '/a/fit': (errno=13: 'Permission denied')"},
    {"HoldReasonCode": 1, "HoldReason": "via condor_hold (by user alice)"},
    {"HoldReasonCode": 47, "HoldReason": "The job exceeded allowed execute duration of 00:01"},
]
REMOVALS = ["via condor_rm (by user alice)", "Job removed by SYSTEM_PERIODIC_REMOVE due to wall time", "PREEMPT"]
sizes = st.integers(4, 80).map(lambda steps: 128 * steps)


class NoHistory(Schedd):
    flags = ()

    def history(self, *_):
        return iter(())

    printed_queue = history


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "history"

    def of(ads, largest_mb=99_999):
        """`why`'s findings, the report's groups and `top`'s look."""
        path.write_bytes(text_of(ads))
        live, selection, report = LivePool(NoHistory()), Selection(named_files=[path]), Report()
        live.pool = Pool(Slots.made_of(slot(largest_mb)))
        findings = stopped.findings(gathering.JobReader(live.schedd).in_files(selection), selection, live)
        build(report, Reader([path], report.problems), Wanted(selection), 5000, live, lambda: None)
        return findings, report.groups, Watch(selection, None, live.schedd).look()

    return of


@given(st.lists(st.tuples(st.sampled_from(STOPS), st.sampled_from([None, *REMOVALS])), min_size=1, max_size=8))
@settings(max_examples=60)
def test_every_view_gives_a_job_the_same_cause(views, stories):
    ads = []
    for stop, removal in stories:
        last = {f"Last{name}": value for name, value in stop.items()}
        ads.append(given_up(**last, RemoveReason=removal) if removal else held(**stop))
    findings, groups, look = views(ads)
    by_why = {job: finding.cause for finding in findings for job in finding.jobs}
    by_report = {
        (job.cluster, job.process): trouble.name
        for group in groups
        for trouble, places in group.troubles.items()
        for job in group.jobs(places)
    }
    by_top = {job: finding.cause for finding in look.held for job in finding.jobs}
    assert len(by_why) == len(ads)
    assert by_why == by_report
    assert by_top == {job: by_why[job] for job in by_why if not stories[job[0] - 1][1]}


def figure_in(lines):
    return next((int(found[1]) for line in lines if (found := re.fullmatch(r"request_memory = (\d+)", line))), None)


@given(sizes, st.lists(sizes, max_size=6), sizes, st.none() | sizes)
@settings(max_examples=100)
def test_every_view_gives_the_same_figure_or_names_the_limit(views, request, peaks, more_in_the_pool, most_mb):
    largest = request + more_in_the_pool - 512
    history = [finished(peak, request, start=START - 1000) for peak in peaks]
    job = held(request)
    (finding,), (group,), _ = views([*history, job], largest)
    advised = figure_in(finding.lines)
    assert advised == figure_in(group["paste"])
    assert advised is None or request < advised <= largest
    decision = decided(job, history, pool_with([slot(largest)]), Rules(max_mb=most_mb or 0))
    rescued = int(decision.values.get("RequestMemory", 0)) or None
    assert rescued == advised or re.search(r"and not to \d+ MB: \w|left held: \w", decision.said)


def test_the_pools_limit_holds_for_all_and_autosizes_own_is_named(views):
    job = held(4096)
    (finding,), (group,), _ = views([job], 7000)
    decision = decided(job, [], pool_with([slot(7000)]), Rules(max_mb=6000))
    assert (figure_in(finding.lines), figure_in(group["paste"])) == (7000, 7000)
    assert (decision.values["RequestMemory"], "site's maximum of 6000 MB" in decision.said) == ("6000", True)
