"""The sentences for holds and removals. The reasons are those of HTCondor 23.9 and 25.14."""

import pytest

from condor_hooks.diagnosis.causes import explain
from condor_hooks.jobs.holds import Cause, Stop, stop_of

INPUT = "Transfer input files failure at access point ap while sending files to execution point {slot}. Details: "
OUTPUT = "Transfer output files failure at execution point {slot} while sending files to access point ap. Details: "
MISSING = ": (errno 2) No such file or directory"
EXECUTE = "Error from {slot}: Failed to execute '{scratch}/job.sh'"
SITUATIONS = {
    "input": (13, INPUT + "reading from file /home/a/my data.txt" + MISSING, "/home/a/my data.txt does not exist"),
    "locked input": (13, INPUT + "reading from file /d/x: (errno 13) Permission denied", "/d/x cannot be read"),
    "full machine": (
        13,
        INPUT + "writing to file {scratch}/x: (errno 28) No space left on device",
        "machine could not store the input file x",
    ),
    "url": (
        13,
        INPUT + "FILETRANSFER:1:non-zero exit (1) from curl. |Error: Not Found ( URL file = https://h/x?t=secret )|",
        "fetched from https://h/x: it was not found (404)",
    ),
    "output": (12, OUTPUT + "reading from file {scratch}/res.dat" + MISSING, "did not write the output file res.dat"),
    "output folder": (12, OUTPUT + "writing to file /gone/a" + MISSING, "/gone/a cannot be written"),
    "standard output": (
        7,
        "Error from {slot}: Failed to open '/gone/out' as standard output: No such file or directory (errno 2)",
        "/gone/out cannot be written",
    ),
    "executable": (6, EXECUTE + " with arguments {slot}: (errno=2: 'No such file')", "find the executable job.sh"),
    "wrapped": (
        26,
        "Failed to execute '/home/a/x': (errno=13: 'Permission denied')",
        "permission to execute /home/a/x",
    ),
    "format": (6, EXECUTE + ": (errno=8: 'Exec format error')", "job.sh is no program"),
    "interpreter": (6, EXECUTE + ": invalid interpreter (/opt/py) specified on first line (errno=2)", "start /opt/py"),
    "cgroup": (34, "Error from {slot}: Job has gone over cgroup memory limit of 2048 megabytes.", "limit of 2048 MB"),
    "duration": (47, "The job exceeded allowed execute duration of 00:01", "allowed_execute_duration"),
    "container": (45, "Error from {slot}: Singularity test failed: could not open {scratch}/a.sif", "open a.sif"),
    "credentials": (4, "Job credentials are not available", "missing or expired credentials"),
    "own policy": (
        3,
        "The job attribute OnExitHold expression 'ExitCode != 0' evaluated to TRUE",
        "the submit file's on_exit_hold: ExitCode != 0",
    ),
    "undefined policy": (5, "The job attribute PeriodicHold expression 'X' evaluated to UNDEFINED", "has no value: X"),
    "site's words": (26, "No mining here.", "the access point's policy: No mining here"),
    "person": (1, "via condor_hold (by user bob)", "by the user bob"),
    "person's words": (1, "wrong input (by user bob)", "by the user bob: wrong input"),
    "with its DAG": (None, "removed because <OtherJobRemoveRequirements = DAGManJobId =?= 3> fired", "with the DAG"),
    "refused on 23": (1006, "Failed to activate claim", "the machine refused to start the job"),
    "refused on 25": (1027, "Slot does not match job", "refused to start the job: Slot does not match job"),
    "unknown code": (99, "Something new", "with code 99: Something new"),
}


def explained(code, reason, slot="slot1_1@w1.example", scratch="/var/lib/condor/execute/dir_1"):
    return explain(stop_of(code, 0, reason.format(slot=slot, scratch=scratch)))


@pytest.mark.parametrize("name", SITUATIONS)
def test_the_clause_names_what_went_wrong(name):
    code, reason, words = SITUATIONS[name]
    assert words in explained(code, reason).clause


@pytest.mark.parametrize("name", SITUATIONS)
def test_the_same_trouble_on_another_machine_is_explained_alike(name):
    code, reason, _ = SITUATIONS[name]
    assert explained(code, reason) == explained(code, reason, "slot2@w7", "/scratch/dir_977/scratch")


@pytest.mark.parametrize("cause", Cause)
def test_a_stop_with_no_reason_still_has_a_clause(cause):
    clause = explain(Stop(cause)).clause
    assert clause and "None" not in clause and not clause.endswith((":", " "))


def test_a_long_reason_is_cut_short():
    assert len(explained(26, "word " * 400).clause) < 350
