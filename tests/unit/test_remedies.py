"""The remedy for each hold: whose it is, what it changes, and whether `why --fix` may apply it without a person.

tests/pool/test_why_fixes.py runs such remedies on real jobs. Here are also the cases in which none may be given.
"""

import getpass
import os

import pytest

from condor_hooks.diagnosis import stopped
from condor_hooks.diagnosis.finding import Edit
from condor_hooks.diagnosis.idle import evicted
from condor_hooks.diagnosis.job import ATTRIBUTES, job_of
from condor_hooks.selection import Selection
from condor_hooks.system.rights import uid_of
from harness.ads import held, idle

OWNER = getpass.getuser()
NOT_OURS = "/etc/passwd"  # no test's owner may change it, or its folder
GONE, DENIED = "(errno 2) No such file or directory", "(errno 13) Permission denied"
SENDING = "Transfer input files failure at access point ap while sending files to execution point slot1@w7. Details: "
RETURNING = (
    "Transfer output files failure at execution point slot1@w7 while sending files to access point ap. Details: "
)
SCRATCH = "/var/lib/condor/execute/dir_1"


def hold(code, reason, **more):
    return {"HoldReasonCode": code, "HoldReasonSubCode": 0, "HoldReason": reason, **more}


def unread(path, error=GONE, **more):
    return hold(13, f"{SENDING}reading from file {path}: {error}", **more)


def unwritten(name, **more):
    return hold(12, f"{RETURNING}reading from file {SCRATCH}/{name}: {GONE}", **more)


def unstored(path, error=GONE):
    return hold(12, f"{RETURNING}writing to file {path}: {error}")


def unopened(path, stream):
    reason = f"Error from slot1@w7: Failed to open '{path}' as standard {stream}: No such file or directory (errno 2)"
    return hold(8 if stream == "input" else 7, reason)


def unstarted(program, number, ran=None):
    return hold(
        6, f"Error from slot1@w7: Failed to execute '{ran or program}': (errno={number}: 'x')", Cmd=str(program)
    )


def finding_for(*holds, is_in_queue=True):
    base = dict.fromkeys(ATTRIBUTES.names) | held(Owner=OWNER, ClusterId=7, LastRemoteHost="slot1@w7")
    jobs = [job_of(base | {"ProcId": number} | each, is_in_queue) for number, each in enumerate(holds)]
    (finding,) = stopped.findings(jobs, Selection(), None)
    return finding


def changes_of(finding):
    return [*finding.commands, *finding.edits, *finding.lines]


@pytest.fixture
def make(tmp_path):
    """Makes a file of the jobs' owner's, or with no text a folder."""

    def make(name, text=None, mode=None):
        path = tmp_path / name
        path.mkdir(exist_ok=True) if text is None else path.write_bytes(text)
        os.chown(path, uid_of(OWNER), -1)
        path.chmod(mode if mode is not None else 0o755 if text is None else 0o644)
        return path

    make(".")
    return make


# Input


def test_an_input_that_has_come_since_needs_only_a_release(make):
    finding = finding_for(unread(make("in_1.dat", b"")), unread(make("in_2.dat", b"")))
    assert (finding.release_alone, finding.is_automatic, finding.releases) == (True, True, True)
    assert (finding.fix, changes_of(finding)) == ("Now each file is there, and can be read.", [])


def test_while_one_of_them_is_still_missing_none_is_released_unasked(make, tmp_path):
    finding = finding_for(unread(make("in_1.dat", b"")), unread(tmp_path / "in_2.dat"))
    assert (finding.release_alone, finding.is_automatic, changes_of(finding)) == (False, False, [])


def test_a_job_that_only_a_file_tells_of_gets_no_command(make):
    finding = finding_for(unread(make("in.dat", b"")), is_in_queue=False)
    assert (finding.releases, finding.is_automatic, changes_of(finding)) == (False, False, [])


