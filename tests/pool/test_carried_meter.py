"""`condor-hooks meter` on a pool that has nothing of ours. Each job is compared with the same job without it."""

import json
import re

import pytest

from harness.pool import Job, container_image, moved_away, run, wait_for, write_executable
from harness.why import Answer, hooks

LINE = "include command : condor-hooks meter\n"
PROGRAM = """#!/usr/bin/perl
my $x = "x"; $x x= 200 << 20; undef $x;
print join("|", $0 =~ s{.*/}{}r, @ARGV), "\\n", <STDIN>, map { "$_\\n" } grep { -e } "in.dat", "in 2.dat";
print STDERR "$ENV{WORD}\\n";
open my $file, ">", "result"; print $file "done\\n";
select undef, undef, undef, 1.5;
kill 9, $$ if $ARGV[0] eq "die";
exit 7;
"""
FILES = {"analyse": PROGRAM, "in.dat": "read\n", "in 2.dat": "", "sub/x": "", '5"/analyse': PROGRAM}
START = "executable = analyse\noutput = out\nerror = err\nlog = log\nrequest_memory = 512\nenvironment = WORD=é\n"
SENT = "should_transfer_files = YES\n"
CASES = {
    "old arguments": f'{SENT}arguments = one \\"two\\" 3\ninput = in.dat',
    "new arguments": f'{SENT}arguments = "-a \'b c\' \'\'  ""d"" $(Process)"',
    "inputs": f"{SENT}transfer_input_files = in.dat, in 2.dat\ntransfer_output_files = result",
    "no transfer": "should_transfer_files = NO",
    "if needed": "",
    "installed": f"{SENT}executable = /opt/analyse\ntransfer_executable = false",
    "initialdir": f"{SENT}initialdir = sub",
    "signal": f"{SENT}arguments = die",
    "item": f"{SENT}executable = $(program)\nqueue program in analyse",
    "an input that is an item": f"{SENT}transfer_input_files = $(data)\nqueue data in in.dat",
    "made late": f"{SENT}max_idle = 1\ntransfer_input_files = in.dat",
    "an input made late": f"{SENT}max_idle = 1\ntransfer_input_files = $(data)\nqueue data in in.dat",
    "made late, no transfer": "should_transfer_files = NO\nmax_materialize = 1",
}
# Some of condor_submit's macros read freed memory. Filled with quotes, that breaks the submit every time.
SPOILS_FREED_MEMORY = ("env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0", "MALLOC_PERTURB_=34")


@pytest.fixture(autouse=True)
def _bare(pool):
    write_executable("/opt/analyse", PROGRAM)
    pool.set_up()


def folder_with(pool, files):
    folder = pool.new_folder()
    for name, text in {**FILES, **files}.items():
        write_executable(folder / name, text)
    run("chown", "-R", "submitter:", folder)
    return folder


def submit(pool, lines, how, *options):
    lines, _, items = lines.partition("queue")
    folder = folder_with(pool, {"job.sub": f"{START}{lines}\n{LINE * (how == 'line')}queue{items}\n"})
    prefix = ("condor-hooks", "meter", "--") if how == "prefix" else ()
    command = (*prefix, "condor_submit", "-terse", *options, "job.sub")
    done = run(*SPOILS_FREED_MEMORY, *command, user="submitter", cwd=folder)
    assert done.stderr == ""
    return Job(pool, done.stdout.split()[0], folder)


def seen_by_its_owner(job):
    ad = job.finished()
    paths = (path for path in job.folder.rglob("*") if path.name not in ("job.sub", "log", ".condor-hooks-meter"))
    files = {str(path.relative_to(job.folder)): path.read_text() for path in paths if path.is_file()}
    return ad["ExitCode"], ad["ExitSignal"], ad["NumJobStarts"], files


def has_its_peak(job):
    ad = job.finished()
    return ad["ChirpUsageIsFinal"] is True and 200 * 1024 < ad["ChirpPeakRssKb"] < 230 * 1024


@pytest.mark.parametrize("name", CASES)
def test_the_job_is_the_same_and_has_its_peak(pool, name):
    control, *metered = (submit(pool, CASES[name], how) for how in (None, "line", "prefix"))
    for job in metered:
        assert seen_by_its_owner(job) == seen_by_its_owner(control)
        assert has_its_peak(job), job.finished()


def test_a_program_that_is_an_item_of_a_job_made_late_runs_the_same(pool):
    lines = f"{SENT}max_idle = 1\nexecutable = $(program)\nqueue program in analyse"
    control, job = submit(pool, lines, None), submit(pool, lines, "line")
    assert seen_by_its_owner(job) == seen_by_its_owner(control)
    assert has_its_peak(job) or pool.version < (24, 0)


