"""What a user reads in the terminal, and what they get by pasting it."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

import pytest
import yaml

from condor_hooks.cli import main
from harness.made_workflow import as_history, bps_workflow, held, held_for_memory, job, rescued

NO_OUTPUT = (12, 2, "Transfer output files failure: reading from file /scratch/out.root: No such file or directory")


@pytest.fixture
def report(tmp_path, capsys):
    def run(ads, *words):
        (tmp_path / "history").write_text(as_history(ads))
        assert main(["report", str(tmp_path / "history"), *words]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def screen(cli, tmp_path):
    """The lines that a terminal of this size is sent."""

    def run(ads, rows, columns):
        (tmp_path / "history").write_text(as_history(ads))
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        with cli.start("report", "history", stdout=theirs, env={"TERM": "xterm"}) as process:
            os.close(theirs)
            sent = b""
            with contextlib.suppress(OSError):  # which is how a terminal tells of its end
                while chunk := os.read(ours, 1 << 16):
                    sent += chunk
        os.close(ours)
        assert process.returncode == 0
        return re.sub(r"\x1b\[[\d;]*m", "", sent.decode()).splitlines()

    return run


def section(text, title):
    return text.partition(f"\n{title}\n")[2].partition("\n\n")[0]


def rule(name, number, peak_mb, **more):
    return job(peak_mb, 4096, JobBatchName=f"{name}-{number}", Args="-m snakemake --target-jobs x", **more)


def pasted_yaml(text):
    """Every line that looks like bps's YAML, as by a user who pastes them all."""
    return "\n".join(line for line in text.splitlines() if re.fullmatch(r'pipetask:| +"\w+":| +request\w+: \d+', line))


def test_what_went_wrong_comes_first_then_the_changes_then_the_tables(report):
    text = report(bps_workflow())
    places = [text.index(words) for words in ("ran out of memory", "exit code 1", "8192 → 1280", "Peak memory")]
    assert places == sorted(places)


def test_a_change_gives_its_step_both_values_and_the_reason(report):
    text = report([job(300, 4096, bps_job_label="isr") for _ in range(5)])
    assert "- isr: requestMemory 4096 → 384 MB. The largest peak was 300 MB." in section(text, "What to change")


def test_the_answer_is_still_on_a_small_screen_when_the_command_ends(screen):
    in_sight = "\n".join(screen(bps_workflow(), 30, 100)[-29:])
    for words in ("What went wrong", "8192 → 1280", "requestMemory: 1280", "condor_release", "| less"):
        assert words in in_sight


def test_a_tall_screen_gets_every_table_and_none_is_too_wide_for_it(screen):
    lines = screen(bps_workflow(), 200, 60)
    assert "Sources and waste" in lines
    assert max(len(line) for line in lines if "condor_" not in line) <= 60  # a command is never wrapped
    assert not any("…" in line for line in lines)


def test_held_jobs_get_no_memory_advice_that_does_not_apply(report):
    text = report([held(*NO_OUTPUT, ChirpPeakRssKb=9000) for _ in range(3)])
    assert "out.root" in section(text, "What went wrong")
    assert "request_memory" not in text


def test_one_cause_in_many_steps_is_told_once(report):
    wrong = section(report([held(*NO_OUTPUT, JobBatchName=name) for name in "abcde"]), "What went wrong")
    assert wrong.startswith("- a, b, c and 2 more: 5 jobs are held")
    assert wrong.count("out.root") == 1


def test_each_limit_that_stopped_jobs_has_its_own_count(report):
    text = report([*(held_for_memory(1024) for _ in range(6)), held_for_memory(8192, AutoSizeOriginalMemory=1024)])
    assert "7 jobs ran out of memory (6 at 1024 MB and 1 at 8192 MB)" in text


def test_a_held_job_can_be_released_even_where_its_group_gets_no_request(report):
    stopped = held_for_memory(512, JobBatchName="small")
    text = report([stopped, job(30_000, 40_000, JobBatchName="large")], "--by", "Owner")
    assert f"condor_qedit {stopped['ClusterId']}.0 RequestMemory 1024\n" in text


def test_stops_that_later_jobs_have_answered_come_after_what_still_needs_a_look(report):
    stopped = [held_for_memory(1024, JobStatus=3) for _ in range(3)]
    later = [job(2400, 16384, start=86_400), job(10, 16384, start=86_400, ExitCode=1)]
    first, second = section(report([*stopped, *later]), "What went wrong").splitlines()
    assert "exit code 1" in first
    assert second.endswith("Later jobs have shown what such jobs need.")


