"""`check` on submit files and DAGs that are then really submitted: what it passes runs, and each error happens."""

import json
import re
from pathlib import Path

import pytest

from harness import autosize
from harness.broken_dags import COMMON, DAGS
from harness.pool import Job, run, together, wait_for, write_executable
from harness.why import Answer, hooks

CONFIG = """
use POLICY : HOLD_IF_MEMORY_EXCEEDED
STARTER_UPDATE_INTERVAL = 2
STARTER_INITIAL_UPDATE_INTERVAL = 2
POLLING_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
DAGMAN_MAX_SUBMIT_ATTEMPTS = 1
has_numpy = true
STARTD_ATTRS = $(STARTD_ATTRS) has_numpy
JOB_TRANSFORM_NAMES = Grant
JOB_TRANSFORM_Grant @=end
  REQUIREMENTS Lab =?= "liver"
  SET Grant "g1"
@end
SUBMIT_REQUIREMENT_NAMES = Grant
SUBMIT_REQUIREMENT_Grant = Lab is undefined || Grant isnt undefined
SUBMIT_REQUIREMENT_Grant_REASON = strcat("The lab ", Lab, " has no grant.")
SYSTEM_PERIODIC_HOLD = Hours > 72
SYSTEM_PERIODIC_HOLD_REASON = "No job may ask for more than 72 hours."
"""
START = "executable = run.sh\nrequest_memory = 128\nshould_transfer_files = YES\nlog = log\n"
FILES = {"run.sh": "#!/bin/sh\n", "in/a b.dat": "", **{f"in/{number}.dat": "" for number in (0, 1, 3)}}
FILES |= {"dos.sh": "#!/bin/sh\r\ntrue\r\n", "bare.sh": "true\n", "names": "0\n1\n3\n", "more.inc": "+More = 1\n"}
RUNS, REFUSED, HELD, IDLE = "runs", "is refused", "is held", "stays idle"
# The lines after START, of which the first is to blame. Then the finding, and what really becomes of the jobs.
ERRORS = {
    "memory": ("request_memory = 16000 GB", "request", "", IDLE),
    "system": ('requirements = OpSysAndVer == "CentOS7"', "version", "CentOS7", IDLE),
    "typo": ("requirements = has_nunpy", "misspelt", "has_numpy", IDLE),
    "GPU": ("request_gpus = 1", "request", "any gpus", IDLE),
    "one item too large": ("request_cpus = $(n)\nqueue n in 1, 900", "request", "1 job", IDLE),
    "site's requirement": ('+Lab = "lung"', "refused", "The lab lung has no grant.", REFUSED),
    "site's hold": ("+Hours = 100\nrequirements = Hours < 0 || time() > QDate + 600", "policy", "72 hours", HELD),
    "one input of four": ("transfer_input_files = in/$(Process).dat\nqueue 4", "input", "in/2.dat", HELD),
    "two inputs": ("transfer_input_files = x, y", "input", "input files x and y do not exist", HELD),
    "standard input": ("input = in/00.dat", "input", "in/00.dat", HELD),
    "streamed error": ("error = logs/err\nstream_error = true", "output", "mkdir -p", HELD),
    "error's folder": ("error = logs/err\nshould_transfer_files = IF_NEEDED", "output", "mkdir -p", HELD),
    "no executable": ("executable = rnu.sh", "exec", "run.sh", REFUSED),
    "line ends": ("executable = dos.sh", "exec", "Windows", REFUSED),
    "no #!": ("executable = bare.sh", "exec", "#!", HELD),
    "architecture": ("executable = arm", "exec", "AARCH64", HELD),
    "syntax": ("request_cpus = 2 +", "submit", "Parse error", REFUSED),
    "no folder": ("initialdir = nowhere", "submit", "nowhere", REFUSED),
}
WARNINGS = {
    "misspelt command": ("reqest_cpus = 2", "unused", "request_cpus"),
    "unit": ("request_disk = 4", "unit", "request_disk = 4 GB"),
    "macro": ("arguments = $(sampel)\nsample = 1", "macro", "$(sample)"),
    "one output": ("output = out\nqueue 3", "shared_output", "3 jobs"),
}
SOUND = {
    "plain": "",
    "numpy": "requirements = has_numpy",
    "transformed": '+Lab = "liver"',
    "items": "transfer_input_files = in/$(n).dat\noutput = $(n).out\nqueue n from names",
    "matching": "transfer_input_files = $(f)\nqueue f matching in/?.dat",
    "space": "transfer_input_files = in/a b.dat, in/",
    "factory": "max_materialize = 1\nqueue 3",
    "include": "include : more.inc\nif defined big\n  request_memory = $(big)\nendif",
    "own variable": "spare = 1\narguments = $(other:x) $$(OpSys) $ENV(HOME)",
    "folder that HTCondor makes": "error = logs/err",
    "not sent": "executable = /bin/true\ntransfer_executable = false",
    "local": "universe = local",
    "initialdir": "initialdir = in\ntransfer_input_files = 0.dat",
    "metered": "include command : condor-hooks meter",
}