def test_a_spooled_job_is_the_same_and_has_its_peak(pool):
    control, job = (submit(pool, SENT, how, "-spool") for how in (None, "line"))
    for each in (control, job):
        each.wait_in_queue(lambda ad: ad["JobStatus"] == 4, "its end")
        run("condor_transfer_data", each.id, user="submitter")
        each.do("condor_rm")
    assert seen_by_its_owner(job) == seen_by_its_owner(control)
    assert has_its_peak(job)


def test_one_small_file_is_sent_and_the_tools_see_the_users_program(pool):
    control, job = submit(pool, SENT, None), submit(pool, SENT, "line")
    assert 0 < job.finished()["BytesRecvd"] - control.finished()["BytesRecvd"] < 300_000
    (group,) = json.loads(hooks("report", "--format", "json", job.id.partition(".")[0]).stdout)["groups"]
    assert group["group"].endswith("/analyse")
    assert "condor-hooks-meter" not in json.dumps(Answer(job.id).whole)


def test_in_a_container(pool):
    image, config = container_image()
    pool.set_up(config=config)
    lines = f"{SENT}container_image = {image}\ntransfer_container = false\n"
    perl = "executable = /usr/bin/perl\narguments = analyse\ntransfer_input_files = analyse\n"
    for more in (
        f'container_image = "{image}"',
        f"{perl}transfer_executable = false",
        f"{perl}container_image = $(image)\nmax_idle = 1\nqueue image in {image}",
    ):
        control, job = submit(pool, lines + more, None), submit(pool, lines + more, "line")
        assert seen_by_its_owner(job) == seen_by_its_owner(control)
        assert has_its_peak(job), job.finished()


def test_with_no_python_the_job_runs_unmetered(pool):
    control, job = submit(pool, SENT, None), submit(pool, f"{SENT}hold = true", "line")
    with moved_away("/usr/bin/python3"):
        job.do("condor_release")
        assert seen_by_its_owner(job) == seen_by_its_owner(control)
    assert job.finished()["ChirpPeakRssKb"] is None


def test_where_the_pool_has_a_meter_the_job_is_metered_once(pool):
    pool.set_up("job-usage")
    job = submit(pool, SENT, "line")
    assert has_its_peak(job)
    assert [record["route"] for record in job.records()] == ["wrapper"]


def test_a_vacated_job_gets_its_signal_and_runs_again(pool):
    script = "#!/bin/sh\n[ -e saved ] && exit 4\ntrap 'touch saved; exit 1' TERM\necho ready\nsleep 600 & wait\n"
    lines = f"{SENT}executable = trap\nwhen_to_transfer_output = ON_EXIT_OR_EVICT\nstream_output = true\n"
    folder = folder_with(pool, {"trap": script, "job.sub": f"{START}{lines}{LINE}queue\n"})
    job = Job(pool, run("condor_submit", "-terse", "job.sub", user="submitter", cwd=folder).stdout.split()[0], folder)
    job.wait_for_output("ready")
    job.do("condor_vacate_job")
    assert job.finished()["ExitCode"] == 4


def test_what_it_cannot_meter_is_submitted_as_written(pool):
    for lines in ("universe = local", f'{SENT}transfer_input_files = "in.dat"', 'executable = 5"/analyse'):
        control, job = (submit(pool, f"{lines}\nhold = true", how).queued() for how in (None, "prefix"))
        assert (job["Cmd"].endswith("/analyse"), job["TransferInput"]) == (True, control["TransferInput"])
    pool.drain_queue()


@pytest.mark.parametrize("is_inline", [False, True])
def test_one_prefix_meters_a_whole_dag(pool, is_inline):
    node = f"{START}{SENT}output = $(JOB).out\nqueue\n"
    files = {"node.sub": node, "inner.dag": "JOB c node.sub\n"}
    files["work.dag"] = "JOB a node.sub\nSUBDAG EXTERNAL b inner.dag\n"
    files["inner.dag"] += "JOB d {\n executable = analyse\n}\n" * is_inline
    folder = folder_with(pool, files)
    done = hooks("meter", "--", "condor_submit_dag", "work.dag", cwd=folder)
    cluster = re.search(r"to cluster (\d+)", done.stdout)[1]
    Job(pool, f"{cluster}.0", folder).finished()
    query = ("condor_history", "-constraint", f"ClusterId > {cluster} && JobUniverse == 5", "-af", "ExitCode")
    wait_for(lambda: run(*query).stdout.split() == ["7"] * (2 + is_inline), "the nodes")
    is_metered = not is_inline or pool.version >= (24, 1)
    assert set(run(*query[:-1], "ChirpPeakRssKb > 200 * 1024").stdout.split()) == {
        "true" if is_metered else "undefined"
    }
    assert ("without the meter" in done.stderr) != is_metered
