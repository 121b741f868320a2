import csv
import gzip
import io
import json
import os
import pty
import re
import sys
from html.parser import HTMLParser

import classad2
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.cli import main
from condor_hooks.jobs.ad import Attributes
from condor_hooks.jobs.scan.ads import ads_in as scanned
from condor_hooks.jobs.scan.lines import PADDING
from condor_hooks.jobs.scan.rows import Rows
from condor_hooks.jobs.sources import blocks as sources
from condor_hooks.report import command
from harness.made_history import DATA, as_text, comparable, made_jobs, right_figures

JOBS = list(made_jobs(300))
ADS = [ad for ad, _ in JOBS]
CLEAN = "".join(map(as_text, ADS)).encode()
BANNER = re.compile(rb"^\*\*\* .*\n", re.MULTILINE)
NASTY = ['=HYPERLINK("x")', "<script>alert(1)</script>", "\x1b[2J[bold]x[/bold] :smile:", "a: b # {c} \U0001f600", "no"]


@pytest.fixture
def report(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sources, "BLOCK_BYTES", 100_000)  # so that ads meet the edges of blocks

    def run(data, *words, status=0, form="json"):
        if isinstance(data, bytes):
            (tmp_path / "history").write_bytes(data)
        assert (
            main(["report", str(tmp_path / "history" if isinstance(data, bytes) else data), *words, "--format", form])
            == status
        )
        out, run.err = capsys.readouterr()
        return json.loads(out) if form == "json" and out else out

    return run


def history(*changes):
    return "".join(as_text({**ad, **change}) for ad, change in zip(ADS, changes)).encode()


def as_classad(ad):
    return classad2.parseOne("".join(f"{name} = {value}\n" for name, value in ad.items()), classad2.Parser.Old)


def test_the_figures_are_those_that_the_jobs_were_made_with(report):
    jobs = list(made_jobs(2000, seed=2))
    expected = right_figures(jobs, "Owner")
    found = report("".join(as_text(ad) for ad, _ in jobs).encode(), "--by", "Owner")
    assert (comparable(found, expected), report.err) == (expected, "")