class Checked:
    def __init__(self, pool, files, *words):
        self.pool, self.folder, self.words = pool, pool.new_folder(), words
        for name, text in files.items():
            write_executable(self.folder / name, text)
        program = bytearray(Path("/bin/true").read_bytes())
        program[18] = 183  # its header now says that it is for ARM
        (self.folder / "arm").write_bytes(program)
        run("chown", "-R", "submitter:", self.folder)
        before = set(self.folder.rglob("*"))
        done = hooks("check", "--json", *words, cwd=self.folder, check=False)
        assert (done.stderr, set(self.folder.rglob("*"))) == ("", before)
        self.status, self.whole = done.returncode, json.loads(done.stdout)
        self.findings = self.whole["findings"]

    def printed(self, **options):
        return hooks("check", *self.words, cwd=self.folder, check=False, **options).stdout

    def submit(self):
        """Its last job, or None if it is refused."""
        done = run("condor_submit", *self.words, user="submitter", cwd=self.folder, check=False)
        found = re.search(r"submitted to cluster (\d+)", done.stdout)
        return None if done.returncode else Job(self.pool, f"{found[1]}.{self.whole['jobs'] - 1}", self.folder)


def checked(pool, lines, *words):
    text = f"{START}{lines}\n{'' if 'queue' in lines else 'queue'}\n"
    return Checked(pool, {**FILES, "job.sub": text}, "job.sub", *words)


def in_queue(job):
    return set(run("condor_q", "-allusers", job.id.partition(".")[0], "-af", "JobStatus").stdout.split())


def assert_runs(job):
    assert job.finished()["ExitCode"] == 0
    wait_for(lambda: not in_queue(job), "its siblings", 0.3)


def said(finding):
    return json.dumps(finding)


@pytest.fixture(autouse=True)
def _site(pool):
    pool.set_up(config=CONFIG)


def for_each(cases, test):
    for name, result in together({name: lambda name=name: test(name) for name in cases}, most=4).items():
        assert (name, result.exception()) == (name, None)


@pytest.mark.parametrize("name", ERRORS)
def test_each_error_is_found_on_its_line_and_really_happens(pool, name):
    lines, cause, words, fate = ERRORS[name]
    case = checked(pool, lines)
    finding = next(each for each in case.findings if each["cause"] == cause)
    assert (case.status, finding["level"], finding["line"], words in said(finding)) == (1, "error", 5, True)
    assert "job.sub:5: error: " in case.printed()
    job = case.submit()
    assert (job is None) == (fate == REFUSED)
    if fate == HELD:
        wait_for(lambda: in_queue(job) == {"5"}, "the hold", 0.3)
    if fate == IDLE:
        assert_runs(checked(pool, "priority = -1").submit())
        wait_for(lambda: in_queue(job) == {"1"}, "those that can run", 0.3)
    if job:
        assert cause in [each["cause"] for each in Answer(job.id.partition(".")[0]).causes]