def test_a_misspelt_input_is_put_right_in_its_place_in_the_list(make, tmp_path):
    make("sample.dat", b"")
    finding = finding_for(unread(tmp_path / "sampel.dat", TransferInput="my-sampel.dat, ./sampel.dat,b"))
    assert finding.edits == [Edit("TransferInput", '"my-sampel.dat,./sample.dat,b"', ((7, 0),))]
    assert finding.lines == ["transfer_input_files = my-sampel.dat,./sample.dat,b"]
    assert (finding.fix.startswith("Did you mean sample.dat?"), finding.is_automatic) == (True, False)


def test_jobs_with_different_lists_each_get_their_own_and_no_line(make, tmp_path):
    make("sample.dat", b"")
    finding = finding_for(*(unread(tmp_path / "sampel.dat", TransferInput=f"sampel.dat,{own}") for own in "ab"))
    assert changes_of(finding) == [
        Edit("TransferInput", '"sample.dat,a"', ((7, 0),)),
        Edit("TransferInput", '"sample.dat,b"', ((7, 1),)),
    ]


@pytest.mark.parametrize(
    ("missing", "beside", "listed"),
    [
        ("run_7.dat", ["run_1.dat"], "run_7.dat"),  # another number is another file
        ("sampel.dat", ["sample.dat", "sampler.dat"], "sampel.dat"),  # either could be meant
        ("sampel.dat", ["sample.dat"], "other.dat"),  # it is not the list that names it
    ],
)
def test_no_other_file_is_guessed(make, tmp_path, missing, beside, listed):
    for name in beside:
        make(name, b"")
    finding = finding_for(unread(tmp_path / missing, TransferInput=listed))
    assert (changes_of(finding), finding.fix.startswith("Put the file in place")) == ([], True)


def test_chmod_is_given_for_an_input_only_where_it_would_help(make):
    closed = make("in.dat", b"", 0o200)
    assert changes_of(finding_for(unread(closed, DENIED))) == [["chmod", "u+r", str(closed)]]
    make("private")
    inside = make("private/in.dat", b"")
    make("private", mode=0o600)
    assert changes_of(finding_for(unread(inside, DENIED))) == []


# Output


@pytest.mark.parametrize(("listed", "left", "line"), [("a, b", '"a"', "a"), ("b", '""', '""')])
def test_an_output_that_was_not_written_is_left_out_but_only_by_a_person(listed, left, line):
    finding = finding_for(unwritten("b", TransferOutput=listed))
    assert changes_of(finding) == [Edit("TransferOutput", left, ((7, 0),)), f"transfer_output_files = {line}"]
    assert (finding.releases, finding.is_automatic) == (True, False)


def test_outputs_of_different_names_are_not_left_out():
    assert changes_of(finding_for(*(unwritten(name, TransferOutput=name) for name in ("out_1", "out_2")))) == []


def test_only_the_folders_that_are_missing_are_made(make, tmp_path):
    finding = finding_for(unstored(make("run_1") / "out"), unstored(tmp_path / "run_2/out"))
    assert (finding.fix, changes_of(finding)) == ("Make the folder.", [["mkdir", "-p", str(tmp_path / "run_2")]])
    assert not finding.is_automatic


def test_a_folder_that_has_been_made_since_needs_only_a_release(make):
    finding = finding_for(unstored(make("results") / "out"))
    assert (finding.release_alone, finding.is_automatic, changes_of(finding)) == (True, True, [])


@pytest.mark.parametrize("folder", ["/etc/no/such/folder", "/etc"])
def test_a_folder_that_the_owner_cannot_make_or_use_gets_no_command(folder):
    finding = finding_for(unstored(f"{folder}/out"))
    assert (changes_of(finding), finding.is_automatic, "may write there" in finding.fix) == ([], False, True)


def test_a_full_folder_is_not_taken_for_mended(make):
    finding = finding_for(unstored(make("results") / "out", "(errno 28) No space left on device"))
    assert (finding.fix, finding.release_alone, finding.is_automatic) == ("Make room there.", False, False)


@pytest.mark.parametrize("stream", ["input", "output", "error"])
def test_nor_is_a_file_that_the_machine_could_not_open(make, stream):
    finding = finding_for(unopened(make("stream", b""), stream))
    assert (finding.release_alone, finding.is_automatic, finding.releases) == (None, False, True)
    assert "That was on w7." in finding.evidence and "should_transfer_files = YES" in finding.fix