def test_rescued_jobs_are_named(report):
    saved = rescued(700, 512, 1024)
    text = report([saved, job(300, 512)])
    assert f"1 job ran out of memory, and then succeeded on a later run. Job {saved['ClusterId']}.0." in text


def test_the_snakemake_flag_is_printed_once_with_every_rule(report):
    names = [f"rule_{letter}" for letter in "abcdefg"]
    text = report([rule(name, number, 300) for name in names for number in range(3)])
    (flag,) = (line for line in text.splitlines() if "--set-resources" in line)
    assert sorted(flag.split()[1:]) == [f"{name}:htcondor_request_mem_mb=384" for name in names]


def test_jobs_that_are_named_share_one_snakemake_flag(report):
    jobs = [rule("align", 1, 300), rule("sort", 2, 900)]
    text = report(jobs, *(f"{each['ClusterId']}.0" for each in jobs))
    (flag,) = (line for line in text.splitlines() if "--set-resources" in line)
    assert {word.partition(":")[0] for word in flag.split()[1:]} == {"align", "sort"}


def test_all_the_yaml_that_is_printed_is_one_document(report):
    disk = {"RequestDisk": 1024, "ChirpPeakDiskKb": 4_000_000}
    labels = [f"task{letter}" for letter in "abcdefg"]
    pasted = pasted_yaml(report([job(300, 4096, bps_job_label=label, **disk) for label in labels]))
    requests = {"requestMemory": 384, "requestDisk": 4896}
    assert yaml.safe_load(pasted) == {"pipetask": dict.fromkeys(labels, requests)}


def test_grouping_by_owner_and_label_keeps_the_bps_line(report):
    text = report([job(300, 4096, bps_job_label="isr") for _ in range(3)], "--by", "Owner,bps_job_label")
    assert yaml.safe_load(pasted_yaml(text)) == {"pipetask": {"isr": {"requestMemory": 384}}}


def test_no_line_lowers_a_step_below_what_its_other_jobs_need(report):
    ads = [job(peak, 4096, bps_job_label="isr", bps_run=run) for run, peak in (("trial", 300), ("real", 3500))]
    assert pasted_yaml(report(ads, "--by", "bps_run")) == ""


@pytest.mark.parametrize(
    ("marks", "name", "line"),
    [
        ({"JobBatchName": "nf-ALIGN_(1)"}, "memory", "process { withName: 'ALIGN' { memory = 384.MB } }"),
        ({"ToilJobName": "trim"}, "memory", 'memory="384MiB"'),
        ({}, "request_memory", "request_memory = 384"),
    ],
)
def test_a_change_is_in_its_managers_own_words(report, marks, name, line):
    change = section(report([job(300, 4096, **marks) for _ in range(2)]), "What to change")
    assert f": {name} 4096 → 384 MB" in change
    assert change.endswith(f"\n    {line}")


@pytest.mark.parametrize(
    ("ads", "words"),
    [
        ([job(900, 1024, RequestDisk=1024, ChirpPeakDiskKb=4_000_000) for _ in range(2)], "request_disk = 4896 MB"),
        ([job(900, 1024, RequestCpus=8) for _ in range(2)], "request_cpus = 1"),
        ([job(3500, 4096), *(job(300, 4096) for _ in range(40))], "95% of the jobs fit in 384 MB"),
    ],
    ids=["disk", "cores", "spread"],
)
def test_the_top_does_not_say_nothing_while_there_is_other_advice(report, ads, words):
    change = section(report(ads), "What to change")
    assert words in change
    assert "no reason" not in change


def test_the_cores_of_a_job_that_was_suspended_are_counted_as_requested(report):
    ads = [job(900, 1024, RequestCpus=8, CumulativeSuspensionTime=1800, RemoteUserCpu=1700) for _ in range(2)]
    assert "Try 1 core in place of 8" in report(ads)


@pytest.mark.parametrize("is_flagged", [True, False])
def test_advice_on_cores_says_if_the_meter_may_have_missed_some_work(report, is_flagged):
    marks = {"RequestCpus": 8, "ChirpCpuSeconds": 3000, "ChirpCpuSecondsIsLowerBound": is_flagged}
    text = " ".join(report([job(900, 1024, **marks) for _ in range(2)]).split())
    assert ("CPU use is at least 11% of the requested cores" in text) == is_flagged
    assert ("may have missed work" in text) == is_flagged