def test_what_is_only_warned_of_runs(pool):
    def test(name):
        lines, cause, words = WARNINGS[name]
        case = checked(pool, lines)
        (finding,) = case.findings
        assert (case.status, finding["level"], finding["cause"], finding["line"]) == (0, "warning", cause, 5)
        assert words in said(finding)
        assert_runs(case.submit())

    for_each(WARNINGS, test)


def test_what_passes_runs(pool):
    def test(name):
        case = checked(pool, SOUND[name])
        assert (case.status, case.findings, case.whole["left_out"]) == (0, [], [])
        assert_runs(case.submit())

    for_each(SOUND, test)
    assert checked(pool, SOUND["items"]).printed() == "Nothing wrong in 3 jobs, which 1 machine would take.\n"


def test_a_missing_folder_for_the_log_is_named_only_if_the_log_is_lost(pool):
    case = checked(pool, "log = logs/log")
    assert_runs(case.submit())
    assert [each["level"] for each in case.findings] == ([] if (case.folder / "logs/log").exists() else ["warning"])


@pytest.mark.parametrize(("mode", "is_usable"), [("1733", True), ("700", False)])
def test_another_users_folder_need_not_be_readable_and_is_not_to_be_made(pool, mode, is_usable):
    run("install", "-d", "-m", mode, f"/home/drop-{mode}")
    case = checked(pool, f"error = /home/drop-{mode}/err\nshould_transfer_files = IF_NEEDED")
    assert [(each["level"], each["commands"]) for each in case.findings] == ([] if is_usable else [("error", [])])
    job = case.submit()
    if is_usable:
        assert_runs(job)
    else:
        wait_for(lambda: in_queue(job) == {"5"}, "the hold", 0.3)


def test_macros_and_appended_lines_count(pool):
    lines = "transfer_input_files = in/$(n).dat"
    assert [checked(pool, lines, f"n={number}").status for number in (1, 2)] == [0, 1]
    assert checked(pool, "", "-append", "request_cpus = 900").findings[0]["cause"] == "request"


@pytest.mark.parametrize("saved", ["\ufeff{}", "{}\r\n", "\n\n{}  "], ids=["mark", "line ends", "spaces"])
def test_a_file_as_people_save_it_gets_what_condor_submit_does(pool, saved):
    text = f"{START}transfer_input_files = in/a b.dat\nqueue"
    text = saved.format(text.replace("\n", "\r\n") if "\r" in saved else text)
    case = Checked(pool, {**FILES, "my job.sub": text}, "my job.sub")
    job = case.submit()
    assert case.status == (job is None)
    if job:
        assert_runs(job)
    else:
        assert "byte-order mark" in said(case.findings[0])


def test_htcondors_own_transforms_hide_nothing(pool):
    pool.set_up(config="# as it is shipped")
    case = checked(pool, "request_cpus = 900")
    assert (case.status, case.whole["left_out"]) == (1, [])


def test_with_no_pool_it_checks_the_files_and_says_what_it_left_out(pool):
    away = {"_CONDOR_COLLECTOR_HOST": "127.0.0.1:9", "_CONDOR_SCHEDD_ADDRESS_FILE": "/nowhere"}
    printed = checked(pool, "request_gpus = 1\ninput = in/2.dat").printed(env=away)
    assert ("in/2.dat" in printed, "GPU" in printed, "Not checked: " in printed) == (True, False, True)


def test_the_past_speaks_against_a_request(pool):
    pool.set_up("job-usage", config=CONFIG)
    small = autosize.hog(pool, 200, 128, "small", MY_AutoSize=None)
    large = [autosize.hog(pool, 20, 2048, "large", MY_AutoSize=None) for _ in range(3)]
    small.wait_for_event("Job was held")
    for job in large:
        job.finished()
    for job, words in ((small, "may run out of memory"), (large[0], "used under a tenth")):
        (finding,) = json.loads(hooks("check", "--json", "job.sub", cwd=job.folder).stdout)["findings"]
        assert (finding["level"], words in finding["sentence"], len(finding["lines"])) == ("warning", True, 1)