def test_a_job_that_is_removed_in_a_run_after_its_memory_hold_keeps_that_runs_peak(report):
    ad = next(ad for ad in ADS if "ChirpPeakRssKb" in ad)
    held = {"NumHoldsByReason": "[ JobOutOfResources = 1 ]", "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102}
    removed = {"NumJobStarts": 2, "JobStatus": 3, "LastJobStatus": 2, "CompletionDate": 0}
    figures = {"ChirpPeakRssKb": 500_000, "ChirpPeakRssIsLowerBound": "true", "ResidentSetSize_RAW": 100_000}
    text = as_text({**ad, **held, **removed, **figures})
    groups = report(text.encode(), "--by", "Owner")["groups"]
    assert [(group["peak_max_kb"], group["lower_bounds"]) for group in groups] == [(500_000, 1)]


@pytest.mark.parametrize(
    ("words", "constraint"),
    [
        (["--owner", "user1", "--owner", "user2"], 'Owner != "user0"'),
        (["--bps-run", "run_1", "--batch", "w.dag+1"], 'bps_run == "run_1"'),
        (["--cluster", "7", "--cluster", "9"], "ClusterId == 7 || ClusterId == 9"),
        (
            ["--since", "2026-09-21T15:00Z", "--until", "1790005000"],
            "EnteredCurrentStatus >= 1790002800 && EnteredCurrentStatus < 1790005000",
        ),
        (["--constraint", 'RequestMemory > 9000 && regexp("^[ad]\\\\w", bps_job_label)'], None),
    ],
)
def test_filters(report, words, constraint):
    expression = classad2.ExprTree(constraint or words[1])
    expected = right_figures([job for job in JOBS if expression.eval(as_classad(job[0])) is True], "bps_job_label")
    found = report(CLEAN, *words, "--by", "bps_job_label")
    assert (comparable(found, expected), 0 < found["jobs"] < 300) == (expected, True)


def test_grouping(report):
    assert {group["group"] for group in report(CLEAN, "--by", "owner, RequestCpus", "--by", "Absent")["groups"]} == {
        f"user{user} / {cores} / (none)" for user in range(3) for cores in (1, 2)
    }
    plain = {"bps_job_label": "undefined", "DAGNodeName": "undefined"}
    mixed = history({}, plain, {**plain, "JobBatchName": "undefined"})
    assert sorted(name for group in report(mixed)["groups"] for name in group["by"]) == [
        "Cmd",
        "JobBatchName",
        "bps_job_label",
    ]


def as_json(data, **options):
    ads = (classad2.parseOne(text.decode(), classad2.Parser.Old) for text in BANNER.split(data)[:-1])
    return json.dumps([json.loads(ad.printJson()) for ad in ads], **options).encode()


VARIANTS = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "upper case": lambda data: re.sub(rb"(?m)^\w+", lambda found: found[0].upper(), data).replace(b"= true", b"= TRUE"),
    "no spaces": lambda data: re.sub(rb"(?m)^(\w+) = ", rb"\1=", data),
    "more spaces": lambda data: re.sub(rb"(?m)^(\w+) = (.*)", rb"  \1\t=  \2 ", data),
    "repeated attributes": lambda data: re.sub(
        rb"(?m)^(RequestMemory|Owner|ClusterId) = .*\n", rb"\1 = 1\n\g<0>", data
    ),
    "blank lines": lambda data: BANNER.sub(b"\n", data),
    "blank lines and CRLF": lambda data: BANNER.sub(b"\n\n", data).replace(b"\n", b"\r\n"),
    "both, and a title": lambda data: (
        b"\n-- Schedd: ap : <127.0.0.1:9618>\n# saved\n" + BANNER.sub(rb"\n\g<0> \n", data)
    ),
    "no last line break": lambda data: data[:-1],
    "no last blank line": lambda data: BANNER.sub(b"\n", data)[:-1],
    "invalid UTF-8": lambda data: data.replace(b'Iwd = "', b'Iwd = "\xff\xfe\x0c'),
    "gzip in two parts": lambda data: gzip.compress(data[:70_001]) + gzip.compress(data[70_001:]),
    "JSON": lambda data: as_json(data, indent=2),
    "JSON on one line": as_json,
    "JSON lines": lambda data: b"\r\n".join(json.dumps(ad).encode() for ad in json.loads(as_json(data))),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_they_come_give_the_clean_result(report, variant):
    assert (report(VARIANTS[variant](CLEAN)), report.err) == (report(CLEAN), "")


def test_folder_of_per_job_files_with_a_repeat_and_damage(report, tmp_path):
    (tmp_path / "jobs").mkdir()
    for ad in ADS:
        (tmp_path / f"jobs/history.{ad['ClusterId']}.0").write_bytes(BANNER.sub(b"", as_text(ad).encode()))
    (tmp_path / "jobs/history.99.1").write_bytes(b"A = 1\nwhat?\n" + history({}))
    found = report(tmp_path / "jobs")
    assert (found["repeats"], "history.99.1:2: a damaged line" in report.err) == (1, True)
    assert found["groups"] == report(CLEAN)["groups"]


@pytest.mark.parametrize(
    ("damage", "marker", "jobs", "message"),
    [
        (lambda data: data[:-700], None, 299, "cut off"),
        (lambda data: BANNER.sub(b"\n", data)[:-1500], None, 299, "cut off"),
        (
            lambda data: data.replace(b"ClusterId = 250\n", b"ClusterId = 250\n\0\0junk = 1\n"),
            b"\0\0",
            300,
            "a damaged line",
        ),
        (lambda data: data.replace(b"ClusterId = 250\n", b"Clus\n"), b"Clus\n", 299, "no ClusterId"),
        (lambda data: re.sub(rb"(?m)^QDate = 1790000200", b"QDate = 17 (", data), b"17 (", 300, "QDate is damaged"),
        (
            lambda data: re.sub(rb"\*\*\* .* ClusterId = 250 .*\n", b"", data),
            b'GlobalJobId = "ap.example.org#250',
            299,
            "runs into the next",
        ),
        (lambda data: as_json(data, indent=0)[:-700], None, 299, "damaged or cut off"),
        (
            lambda data: VARIANTS["JSON lines"](data).replace(b'"ClusterId": 250,', b'"ClusterId": ,'),
            b": ,",
            299,
            "damaged or cut off",
        ),
    ],
)
def test_damage_is_counted_and_placed(report, damage, marker, jobs, message):
    data = damage(CLEAN)
    found = report(data)
    assert (found["jobs"], message in report.err, found["problems"]["count"] in (1, 2)) == (jobs, True, True), (
        report.err
    )
    if marker:
        line = data[: data.index(marker)].count(b"\n") + 1
        assert f"history:{line}: " in report.err


def test_cut_off_gzip_keeps_what_it_can(report):
    assert 200 < report(gzip.compress(CLEAN)[:-2000])["jobs"] < 300
    assert "cannot be unpacked" in report.err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x7fELF\0\0\x01" * 999, "no job history"),
        ("ClusterId = 1\n".encode("utf-16"), "iconv -f UTF-16"),
        (b"executable = x\nqueue\n", "no job history"),
        (b'{"name": "package"}', "no job history"),
        (b'{"schema": 2}', "Upgrade"),
        (b'{"schema": 1, "id": "a", "status": "done"}', "not completed or removed"),
        (b"A = " + b"x" * (13 << 20), "line of over 12 MiB"),
        (b"Attribute = 1234567\n" * 900_000, "ad of over 16 MiB"),
    ],
    ids=range(8),
)
def test_what_is_no_history_is_refused(report, data, message):
    report(data, status=2)
    assert message in report.err