def test_a_job_of_one_core_is_not_told_to_request_fewer(report):
    change = section(report([job(900, 1024, RemoteUserCpu=10) for _ in range(2)]), "What to change")
    assert "find what the work waits for" in change
    assert "request_cpus" not in change


def test_many_stops_do_not_crowd_out_the_most_wasteful_group(report):
    ads = [*(held_for_memory(512, JobBatchName=name) for name in "abcdef"), job(300, 65536, JobBatchName="hog")]
    assert "- hog: request_memory 65536 → 384 MB" in section(report(ads), "What to change")


def test_the_most_wasteful_group_is_explained_where_nothing_can_be_advised(report):
    brief = [job(None, 65536, 100, ResidentSetSize=9000, JobBatchName="hog") for _ in range(5)]
    change = section(report([*brief, job(300, 1024, JobBatchName="tidy")]), "What to change")
    assert "- hog: It left up to 8.9 GiB-hours unused, the most of any group. Keep request_memory" in change


def test_a_saving_counts_only_what_the_runs_really_held(report):
    """Autosize had lowered three of the four to 512 MB already, which leaves (8192 - 384) + 3 * (512 - 384) MB."""
    ads = [job(300, 8192), *(job(300, 512, AutoSizeOriginalMemory=8192) for _ in range(3))]
    assert "Saves 8.0 GiB-hours" in report(ads)


def test_a_tiny_saving_is_told_in_mb_a_job(report):
    change = section(report([job(20, 1024, seconds=1) for _ in range(2)]), "What to change")
    assert "Frees 896 MB a job." in change
    assert "GiB-hours" not in change


def test_a_lower_request_comes_with_a_warning_if_the_peaks_are_rising(report):
    assert "peaks are rising" in report([job(300 + 30 * n, 8192, start=600 * n) for n in range(30)])
    assert "peaks are rising" not in report([job(300 + 30 * (n * 7 % 10), 8192, start=600 * n) for n in range(30)])


def test_a_file_of_one_job_gets_its_timeline(report):
    text = report([job(800, 1024, 120, ChirpTimeline="1 30 120.0 1024:100,100,800,100 1:90,90,90,90")])
    assert "Timeline  ▁▁▇▁  memory, 0 to the request of 1024 MB" in text
    assert "Peak at   about 75 s into the run" in text


def running(peak_mb, **more):
    return job(peak_mb, 1024, JobStatus=2, ExitCode=None, CompletionDate=None, ChirpUsageIsFinal=False, **more)


def test_the_timeline_of_a_job_that_still_runs_says_where_it_ends(report):
    timeline = "1 1 3.0 1024:100,100,100 1:99,99,99"
    assert "As of     3 s into the run" in report([running(100, ChirpTimeline=timeline)])
    assert "As of" not in report([job(100, 1024, 3, ChirpTimeline=timeline)])


@pytest.mark.parametrize("count", [1, 3])
def test_a_running_job_near_its_limit_is_not_told_to_keep_its_request(report, count):
    text = " ".join(report([running(901) for _ in range(count)]).split())
    assert "reached up to 88% of request_memory, and may yet run out" in text
    assert "Keep" not in text


def test_nor_is_one_warned_whose_finished_siblings_peaked_there(report):
    assert "may yet run out" not in report([running(901), *(job(901, 1024) for _ in range(5))])


def test_spaces_and_joiners_are_shown_as_they_are(report):
    name = "a\u3000b\u200cc\u00a0d"
    assert f"- {name}: " in report([job(300, 4096, JobBatchName=name) for _ in range(2)])


def test_a_name_cannot_steer_the_terminal(report, tmp_path, capsys):
    history = as_history(job(300, 4096, JobBatchName="NAME", Owner="NAME") for _ in range(2))
    (tmp_path / "nasty").write_text(history.replace("NAME", "\x1b[2J\u202e[bold]x[/bold] :smile:"))
    assert main(["report", str(tmp_path / "nasty")]) == 0
    text = capsys.readouterr().out
    assert not {"\x1b", "\u202e"} & set(text)
    assert "\\x1b[2J\\u202e[bold]x[/bold] :smile:" in text