def test_root_runs_nothing_of_a_users_file_as_root(pool):
    case = checked(pool, "include command : ./note.sh")
    write_executable(case.folder / "note.sh", "#!/bin/sh\nid -un >>/tmp/noted\n")
    hooks("check", "job.sub", cwd=case.folder, user=None)
    assert set(Path("/tmp/noted").read_text().split()) == {"submitter"}


BROKEN_DAGS = {
    "no script": ("script", "work.dag", 2),
    "no submit file": ("submit", "work.dag", 1),
    "wrong submit file": ("submit", "wrong.sub", 4),
    "no executable": ("exec", "wrong.sub", 1),
    "no parse": ("dag_file", "work.dag", 2),
    "no such node": ("dag_file", "work.dag", 3),
    "cycle": ("dag_file", "work.dag", 2),
    "held": ("input", "held.sub", 5),
    "held in a sub-DAG": ("input", "held.sub", 5),
    "no parse in a sub-DAG": ("dag_file", "inner.dag", 2),
}
MAKER = {
    "a b, c.sh": "",
    "make.sh": "#!/bin/sh\ntouch in.dat\necho 'JOB x good.sub' >later.dag\n",
    "make.sub": "executable = make.sh\nrequest_memory = 128\nshould_transfer_files = YES\nqueue\n",
    "each.sub": "executable = good.sh\nrequest_memory = $(mb)\nerror = $(JOB).err\ninput = $(file)\nqueue\n",
}
EACH = "".join(
    f'JOB n{n} each.sub\nVARS n{n} mb="128" file="{file}"\n' for n, file in enumerate(["good.sh", "a b, c.sh"])
)
SOUND_DAGS = {
    "made earlier": "JOB a make.sub\nJOB b held.sub\nSUBDAG EXTERNAL c later.dag\nPARENT a CHILD b c\n",
    "made by PRE": "JOB b held.sub\nSCRIPT PRE b make.sh\n",
    "variables": EACH,
    "splice, inline": "SPLICE s inner.dag\nJOB a {\nexecutable = good.sh\n}\nJOB n gone.sub NOOP\nPARENT s CHILD a\n",
}


def dag(pool, files):
    return Checked(pool, {**COMMON, **MAKER, "inner.dag": "JOB x good.sub\n", **files}, "work.dag")


def status_of_a_run(case):
    """That of `why --wait`, or condor_submit_dag's if that refuses it."""
    done = run("condor_submit_dag", "work.dag", user="submitter", cwd=case.folder, check=False)
    return done.returncode or hooks("why", "--wait", "work.dag", cwd=case.folder, check=False).returncode


def test_each_broken_dag_is_found_and_really_fails(pool):
    def test(name):
        case = dag(pool, DAGS[name])
        found = [(each["level"], each["cause"], Path(each["file"]).name, each.get("line")) for each in case.findings]
        assert (case.status, found) == (1, [("error", *BROKEN_DAGS[name])])
        assert status_of_a_run(case) in (1, 3)

    for_each(BROKEN_DAGS, test)


def test_each_dag_that_passes_succeeds(pool):
    def test(name):
        case = dag(pool, {"work.dag": SOUND_DAGS[name]})
        assert (case.status, case.findings, status_of_a_run(case)) == (0, [], 0)

    for_each(SOUND_DAGS, test)


def test_one_nodes_variables_are_to_blame(pool):
    more = 'JOB big each.sub\nVARS big mb="9000000" file="good.sh"\nJOB lost each.sub\nVARS lost mb="128" file="x"\n'
    case = dag(pool, {"work.dag": EACH + more})
    assert [(each["nodes"], each["line"]) for each in case.findings] == [(["big"], 2), (["lost"], 4)]


def test_a_pool_that_flocks_may_have_the_machine_tomorrow(pool):
    pool.set_up(config=f"{CONFIG}FLOCK_TO = 127.0.0.1:9")
    case = checked(pool, "request_gpus = 1")
    assert (case.status, [each["level"] for each in case.findings]) == (0, ["warning"])
    pool.set_up()
    pool.restart_schedd()  # until then its ad names the other pool
