"""What users really bring: logs, folders, DAGs, long constraints and damaged ads."""

import json
import shutil

import pytest
import yaml

from condor_hooks.classads import Expression, parse_ad
from condor_hooks.cli import main
from condor_hooks.jobs.ad import Attributes
from condor_hooks.jobs.problems import Problems
from condor_hooks.jobs.read import read
from condor_hooks.trigger.records import job_record
from harness.ads import START, finished, held, text_of
from harness.pool import PROJECT

CASES = PROJECT / "tests/data/cases"
ENDS = "005 ({0}.000.000) 2026-03-02 11:00:00 Job terminated.\n\t(1) Normal termination (return value 0)\n" + (
    "\t\tUsr 0 00:59:00, Sys 0 00:00:00  -  Run Remote Usage\n" * 4 + "\t0  -  Run Bytes Sent By Job\n" * 4 + "...\n"
)


def logged(cluster, note="", events=ENDS):
    return (
        f"000 ({cluster}.000.000) 2026-03-02 10:00:00 Job submitted from host: <192.0.2.1:9618>\n{note}...\n"
        f"001 ({cluster}.000.000) 2026-03-02 10:01:00 Job executing on host: <192.0.2.2:9618>\n...\n"
    ) + events.format(cluster)


@pytest.fixture
def report(tmp_path, capsys):
    def run(source, *words, status=0, form="json"):
        if isinstance(source, (list, str)):
            (tmp_path / "input").write_bytes(text_of(source) if isinstance(source, list) else source.encode())
            source = tmp_path / "input"
        assert main(["report", str(source), *map(str, words), "--format", form]) == status
        out, run.err = capsys.readouterr()
        return json.loads(out)["groups"] if form == "json" and out else out

    return run


def sizes(groups):
    return {group["group"]: group["jobs"] for group in groups}


def snakemake(rule, number, **changes):
    return finished(**{"request": 4096, "JobBatchName": f"{rule}-{number}", "Args": "-m snakemake", **changes})


def test_a_log_of_one_job_clusters_is_one_group(report):
    assert [group["jobs"] for group in report("".join(map(logged, range(1, 87))))] == [86]


def test_a_dags_log_has_its_steps(report):
    names = [f"{step}_{organ}" for step in ("align", "sort") for organ in ("liver", "lung", "skin")]
    log = "".join(logged(number, f"    DAG Node: {name}\n") for number, name in enumerate(names, 1))
    assert sizes(report(log)) == {"align": 3, "sort": 3}


def test_a_dag_file_is_read_through_its_log_and_names_the_steps(report, tmp_path):
    (tmp_path / "w.dag").write_text("JOB A fit.sub\nJOB B fit.sub\nJOB C plot.sub\n")
    log = "".join(logged(number, f"    DAG Node: {name}\n") for number, name in enumerate("ABC", 1))
    (tmp_path / "w.dag.nodes.log").write_text(log)
    assert sizes(report(tmp_path / "w.dag")) == {"fit": 2, "plot": 1}


def test_a_dag_that_has_not_run_is_refused(report, tmp_path):
    (tmp_path / "w.dag").write_text("JOB A fit.sub\n")
    report(tmp_path / "w.dag", status=2)
    assert "has not run" in report.err