@pytest.mark.parametrize("stream", ["input", "output"])
def test_file_transfer_is_advised_only_to_a_job_that_lacks_it(stream):
    assert "should_transfer_files" in finding_for(unopened("/etc/no/file", stream), is_in_queue=False).fix
    assert "should_transfer_files" not in finding_for(unopened(f"{SCRATCH}/file", stream)).fix


# The program


def test_a_script_with_windows_line_ends_is_converted_if_its_owner_can(make):
    make("bin")
    script = make("bin/run.sh", b"#!/bin/sh\r\n", 0o755)
    finding = finding_for(unstarted(script, 2))
    assert ("CRLF" in finding.clause, finding.is_automatic) == (True, False)
    assert changes_of(finding) == [["sed", "-i", "--follow-symlinks", r"s/\r$//", str(script)]]
    make("bin", mode=0o555)
    finding = finding_for(unstarted(script, 2))
    assert ("CRLF" in finding.clause, changes_of(finding)) == (True, [])


def test_chmod_is_given_for_a_program_only_where_it_would_help(make):
    plain, runnable = make("plain", b"#!/bin/sh\n", 0o444), make("runnable", b"#!/bin/sh\n", 0o755)
    assert changes_of(finding_for(unstarted(plain, 13))) == [["chmod", "+x", str(plain)]]
    for of_no_use in (unstarted(runnable, 13), unstarted(NOT_OURS, 13), unstarted(plain, 13, f"{SCRATCH}/plain")):
        assert changes_of(finding_for(of_no_use)) == []


@pytest.mark.parametrize("is_in_queue", [True, False])
def test_a_misspelt_program_gets_its_line_and_in_the_queue_its_edit(make, is_in_queue):
    meant = make("analyse", b"#!/bin/sh\n", 0o755)
    finding = finding_for(unstarted(meant.with_name("analyze"), 2), is_in_queue=is_in_queue)
    assert finding.lines == [f"executable = {meant}"]
    assert finding.edits == [Edit("Cmd", f'"{meant}"')] * is_in_queue
    assert (finding.fix.startswith("Did you mean analyse?"), finding.is_automatic) == (True, False)


def test_a_program_that_the_access_point_has_is_not_taken_for_misspelt(make):
    make("analyse", b"#!/bin/sh\n", 0o755)
    assert changes_of(finding_for(unstarted(make("analyze", b"#!/bin/sh\n", 0o755), 2))) == []


# Limits and policies


def test_cores_are_raised_to_what_was_seen_and_only_by_a_person():
    too_many = hold(21, "cpu usage exceeded request_cpus", HoldReasonSubCode=101, RequestCpus=2)
    finding = finding_for(too_many | {"CPUsUsage": 3.2}, too_many | {"CPUsUsage": 2.5})
    assert changes_of(finding) == [Edit("RequestCpus", "4"), "request_cpus = 4"]
    assert (finding.releases, finding.is_automatic) == (True, False)
    assert changes_of(finding_for(too_many | {"CPUsUsage": 2.0})) == changes_of(finding_for(too_many)) == []


@pytest.mark.parametrize(
    ("code", "attribute", "command"),
    [(46, "AllowedJobDuration", "allowed_job_duration"), (47, "AllowedExecuteDuration", "allowed_execute_duration")],
)
def test_a_jobs_own_time_limit_is_doubled(code, attribute, command):
    finding = finding_for(hold(code, "too long", **{attribute: 300}), hold(code, "too long", **{attribute: 100}))
    assert changes_of(finding) == [Edit(attribute, "600"), f"{command} = 600"]
    assert (finding.releases, finding.is_automatic) == (True, True)


def test_a_sites_time_limit_is_raised_only_by_a_person_and_only_if_it_was_reached():
    reason = "Job exceeded its wall time"
    finding = finding_for(hold(26, reason, MaxRuntime=60, LastJobStatus=2))
    assert changes_of(finding) == [Edit("MaxRuntime", "120"), "+MaxRuntime = 120"]
    assert (finding.releases, finding.is_automatic) == (True, False)
    assert changes_of(finding_for(hold(26, reason, MaxRuntime=86400, LastJobStatus=2))) == []