@pytest.mark.parametrize("words", [["--since", "soon"], ["--constraint", "a >"], ["--by", "a-b"], ["missing"]])
def test_bad_options(report, words):
    report(CLEAN, *words, status=2)
    assert words[-1] in report.err


def test_records_after_a_title_or_with_a_point_in_every_number(report):
    records = (DATA.parent / "records-1.jsonl").read_bytes()
    expected = report(records)["groups"]
    as_floats = "".join(json.dumps(json.loads(line, parse_int=float)) + "\n" for line in records.splitlines())
    assert (report(as_floats.encode())["groups"], report.err) == (expected, "")
    assert report(b"# December\n" + records)["groups"] == expected
    assert ":1: this line is not JSON" in report.err


NO_PLAIN_NUMBERS = {
    "true": 1,
    "false": 0,
    "1+1": 2,
    '"7"': 7,
    **dict.fromkeys(("0true", "1.2.3", ".", '"seven"', "undefined"), None),
}


@given(
    st.lists(
        st.floats(0, 1e13).map("{:.3f}".format)
        | st.integers(-(10**13), 10**13).map(str)
        | st.floats(-1e9, 1e9).map(repr)
        | st.sampled_from(list(NO_PLAIN_NUMBERS)),
        min_size=1,
    )
)
def test_numbers_are_read_as_python_reads_them(texts):
    block = "".join(f"ClusterId = 1\nX = {text}\n\n" for text in texts).encode()
    expected = [NO_PLAIN_NUMBERS[text] if text in NO_PLAIN_NUMBERS else float(text) for text in texts]
    assert [ad["X"] for ad in scanned(Rows(PADDING + block + PADDING, False), Attributes(numbers=("X",)))] == expected


@pytest.mark.parametrize("size", [29, 30, 31, 32, 33, 62, 63, 64, 65, 200])
def test_long_names_that_differ_only_at_the_end(size):
    first, second = "n" * size + "a", "n" * size + "b"
    rows = Rows(PADDING + f"ClusterId = 1\n{first}=1\n{second}=2\n{first}\n".encode() + PADDING, False)
    assert list(scanned(rows, Attributes(numbers=(first, second)))) == [{first: 1, second: 2}]
    assert [line for line, _ in rows.problems] == [3]


