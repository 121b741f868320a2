"""The probes as whole programs, on packages and commands made for the case."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import classad2
import psutil
import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from condor_hooks.htcondor.settings import Settings
from condor_hooks.probes import environment, health_report, runner, verdicts
from condor_hooks.probes.catalog import PROBES
from condor_hooks.probes.environment import job_environment
from condor_hooks.probes.health import clock, gpu, strain
from condor_hooks.probes.versions import find_version, normalise
from harness.pool import PROJECT, write_executable

START = (
    f"import sys; sys.path.insert(0, '{PROJECT}/lib'); from condor_hooks.probes.main import main; "
    "main(sys.argv[1], sys.argv[2:])"
)
OWN_SLEEP = f"984.{os.getpid()}"  # a length that tells our sleeps from those of tests that run beside us


@pytest.fixture
def probe(tmp_path):
    def run(name, **settings):
        settings = {
            "PYTHON": sys.executable,
            "STATE_DIR": tmp_path / "state",
            "HEALTH_CHECK_DIR": tmp_path / "checks",
            **settings,
        }
        settings["STARTER_JOB_ENVIRONMENT"] = f"PYTHONPATH={tmp_path};PATH={tmp_path}/bin:/usr/bin:/bin"
        declared = {setting.name for setting in PROBES[name].settings()}
        words = [
            word for key, value in settings.items() if key in declared for word in (f"{key}:", *str(value).split())
        ]
        done = subprocess.run(
            [sys.executable, "-I", "-c", START, name, *words], capture_output=True, text=True, timeout=120
        )
        assert (done.returncode, done.stderr, done.stdout.endswith("update:true\n")) == (0, "", True)
        lines = [line for line in done.stdout.splitlines() if not line.startswith("-")]
        ad = classad2.parseOne("\n".join(lines), classad2.Parser.Old)
        assert set(ad) == {line.split()[0] for line in lines}
        return dict(ad)

    return run


def running(marker):
    return [process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or ())]


def test_has_numpy_with_the_real_one(probe):
    import numpy

    ad = probe("has_numpy")
    assert (ad["has_numpy"], ad["numpy_version"], "numpy_error" in ad) == (True, normalise(numpy.__version__), False)
    assert set(ad) >= {"CondorHooksNumpyLastRun", "CondorHooksNumpySeconds"}


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import not_installed", "ModuleNotFoundError: No module named 'not_installed'"),
        ("raise ValueError('a\\n\"Start = false\\\\')", 'ValueError: "Start = false'),
        ("import os; os.kill(os.getpid(), 11)", "crashed with signal 11"),
        ("import os; os._exit(0)", "ended with status 0 and no result"),
        ("import sys; sys.exit(0)", "SystemExit: 0"),
        ("import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(999)", "no answer in 2 s"),
        ("while True: print('Start = false')", "no answer in 2 s"),
        ("import os\nwhile True: os.write(3, b'ab' * 9999)", "flooded its output"),
    ],
)
def test_unusable_numpy_is_false_with_the_reason(probe, tmp_path, source, reason):
    (tmp_path / "numpy.py").write_text(source)
    ad = probe("has_numpy", PROBE_TIMEOUT=2 if "no answer" in reason else 60)
    assert (ad["has_numpy"], ad["numpy_error"], "Start" in ad, "numpy_version" in ad) == (False, reason, False, False)


def test_junk_and_daemons_from_an_import_do_no_harm(probe, tmp_path):
    daemon = f"import subprocess; subprocess.Popen(['sleep', '{OWN_SLEEP}'], "
    daemon += "start_new_session=True, env={}, close_fds=False)"
    (tmp_path / "numpy.py").write_text(f"print('Memory = 1'); __version__ = '1.26'\n{daemon}")
    ad = probe("has_numpy")
    assert (ad["has_numpy"], ad["numpy_version"], "Memory" in ad, running(OWN_SLEEP)) == (True, "1.26.0", False, [])


@pytest.mark.parametrize("python", ["/no/python", "/bin/false", "/bin/echo"])
def test_an_interpreter_that_is_none(probe, python):
    ad = probe("has_numpy", PYTHON=python)
    assert (ad["has_numpy"], python in ad["numpy_error"]) == (False, True)


def test_packages_by_either_name_and_in_any_case(probe, tmp_path):
    for module in ("skthing/__init__.py", "Mixed.py", "bare.py", "space/inner/__init__.py"):
        write_executable(tmp_path / module, "")
    write_executable(tmp_path / "sci_thing-1.10.dist-info/RECORD", "skthing/__init__.py,,\nskthing/a/__init__.py,,")
    write_executable(tmp_path / "sci_thing-1.10.dist-info/METADATA", "Name: sci-thing\nVersion: 1.10")
    write_executable(tmp_path / "spaced-2.dist-info/RECORD", "space/inner/__init__.py,,")
    (tmp_path / "leftover").mkdir()
    ad = probe(
        "software",
        PYTHON_PACKAGES='"Sci-Thing,skthing  mixed, bare ,bare,BARE,spaced leftover,"',
        INTERPRETERS=f"ml={sys.executable} gone=/no/python",
    )
    assert [ad[name] for name in ("Sci_Thing_version", "skthing_version", "ml_skthing_version")] == ["1.10.0"] * 3
    assert [ad[f"has_{name}"] for name in ("mixed", "bare", "spaced", "leftover", "gone", "gone_bare")] == [
        True
    ] * 3 + [False] * 3
    assert ("bare_version" in ad, "CondorHooksSoftwareErrors" in ad, ad["python3_path"]) == (
        False,
        False,
        sys.executable,
    )


def test_commands_repositories_and_refused_names(probe, tmp_path):
    scripts = {
        "g++": "echo 'g++ (Debian 12.2.0-14) 12.3'",
        "R": "echo R version 4.2.2",
        "mute": "echo usage 1.0; exit 2",
        "7z": "echo 7z 16.02",
    }
    for name, script in {**scripts, "unlinked": "echo no libx.so; exit 127", "loud": "exec yes"}.items():
        write_executable(tmp_path / "bin" / name, f"#!/bin/sh\n{script}")
    write_executable(tmp_path / "cvmfs/sft.cern.ch/file", "")
    (tmp_path / "cvmfs/empty.org").mkdir()
    ad = probe(
        "software",
        COMMANDS="g++ r mute 7z unlinked loud absent AVX2 json gxx",
        PYTHON_PACKAGES="json numpy>=2",
        PROBE_TIMEOUT=4,
        CVMFS_ROOT=tmp_path / "cvmfs",
        CVMFS_REPOSITORIES="/cvmfs/sft.cern.ch/ empty.org",
    )
    assert [ad[name] for name in ("gxx_version", "r_version", "_7z_version")] == ["12.3.0", "4.2.2", "16.2.0"]
    assert [
        ad[f"has_{name}"]
        for name in ("mute", "json", "CVMFS_sft_cern_ch", "unlinked", "loud", "absent", "CVMFS_empty_org")
    ] == [True] * 3 + [False] * 4
    assert not {"mute_version", "has_AVX2"} & set(ad)
    for refused in ("AVX2 is refused", "command json is refused", "gxx is refused", "numpy>=2 is refused"):
        assert refused in ad["CondorHooksSoftwareErrors"]


def test_repository_revision(monkeypatch, tmp_path):
    from condor_hooks.probes.software import cvmfs

    (tmp_path / "file").touch()
    emitted = []
    monkeypatch.setattr(os, "getxattr", lambda path, name: {"user.revision": b"31415"}[name])
    monkeypatch.setattr(cvmfs.isolation, "emit", emitted.append)
    check = cvmfs.RepositoryCheck(str(tmp_path), "CVMFS_a_b", 1)
    check.run()
    assert check.found(*emitted) == {"has_CVMFS_a_b": True, "CVMFS_a_b_REVISION": 31415}


def test_a_check_that_still_hangs_is_not_started_again(probe, tmp_path):
    probe("software", PYTHON_PACKAGES="json csv")
    with (tmp_path / "state/software/python-python3-json.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.utime(lock.fileno(), (1, 1))
        ad = probe("software", PYTHON_PACKAGES="json csv")
    assert (ad["json_error"], ad["has_csv"]) == ("still hangs from an earlier run", True)


def test_a_second_run_at_once_takes_no_working_check_for_a_hung_one(probe, tmp_path):
    slow = tmp_path / "slow"
    slow.write_text("#!/bin/sh\nsleep 1; echo 1.2")
    slow.chmod(0o755)
    with ThreadPoolExecutor() as threads:
        ads = list(threads.map(lambda _: probe("software", COMMANDS=slow), range(2)))
    assert [ad["has_slow"] for ad in ads] == [True, True]


def test_health_names_each_failure_with_its_figure(probe, tmp_path):
    lenient = {
        "HEALTH_SKIP": "clock, LOAD swap pressure",
        "HEALTH_MIN_DISK_MB": 0,
        "HEALTH_MIN_INODES": 0,
        "HEALTH_MIN_MEMORY_MB": 0,
    }
    assert probe("health", **lenient, HEALTH_MOUNTS="/proc")["NODE_STATUS"] == "All_OK"
    ad = probe(
        "health",
        **{**lenient, "HEALTH_MIN_DISK_MB": 10**12, "HEALTH_MIN_MEMORY_MB": "lots"},
        HEALTH_FOLDERS=f"{tmp_path} /proc",
        HEALTH_MOUNTS=tmp_path,
    )
    assert ad["NODE_IS_HEALTHY"] is False
    for failure in (
        f"disk {tmp_path}: ",
        "MiB free, needs 1000000000000",
        "write /proc: ",
        f"mount {tmp_path}: not mounted",
    ):
        assert failure in ad["NODE_STATUS"]
    assert "MIN_MEMORY_MB = lots is not a plain number" in ad["CondorHooksHealthErrors"]


def test_nagios_codes_and_a_warning_does_not_end_a_failure(probe, tmp_path):
    seen = []
    write_executable(tmp_path / "checks/old.bak", "#!/bin/sh\nexit 2")
    for code in (1, 2, 1, 0, 3):
        write_executable(tmp_path / "checks/fan", f"#!/bin/sh\necho fan at {code}; exit {code}")
        ad = probe("health", HEALTH_SKIP="clock load swap pressure memory disk inodes")
        seen.append((ad["NODE_IS_HEALTHY"], ad.get("NODE_WARNINGS")))
    assert seen == [(True, "site fan: fan at 1"), (False, None), (False, None), (True, None), (False, None)]


@pytest.mark.parametrize(
    ("check", "source", "figures"),
    [
        (lambda failing: strain.memory(100, failing), "virtual_memory", [101, 99, 101, 109, 111]),
        (lambda failing: strain.swap(100, failing), "swap_memory", [99, 101, 99, 91, 89]),
    ],
)
def test_no_flapping_at_a_threshold(monkeypatch, check, source, figures):
    failing = [False]
    for figure in figures:
        monkeypatch.setattr(
            psutil, source, lambda figure=figure: type("Use", (), {"available": figure << 20, "percent": figure})
        )
        failing.append(check(failing[-1])[0] == verdicts.FAILED)
    assert failing[1:] == [False, True, True, True, False]


ONLY_SITE_CHECKS = "clock load swap pressure memory disk inodes"


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("head -c 5M /dev/zero; head -c 5M /dev/zero >&2", "All_OK"),
        ("echo noise >&2; echo the fan is off; exit 2", "site check: the fan is off"),
        ("echo only stderr >&2; exit 2", "site check: only stderr"),
        ("grep -q 'SigIgn:\\s*0*$' /proc/self/status", "All_OK"),
        ("trap '' TERM; kill 0", "All_OK"),
        ("sleep $1 & setsid sleep $1 & exit 0", "All_OK"),
    ],
)
def test_a_sites_check_is_judged_by_its_status_alone(probe, tmp_path, script, status):
    write_executable(tmp_path / "checks/check", f"#!/bin/sh\nset {OWN_SLEEP}\n{script}")
    assert (probe("health", HEALTH_SKIP=ONLY_SITE_CHECKS)["NODE_STATUS"], running(OWN_SLEEP)) == (status, [])


@pytest.mark.parametrize("setting", ["STARTD_ATTRS", "SITE_ATTRIBUTES"])
def test_what_the_site_publishes_is_left_to_it(probe, setting):
    ad = probe("health", HEALTH_SKIP=ONLY_SITE_CHECKS, **{setting: "Other, node_is_healthy"})
    assert ("NODE_IS_HEALTHY" in ad, ad["CondorHooksIsHealthy"]) == (False, True)
    assert "NODE_IS_HEALTHY is left to the site" in ad["CondorHooksHealthErrors"]
    assert "has_numpy" not in probe("has_numpy", **{setting: "HAS_NUMPY"})


def test_pressure_is_read_from_the_full_line(fs):
    fs.create_file(
        "/proc/pressure/memory", contents="some avg10=1 avg60=99.00 total=1\nfull avg10=1 avg60=61.50 total=1\n"
    )
    assert strain.pressure(50, False) == (verdicts.FAILED, "61.5% of time stalled on memory, allowed 50")


releases = (
    st.lists(st.integers(0, 30), min_size=1, max_size=3).filter(any).map(lambda numbers: ".".join(map(str, numbers)))
)


@given(releases, st.sampled_from(["", "rc1", "b2", ".dev0", ".post1", "+cu118"]), releases)
def test_version_ge_agrees_with_pep_440(release, suffix, wanted):
    published = normalise(release + suffix)
    assert classad2.ExprTree(f'versionGE("{published}", "{wanted}")').eval() is (
        Version(release + suffix) >= Version(wanted)
    )


@pytest.mark.parametrize("text", ["unknown", "", "0+unknown", "0.0.0", "1..2", "\u0663"])
def test_an_unknown_version_is_left_out(text):
    assert normalise(text) is None


@pytest.mark.parametrize(
    ("output", "version"),
    [
        ("gcc (GCC) 11.4.1 20231218 (Red Hat 11.4.1-3)", "11.4.1"),
        ('Picked up JAVA_TOOL_OPTIONS: 1.5\nopenjdk version "21" 2023-09-19', "21.0.0"),
        ('java version "1.8.0_392"', "1.8.0.392"),
        ("\nThis is perl 5, version 36, subversion 0 (v5.36.0) built for x86_64", "5.36.0"),
        ("go version go1.22.1 linux/amd64", "1.22.1"),
        ("OpenSSL 1.1.1b  26 Feb 2019", "1.1.1"),
    ],
)
def test_versions_in_real_output(output, version):
    assert normalise(find_version(output)) == version


def test_job_environment_in_both_forms():
    for text in ('A=1; B=it\'s "x"', '"A=1 B=\'it\'\'s ""x""\'"'):
        found = job_environment(Settings(["STARTER_JOB_ENVIRONMENT:", *text.split()], environment.SETTINGS))
        assert (found["A"], found["B"], "HOME" in found) == ("1", 'it\'s "x"', False)


def test_a_flapping_check_stays_failed_until_it_settles(probe, tmp_path):
    seen = ""
    for code in (2, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0):
        write_executable(tmp_path / "checks/fan", f"#!/bin/sh\nexit {code}")
        ad = probe("health", HEALTH_SKIP=f"{ONLY_SITE_CHECKS} write")
        seen += "." if ad["NODE_IS_HEALTHY"] else "f" if "flapping" in ad["NODE_STATUS"] else "x"
        assert ("CondorHooksUnhealthySince" in ad) != ad["NODE_IS_HEALTHY"]
    assert seen == "x.xfffffff."


def test_nagios_arguments_nhc_and_processes(probe, tmp_path):
    plugin = write_executable(tmp_path / "check_x", '#!/bin/sh\necho "$2"; exit $1')
    nhc = write_executable(tmp_path / "nhc", "#!/bin/sh\necho ERROR: nhc: $*; exit 1")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        ad = probe(
            "health",
            HEALTH_SKIP=ONLY_SITE_CHECKS,
            HEALTH_NAGIOS=f"{plugin} 1 'a b'; {plugin} 2 c;",
            HEALTH_NHC=nhc,
            HEALTH_PROCESSES="cat absent",
        )
    failures = ["process absent: not running", "site check_x 1: c", "site nhc: ERROR: nhc: -l - MARK_OFFLINE=0"]
    assert ad["NODE_STATUS"].split("; ") == failures


@pytest.mark.parametrize(
    ("off", "stratum", "level"), [(1, 2, verdicts.OK), (-60, 2, verdicts.FAILED), (60, 0, verdicts.WARNING)]
)
def test_drift_from_a_time_server(off, stratum, level):
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{server.getsockname()[1]}"

        def answer():
            client = server.recvfrom(48)[1]
            server.sendto(
                struct.pack("!BB38xQ", 0x24, stratum, int((time.time() + off + 2_208_988_800) * 2**32) % 2**64), client
            )

        threading.Thread(target=answer).start()
        assert clock.drift(address, 5, False)[0] == level
    assert clock.drift(address, 5, False)[0] == verdicts.WARNING


@pytest.mark.parametrize(
    ("errors", "text"), [([0, None], ""), ([0], "1 of 2 GPUs are there"), ([0, 3], "GPU 1 has 3 uncorrectable errors")]
)
def test_gpus_by_made_up_answers(monkeypatch, errors, text):
    def count_errors(device, *_):
        if errors[device] is None:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return errors[device]

    calls = {
        "Init": lambda: None,
        "DeviceGetCount": errors.__len__,
        "DeviceGetHandleByIndex": int,
        "DeviceGetTotalEccErrors": count_errors,
    }
    for name, call in calls.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", call)
    assert gpu.gpu(2, False) == (verdicts.FAILED if text else verdicts.OK, text)


def test_pressure_says_so_on_a_kernel_without_psi(fs):
    level, text = strain.pressure(50, False)
    assert (level, "psi=1" in text) == (verdicts.UNKNOWN, True)


def test_a_check_that_cannot_run_is_named_and_is_no_pass(monkeypatch, tmp_path):
    found = {"pressure": lambda _: (verdicts.UNKNOWN, "no PSI"), "load": lambda _: verdicts.PASSED}
    monkeypatch.setattr(health_report, "_configured", lambda settings: found)
    monkeypatch.setattr(runner, "adopt_orphans", lambda: None)
    monkeypatch.setattr(runner, "end_children", lambda: None)
    settings = Settings([], [])
    *_, report = health_report.reports(settings, str(tmp_path))
    assert (report["NODE_IS_HEALTHY"], settings.problems) == (True, ["pressure was not checked: no PSI"])
    assert list(json.loads((tmp_path / "checks.json").read_text())["checks"]) == ["load"]


TRACKING = "7F000001,127.0.0.1,2,1798578613.123456789,{},0.0,0.0,0.0,0.0,0.0,0.000041,0.000012,1.0,{}"


@pytest.mark.parametrize(
    ("kernel", "chronyc", "arguments", "level"),
    [
        (0, None, [], verdicts.OK),
        (5, TRACKING.format("0.000002", "Normal"), [], verdicts.OK),
        (5, TRACKING.format("-61.5", "Normal"), [], verdicts.FAILED),
        (5, TRACKING.format("0.0", "Not synchronised"), [], verdicts.WARNING),
        (5, "506 Cannot talk to daemon", [], verdicts.WARNING),
        (5, None, [], verdicts.WARNING),
        (-1, None, [], verdicts.WARNING),
        (5, None, ["HEALTH_TIME_SERVER:", "127.0.0.1"], verdicts.OK),
    ],
    ids=["told", "no rtcsync", "wrong", "no source", "chrony stopped", "a VM", "call forbidden", "left to drift"],
)
def test_only_a_clock_that_is_known_to_be_wrong_fails(monkeypatch, tmp_path, kernel, chronyc, arguments, level):
    monkeypatch.setattr(clock.ctypes, "CDLL", lambda name: SimpleNamespace(adjtimex=lambda buffer: kernel))
    monkeypatch.setitem(verdicts.ROOT_PATH, "PATH", str(tmp_path))
    if chronyc:
        write_executable(tmp_path / "chronyc", f"#!/bin/sh\necho '{chronyc}'")
    assert clock.checks(Settings(arguments, clock.SETTINGS))["clock"](False)[0] == level