@pytest.mark.parametrize(
    ("code", "name", "edits"),
    [
        (3, "job attribute PeriodicHold", [Edit("PeriodicHold", "false")]),
        (3, "job attribute OnExitHold", []),
        (26, "system macro SYSTEM_PERIODIC_HOLD", []),
    ],
)
def test_only_a_jobs_own_periodic_hold_is_taken_from_it(code, name, edits):
    finding = finding_for(hold(code, f"The {name} expression 'Colour == 3' evaluated to TRUE"))
    assert (finding.edits, finding.releases, finding.is_automatic) == (edits, bool(edits), False)


# Whose it is


def fetching(error):
    return hold(13, f"FILETRANSFER:1:non-zero exit (1) from curl. |Error: {error} ( URL file = https://h/x )|")


def containing(error):
    return hold(45, f"Error from slot1@w7: {error}")


# The hold, words of its clause, whose it is, and whether a release alone would do.
WHOSE = {
    "no plug-in": (fetching("plugin for type osdf not found"), "no plug-in", "user", False),
    "401": (fetching("The URL returned error: 401"), "refused (401)", "user", False),
    "409": (fetching("object already exists"), "exists already", "user", False),
    "507": (fetching("The URL returned error: 507"), "no room", "user", False),
    "a misspelt server": (fetching("Could not resolve host: h"), "name is not known", "user", False),
    "a certificate": (fetching("SSL certificate problem"), "certificate", "site", False),
    "cut short": (fetching("unexpected EOF"), "cut short", "site", True),
    "too slow": (fetching("Operation timed out"), "too slow", "site", True),
    "a size that is no status": (fetching("gave up after 404 bytes"), "(gave up after 404 bytes)", "user", False),
    "no Docker": (containing("Cannot connect to the Docker daemon"), "does not answer", "machine", False),
    "no namespaces": (containing("Failed to create user namespace"), "cannot set up", "machine", False),
    "too many pulls": (containing("toomanyrequests: slow down"), "registry limits", "site", True),
    "no such image": (containing("manifest unknown"), "did not start", "user", False),
    "spooling": (hold(16, "Spooling input data files"), "being spooled", "nobody", False),
    "a person": (hold(1, "via condor_hold (by user bob)"), "by the user bob", "user", True),
    "the site's hook": (hold(19, "no"), "site's hook", "site", False),
    "the account": (hold(23, "no"), "account", "site", False),
    "the log": (hold(22, "no"), "log cannot be written", "user", False),
}


@pytest.mark.parametrize("name", WHOSE)
def test_whose_it_is_to_mend(name):
    each, words, whose, release_alone = WHOSE[name]
    finding = finding_for(each)
    assert words in finding.clause
    assert (finding.whose, finding.release_alone) == (whose, release_alone)
    assert finding.is_automatic == (whose == "machine" or (release_alone and name != "a person"))


def test_a_machines_fault_is_avoided_on_each_machine_that_had_it():
    down = containing("Cannot connect to the Docker daemon")
    finding = finding_for(down, down | {"LastRemoteHost": "slot3@w2"})
    assert finding.change.applied_to("A || B") == '(A || B) && TARGET.Machine =!= "w2" && TARGET.Machine =!= "w7"'
    assert "w7" in " ".join(finding.for_the_admin)


@pytest.mark.parametrize(
    ("code", "reason", "whose"),
    [
        (1011, "", "user"),
        (1008, "", "site"),
        (1002, "Assertion failed", "site"),
        (1027, "Slot does not match job", "site"),
        (1021, "Cannot connect to the Docker daemon", "machine"),
    ],
)
def test_and_whose_when_a_job_keeps_losing_its_slot(code, reason, whose):
    ad = idle(ClusterId=7, ProcId=0, NumJobStarts=3, VacateReasonCode=code, VacateReason=reason)
    (finding,) = evicted.findings([job_of(dict.fromkeys(ATTRIBUTES.names) | ad, is_in_queue=True)], "idle")
    assert (finding.whose, finding.is_stuck) == (whose, False)