def test_advice(report):
    exact = {
        "bps_job_label": '"a"',
        "RequestMemory": 4096,
        "ChirpPeakRssKb": 1000 * 1024,
        "ChirpUsageRunStart": "JobCurrentStartDate",
    }
    exact.update(
        ChirpPeakRssIsLowerBound="false", ExitCode=0, JobStatus=4, ResidentSetSize_RAW=1000, MemoryProvisioned=4096
    )
    cases = [
        ({}, 1152, "high", "Lower requestMemory from 4096 to 1152"),
        ({"RequestMemory": 1024}, 1152, "high", "Raise"),
        ({"ChirpPeakRssIsLowerBound": "true"}, 4096, "low", "lower bound"),
        ({"ChirpPeakRssKb": "undefined", "ResidentSetSize_RAW": 1000}, 4096, "low", "samples miss spikes"),
        ({"ChirpUsageRunStart": 1, "ResidentSetSize_RAW": 1000}, 4096, "low", "samples miss spikes"),
        (
            {"JobStatus": 3, "CompletionDate": 0, "LastJobStatus": 5, "LastHoldReasonCode": 34},
            8192,
            "low",
            "ran out of memory",
        ),
    ]
    for change, suggested, confidence, text in cases:
        data = history({**exact, **change})
        (group,) = report(data)["groups"]
        assert (group["suggested_request_mb"], group["confidence"], text in group["advice"][0]) == (
            suggested,
            confidence,
            True,
        )
        assert yaml.safe_load(report(data, form="bps")) == {
            "pipetask": {} if suggested == 4096 else {"a": {"requestMemory": suggested}}
        }


def test_users_text_stays_text(report):
    measured = {"ChirpPeakRssKb": 1, "ChirpUsageRunStart": "JobCurrentStartDate", "ChirpPeakRssIsLowerBound": "false"}
    measured.update(ExitCode=0, JobStatus=4)
    data = history(*({"bps_job_label": '"' + label.replace('"', '\\"') + '"', **measured} for label in NASTY))
    assert (
        sorted(group["group"] for group in report(data)["groups"])
        == sorted(NASTY)
        == sorted(yaml.safe_load(report(data, form="bps"))["pipetask"])
    )
    assert "'" + NASTY[0] in [row["group"] for row in csv.DictReader(io.StringIO(report(data, form="csv")))]
    table = report(data, form="table")
    assert ("\x1b" in table, "\\x1b[2J[bold]x[/bold] :smile:" in table) == (False, True)
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page := report(data, form="html"))
    assert page.count("<script") == 1
    assert (tags & {"link", "img"}, NASTY[1] in texts) == (set(), True)


def test_one_job_is_explained(report):
    text = report(DATA / "htcondor-8", "812.3", form="table")
    assert "Job       812.3 of user0: C:\\jobs\\sim.exe" in text
    assert "at least 488 MB of 489 MB requested (100%), sampled by HTCondor" in text
    assert "98% of the requested cores" in text
    report(DATA / "htcondor-8", "812.4", form="table", status=1)
    assert "still in the queue" in report.err


def test_standard_input_and_run_records_from_syslog(cli):
    record = cli("run", "--json", "--", sys.executable, "-c", "b'x' * (50 << 20)").stderr
    log = f"Jan 1 00:00:00 node sshd[1]: hello\nJan 1 00:00:01 node condor-hooks[2]: {record}"
    done = cli("report", "--format", "json", "--timings", input=log)
    assert json.loads(done.stdout)["groups"][0]["peak_max_kb"] == json.loads(record)["peak_rss_kb"]
    assert ("percentiles" in done.stderr, "warning" in done.stderr) == (True, False)


def test_progress_bar_on_a_terminal(report, monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(command, "_BAR_AFTER_SECONDS", 0)
    with open(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr("sys.stderr", terminal)
        report(CLEAN)
        assert b"300 jobs" in os.read(ours, 1 << 16)
    os.close(ours)
