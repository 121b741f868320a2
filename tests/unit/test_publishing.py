"""What goes to the job's ad, and when."""

import json
import os
from types import SimpleNamespace

import pytest

from condor_hooks.classads import parse_ad
from condor_hooks.meter import board, watch
from condor_hooks.meter.context import Job
from condor_hooks.meter.publisher import Publisher
from condor_hooks.record.figures import ATTRIBUTES
from condor_hooks.record.runs import add_earlier_part, to_json
from harness.fake_starter import FakeStarter

RECORD = {"run_start": 5, "pid": 42, "rss_kb": 100_000, "peak_rss_kb": 200_000, "is_final": False}


@pytest.fixture
def starter(tmp_path):
    return FakeStarter(tmp_path)


def publisher_for(starter, ad):
    job = Job({b"_CONDOR_CHIRP_CONFIG": os.fsencode(starter.config)}, parse_ad(ad))
    job.log.warn = lambda message: None
    return Publisher(job)


def test_there_are_at_most_thirty_attributes():
    assert len(ATTRIBUTES) <= 30


def test_only_changes_go_out(starter):
    publisher = publisher_for(starter, b"WantRemoteUpdates = true")
    publisher.update(RECORD)
    assert starter.take_updates()["set_job_attr", "ChirpRssKb"] == "100000"
    publisher.update({**RECORD, "rss_kb": 100_100})
    assert (starter.take_updates(), starter.connections) == ({}, 1)
    publisher.update({**RECORD, "rss_kb": 150_000})
    assert starter.take_updates() == {("set_job_attr", "JobPid"): "42", ("set_job_attr", "ChirpRssKb"): "150000"}


@pytest.mark.parametrize(("job_pid", "firsts"), [(b"", "PTPT"), (b"JobPid = ChirpJobPid", "TTTT")])
def test_the_timeline_costs_the_schedd_no_write_of_its_own(starter, job_pid, firsts):
    publisher = publisher_for(starter, b"WantRemoteUpdates = true\n" + job_pid)
    publisher.update(RECORD)
    starter.take_updates()
    for number, first in enumerate(firsts[1:]):
        publisher.update({**RECORD, "rss_kb": number * 999, "timeline": str(number)})
        writes = {name for command, name in starter.take_updates() if command == "set_job_attr"}
        assert writes == {"ChirpRssKb", "JobPid" if first == "P" else "ChirpTimeline"}
    publisher.update({**RECORD, "rss_kb": 2 * 999, "timeline": "later"})
    assert starter.take_updates() == {("set_job_attr_delayed", "ChirpTimeline"): '"later"'}


def test_a_job_that_nears_its_limit_is_published_and_logged_at_once(monkeypatch):
    peaks, sent = iter([10, 69, 71, 80, 95, 99]), []
    monkeypatch.setattr(board, "post", lambda record: None)
    meter = SimpleNamespace(
        sample=lambda thorough: None, pause=lambda: 0, figures=lambda: {"peak_rss_kb": peak[0] * 1024}
    )
    publisher = SimpleNamespace(
        shows_earlier_run=False, announce=lambda record: None, log=sent.append, update=sent.append
    )
    peak = [next(peaks)]
    watch.Watch(meter, {"slot_memory_mb": 100}, publisher).follow(
        lambda timeout: peak.insert(0, next(peaks, 0)) or not peak[0]
    )
    assert [(record["peak_rss_kb"] // 1024, record["peak_rss_is_lower_bound"]) for record in sent] == [
        (71, True)
    ] * 2 + [(95, True)] * 2


def test_falls_back_to_delayed_updates(starter):
    starter.reply = lambda words: b"-8\n" if words[0] == b"set_job_attr" else b"0\n"
    publisher_for(starter, b"WantIOProxy = true").announce(RECORD)
    assert starter.take_updates()["set_job_attr_delayed", "ChirpJobPid"] == "42"


def test_an_earlier_runs_figures_are_wiped(starter):
    publisher_for(starter, b"ChirpCpuSeconds = 9.0\nChirpJobPid = 7\nChirpUsageIsFinal = true").announce(RECORD)
    sent = {name: value for (_, name), value in starter.take_updates().items()}
    assert (sent["ChirpCpuSeconds"], sent["ChirpJobPid"], sent["ChirpUsageIsFinal"]) == ("undefined", "42", "false")


def test_an_evicted_runs_figures_lapse_and_a_finished_ones_do_not(starter):
    for end, expected in (("evict", "ifThenElse(JobCurrentStartDate == 5, 200000, undefined)"), ("exit", "200000")):
        publisher_for(starter, b"").finish({**RECORD, "end": end})
        assert starter.take_updates()["set_job_attr_delayed", "ChirpPeakRssKb"] == expected


def test_live_figures_go_out_at_most_once_a_minute(monkeypatch):
    now, sent = [0.0], []
    monkeypatch.setattr(watch, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(board, "post", lambda record: None)

    class Growing:
        shows_earlier_run = False
        sample = staticmethod(lambda thorough: None)
        pause = staticmethod(lambda: 1.0)
        figures = staticmethod(lambda: {"rss_kb": now[0]})
        announce = staticmethod(lambda record: sent.append(("pid", now[0])))
        update = staticmethod(lambda record: sent.append(("figures", now[0])))

    def has_ended(timeout):
        now[0] += timeout
        return now[0] > 130

    watch.Watch(Growing, {}, Growing).follow(has_ended)
    assert sent == [("pid", 0.5), ("figures", 5), ("figures", 65), ("figures", 125)]


def test_parts_of_a_restarted_job_add_up():
    record = {"peak_rss_kb": 10, "peak_rss_is_lower_bound": False, "cpu_seconds": 1.5, "read_kb": 2}
    add_earlier_part(record, {"peak_rss_kb": 30, "peak_rss_is_lower_bound": False, "cpu_seconds": 2.0, "read_kb": 3})
    assert record == {"peak_rss_kb": 30, "peak_rss_is_lower_bound": False, "cpu_seconds": 3.5, "read_kb": 5}
    add_earlier_part(record, {"wall_seconds": 0.01})  # a part with no figure could have held the peak
    assert record["peak_rss_is_lower_bound"] is True


def test_json_line():
    record = {"owner": 'a"\\\u20ac', "pids": [1, 2], "is_final": True, "cpu_seconds": 1e-05}
    assert json.loads(to_json(record)) == record


def test_a_final_record_without_a_peak_wipes_a_live_one(starter):
    publisher_for(starter, b"").finish({"is_final": True})
    assert starter.take_updates()["set_job_attr_delayed", "ChirpPeakRssKb"] == "undefined"


@pytest.mark.parametrize(
    ("ad", "is_measurable"),
    [
        (b'JobUniverse = 5\nWantDocker = true\nDockerImage = "debian"', False),
        (b'JobUniverse = 5\nWantContainer = true\nWantDockerImage = true\nDockerImage = "debian"', False),
        (b'JobUniverse = 5\nWantContainer = true\nWantSIF = true\nContainerImage = "a.sif"', True),
        (b"JobUniverse = 5\nInteractiveJob = true", False),
        (b"JobUniverse = 12", False),
        (b"JobUniverse = 10", True),
    ],
)
def test_kinds_of_job_by_their_ads(ad, is_measurable):
    assert Job({}, parse_ad(ad)).is_measurable is is_measurable
