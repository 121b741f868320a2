"""`why` and `meter` with real Snakemake and bps. The managers' own accounts are printed beside ours."""

import json
import re

import pytest

from harness.managers import PYTHON, as_user, write_files
from harness.pool import PROJECT, run, write_executable
from harness.why import Answer, hooks, said

# The bindings from PyPI cannot prove a user to a 23.9 schedd through the file system.
CONFIG = "SEC_DEFAULT_AUTHENTICATION_METHODS = FS CLAIMTOBE"
OPTIONS = "--executor htcondor --jobs 4 --scheduler greedy --seconds-between-status-checks 1 --keep-going"
BROKEN = """
rule all:
  input: "a", "b", "c"
rule align:
  output: "a"
  log: "align.log"
  resources: mem_mb=700
  shell: "[ -e mended ] && /bin/touch a || {{ echo 'index is missing' >{log}; exit 2; }}"
rule count:
  output: "b"
  shell: "[ -e mended ] && /bin/touch b || {{ echo 'no such column' >&2; exit 2; }}"
rule fine:
  output: "c"
  shell: "/bin/touch c"
"""


@pytest.fixture
def folder(pool):
    pool.set_up(config=CONFIG)
    write_executable("/usr/bin/snakemake", f'#!/bin/sh\nexec {PYTHON} -m snakemake "$@"\n')
    return pool.new_folder()


def snakemake(folder, more=""):
    return as_user(folder, "sh", "-c", f"snakemake {OPTIONS} {more} 2>&1; echo $?").stdout


def peaks_mb(folder):
    wanted = f'substr(Iwd, 0, {len(str(folder))}) == "{folder}" && JobUniverse == 5'
    return sorted(map(int, run("condor_history", "-constraint", wanted, "-af", "ChirpPeakRssKb / 1024").stdout.split()))


def test_each_rule_has_its_own_error_and_the_next_run_succeeds(folder):
    write_files(folder, {"Snakefile": BROKEN})
    assert snakemake(folder).endswith("\n1\n")
    print(hooks("why", "./", cwd=folder).stdout)
    answer = Answer("./", cwd=folder)
    by_rule = {rule: said(cause) for cause in answer.causes for rule in ("align", "count") if rule in said(cause)}
    assert (len(answer.causes), answer.whole["workflows"][0]["state"]) == (2, "failed")
    assert ("index is missing" in by_rule["align"], "no such column" in by_rule["count"]) == (True, True)
    assert "never reached HTCondor" in json.dumps(answer.whole)
    (folder / "mended").touch()
    assert snakemake(folder).endswith("\n0\n")
    assert hooks("why", "--wait", "./", cwd=folder).returncode == 0


def test_one_setting_meters_a_snakemake_profile(folder):
    rule = f'rule big:\n  output: "a"\n  shell: "{folder}/task 200 1 && /bin/touch a"\n'
    write_files(folder, {"Snakefile": rule})
    setting = re.search(r"`(job_wrapper: .*?)`", (PROJECT / "docs/recipes.md").read_text())[1]
    write_executable(folder / "profile/config.yaml", f"default-resources:\n  {setting}\n")
    hooks("meter", cwd=folder)
    printed = snakemake(folder, "--profile profile --set-resources big:htcondor_request_mem_mb=1024")
    assert printed.endswith("\n0\n"), printed
    assert [200 < peak < 500 for peak in peaks_mb(folder)] == [True]
    report = json.loads(hooks("report", "./", "--format", "json", cwd=folder).stdout)
    assert [group["group"] for group in report["groups"]] == ["big"]


def test_a_metered_bps_run_that_fails(folder):
    write_files(folder, {"memory.yaml": "numberOfRetries: 0\nrequestMemory: 1024\n"})
    sizes = json.dumps({"isr": (200, 2), "calibrate": ("oops", 2)})
    program = (PYTHON, PROJECT / "tests/programs/bps_dag.py", folder / "task", sizes, "submit")
    as_user(folder, "condor-hooks", "meter", "--", *program)
    done = hooks("why", "--wait", "./", cwd=folder, check=False)
    dagman = "$(condor_history -constraint 'JobUniverse == 7' -limit 1 -af ClusterId)"
    theirs = f"{PYTHON} /opt/managers/bin/bps report --id {folder}; htcondor dag status {dagman}"
    print(done.stdout, done.stderr, as_user(folder, "sh", "-c", f"({theirs}) 2>&1; true").stdout, sep="\n")
    assert (done.returncode, "has failed: 2 of 4 nodes done" in done.stdout) == (3, True)
    (cause,) = Answer("./", cwd=folder).causes
    assert (cause["count"], "calibrate" in said(cause), "'oops'" in said(cause)) == (2, True, True)
    assert [200 < peak < 230 for peak in peaks_mb(folder)] == [False, False, True, True]