def test_a_folder_of_logs_is_read_and_a_programs_own_log_is_not(report, tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(1, 4):
        (tmp_path / f"logs/fit.{number}.log").write_text(logged(number))
    (tmp_path / "logs/program.log").write_text("starting\n")
    assert sizes(report(tmp_path / "logs")) == {"fit": 3}


def test_a_released_job_is_no_longer_held(report, tmp_path):
    shutil.copy(CASES / "memory-hold.log", tmp_path / "log")
    with (tmp_path / "log").open("a") as log:
        log.write("013 (100.000.000) 2026-03-02 10:05:00 Job was released.\n\tvia condor_release\n...\n")
    assert report(tmp_path / "log")[0]["held"] == 0


def test_an_earlier_runs_peak_stays_when_the_rerun_logs_none(report):
    first_run = (CASES / "evicted-twice.log").read_text().partition("004 (")[0]
    evicted = "022 ({0}.000.000) 2026-03-02 10:30:00 Job disconnected\n...\n"
    (group,) = report(first_run + evicted.format(100) + ENDS.format(100))
    assert group["peak_max_kb"] == 7000 * 1024


def test_a_record_gives_the_report_that_its_ad_gives(report):
    ads = [snakemake("align", number, RemoteWallClockTime=900, NumJobStarts=2, DiskUsage=99) for number in range(3)]
    ads += [finished(request=Expression("1024 * (NumJobStarts + 1)"), MemoryProvisioned=1024, ToilJobName="trim")]
    records = [job_record(parse_ad(text)) for text in text_of(ads).split(b"\n\n")[:-1]]
    assert report("".join(f"{json.dumps(record)}\n" for record in records)) == report(ads)


def test_batch_takes_the_name_that_the_report_shows(report):
    assert sizes(report([snakemake("align", 1), snakemake("sort", 2)], "--batch", "align")) == {"align": 1}


def test_by_owner_gives_no_one_request_for_unlike_work(report):
    (group,) = report(CASES / "toil-steps.ads", "--by", "Owner")
    assert "suggested_request_mb" not in group
    assert group["paste"] == []


def test_advice_is_against_what_the_submitter_wrote(report):
    ads = [finished(60, 128, AutoSizeOriginalMemory=3000, AutoSizeMemory=128)] * 3
    assert "from 3000 to 128" in report(ads)[0]["advice"][0]


def test_each_held_job_is_given_more_than_stopped_it(report):
    assert "condor_qedit 2.0 RequestMemory 4096" in report([held(1024), held(2048)])[0]["paste"]


def test_a_run_near_its_time_limit_is_named(report):
    assert "92% of its limit" in " ".join(report([finished(seconds=3300, AllowedExecuteDuration=3600)])[0]["advice"])


def test_htcondors_own_gpu_figure_shows_an_idle_gpu(report):
    assert report([finished(RequestGPUs=1, GPUsAverageUsage=0.0)])[0]["idle_gpu_jobs"] == 1


def test_snakemake_gets_one_flag_for_all_rules(report):
    flags = {line for group in report([snakemake("align", 1), snakemake("sort", 2)]) for line in group["paste"]}
    assert flags == {"--set-resources align:htcondor_request_mem_mb=384 sort:htcondor_request_mem_mb=384"}


def test_and_a_profile(report):
    profile = yaml.safe_load(report([snakemake("align", 1)], form="snakemake"))
    assert profile == {"set-resources": {"align": {"htcondor_request_mem_mb": 384}}}


def test_no_line_sets_a_whole_rule_from_a_part_of_its_jobs(report):
    groups = report([snakemake("align", 1), snakemake("align", 2, peak_mb=9000, request=32768)])
    assert [group["paste"] for group in groups] == [[], []]


@pytest.mark.parametrize("terms", [401, 5000])
def test_a_long_list_of_clusters_is_a_constraint(report, terms):
    constraint = " || ".join(f"ClusterId == {number}" for number in range(2, terms + 2))
    assert report([finished()] * 3, "--constraint", constraint)[0]["jobs"] == 2


def test_and_may_be_given_as_words(report):
    assert report([finished()] * 3, *range(2, 5002))[0]["jobs"] == 2


@pytest.mark.parametrize("constraint", ["1" + "+1" * 500, "a" + "||a" * 200_000, "(" * 999 + "1" + ")" * 999], ids=len)
def test_a_constraint_past_the_limit_is_refused(report, constraint):
    report([finished()], "--constraint", constraint, status=2)
    assert "which is the limit" in report.err


@pytest.mark.parametrize("text", ["1" + "+1" * 500, "1" + "+1" * 200_000, "RequestMemory + 1", "{1}"], ids=len)
def test_one_bad_request_does_not_cost_the_other_jobs(report, text):
    groups = report([finished(), finished(request=Expression(text)), finished()])
    assert sum(group["jobs"] for group in groups) == 3
    assert groups[0]["suggested_request_mb"] == 384


def test_nor_does_deeply_nested_xml(report):
    ad = '<c><a n="ClusterId"><i>1</i></a><a n="X">{}</a></c>'
    (group,) = report(f"<classads>{ad.format('<l>' * 5000 + '</l>' * 5000)}{ad.format('<i>1</i>')}</classads>")
    assert group["jobs"] == 1
    assert "which is the limit" in report.err


@pytest.mark.parametrize(
    "saved_as",
    [str, lambda value: value * 1000 if isinstance(value, int) and value >= START else value],
    ids=["text", "milliseconds"],
)
def test_json_as_databases_give_it_has_the_clean_result(report, saved_as):
    ad = {"ClusterId": 1, "ProcId": 0, **finished()}
    assert report(json.dumps([{name: saved_as(value) for name, value in ad.items()}])) == report(json.dumps([ad]))


def test_text_that_is_no_number_is_reported(report):
    report([finished(request="4 GB")])
    assert "RequestMemory = '4 GB' is no number" in report.err


def test_more_groups_than_16_bits_can_number(report):
    history = "".join(f"ClusterId = {number}\nJobStatus = 1\n\n" for number in range(1, 70_001))
    assert [group["jobs"] for group in report(history, "--max-groups", 1)] == [1, 69_999]


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(
    ("lines", "is_kept"),
    [(70_000, True), (1_500_000, False)],
    ids=["many names", "too large"],
)
def test_one_huge_ad_never_costs_the_rest(tmp_path, place, lines, is_kept):
    ads = [f"ClusterId = {cluster}\nProcId = 0\nJobStatus = 4\n" for cluster in (1, 2, 3)]
    ads[place] += "".join(f"Name{number} = 1\n" for number in range(lines))
    (tmp_path / "history").write_text("".join(f"{ad}***\n" for ad in ads))
    problems = Problems()
    found = [ad["ClusterId"] for ad in read([tmp_path / "history"], Attributes(numbers=("ClusterId",)), problems)]
    assert found == [cluster for cluster in (1, 2, 3) if is_kept or cluster != place + 1]
    assert problems.count == (0 if is_kept else 1)
