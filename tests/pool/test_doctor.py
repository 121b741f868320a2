"""Each finding, from a fault built for it. Dangerous hooks are only written down, in a config that no daemon reads."""

import json
import os
from pathlib import Path

import pytest

from harness.pool import CONFIG_DIR, LIB, moved_away, run, wait_for, write_executable


def doctor(config="", version=None):
    """{check: its findings' text}, and the exit status."""
    environment = dict(os.environ)
    Path("/opt/doctor.conf").write_text(config + "\n")
    environment["CONDOR_CONFIG"] = "/opt/condor_config"
    Path("/opt/condor_config").write_text(
        Path("/etc/condor/condor_config").read_text() + "\nLOCAL_CONFIG_FILE = /opt/doctor.conf\n"
    )
    if version:
        write_executable(
            "/opt/other-version/condor_version", f"#!/bin/sh\necho '$CondorVersion: {version} 2025-01-01 $'"
        )
        environment["PATH"] = "/opt/other-version:" + environment["PATH"]
    done = run("condor-hooks", "doctor", "--json", env=environment, check=False)
    found = {}
    for finding in json.loads(done.stdout):
        assert finding["fix"]
        found[finding["check"]] = f"{found.get(finding['check'], '')} {finding['problem']} {finding['fix']}"
    return found, done.returncode


def test_before_anything_is_enabled(pool):
    pool.set_up()
    found, status = doctor()
    assert (list(found), status) == (["cgroups"], 1)  # the sandbox has none
    assert doctor("DAEMON_LIST = MASTER SCHEDD") == ({}, 0)
    assert "BASE_CGROUP is empty" in doctor("BASE_CGROUP =")[0]["cgroups"]
    assert "Fix: Mount" in run("condor-hooks", "doctor", check=False).stdout


def test_broken_configuration(pool):
    found, status = doctor("this is not a setting")
    assert ("doctor.conf" in found["configuration"], status) == (True, 3)


def test_hazards_in_the_sites_own_hooks(pool):
    pool.set_up()
    hooks = "SITE_HOOK_JOB_EXIT = /bin/true\nSITE_HOOK_PREPARE_JOB = /bin/true"
    old, new = {"exit-hook-kills-machine", "hook-loses-cgroup"}, {"exit-hook-reruns-jobs"}
    hazards = {"23.9.6": old, "24.0.4": old, "24.0.5": {"hook-loses-cgroup"}, "24.8.1": set(), "25.4.0": new}
    for version, expected in hazards.items():
        found, status = doctor(hooks, version)
        assert (set(found) - {"cgroups"}, status) == (expected, 2 if expected else 1), version
        assert all("SITE_HOOK_" in found[check] and "doctor.conf" in found[check] for check in expected)
    assert set(doctor("ROUTER_HOOK_TRANSLATE_JOB = /bin/true\nROUTER_HOOK_UPDATE_JOB_INFO = /bin/true")[0]) == {
        "cgroups"
    }


class TestWithEverythingOn:
    @pytest.fixture(autouse=True)
    def _everything(self, pool):
        pool.set_up("has_numpy", "software", "health-gate", "job-pid", route="wrapper")
        pool.wait_for_slot(
            lambda ad: all(ad[f"CondorHooks{name}LastRun"] for name in ("Numpy", "Software", "Health")), "the probes"
        )

    def test_all_is_well(self):
        assert list(doctor()[0]) == ["cgroups"]

    @pytest.mark.parametrize(
        ("path", "mode", "fix"),
        [
            ("/usr/libexec/condor", 0o777, "chmod o-w"),
            ("/usr/libexec/condor/has_numpy", 0o757, "chmod o-w"),
            ("/usr/libexec/condor/has_numpy", 0o700, "chmod a+rx"),
        ],
    )
    def test_permissions(self, path, mode, fix):
        os.chmod(path, mode)
        try:
            assert f"{fix} {path}" in doctor()[0]["permissions"]
        finally:
            os.chmod(path, 0o755)

    def test_missing_hook(self):
        with moved_away("/usr/libexec/condor/probe_software"):
            assert "is missing" in doctor()[0]["permissions"]

    @pytest.mark.parametrize("path", [LIB, os.path.realpath("/usr/bin/python3")])
    def test_interpreter_that_users_cannot_run(self, path):
        os.chmod(path, 0o750)
        try:
            assert "Jobs' users cannot run /usr/bin/python3" in doctor()[0]["interpreter"]
        finally:
            os.chmod(path, 0o755)

    def test_shadowing(self):
        macro = "STARTER.USER_JOB_WRAPPER"
        assert "doctor.conf" in doctor(f"{macro} = /bin/true")[0]["shadowed"]

    @pytest.mark.parametrize("macro", ["START", "STARTD.START", "SLOT_TYPE_1_START"])
    def test_dropped_gate(self, macro):
        assert "drops the health gate" in doctor(f"{macro} = true")[0]["gate"]
        assert "gate" not in doctor(f"{macro} = true && $(CONDOR_HOOKS_GATE:true)")[0]

    @pytest.mark.parametrize(
        "setting", ["ENABLE_CHIRP = false", "ENABLE_CHIRP_DELAYED = False", "CHIRP_DELAYED_UPDATE_PREFIX = Mine*"]
    )
    def test_chirp_off(self, setting):
        assert setting.split()[0] in doctor(setting)[0]["chirp"]

    def test_stale_attributes(self):
        brief = "STARTD_CRON_CONDOR_HOOKS_NUMPY_PERIOD = 1\nUPDATE_INTERVAL = 1\nCONDOR_HOOKS_PROBE_TIMEOUT = 1"
        assert "has_numpy are stale" in wait_for(lambda: doctor(brief)[0].get("slot-ads"), "the finding")


def test_missing_attributes_and_refused_settings(pool):
    pool.set_up()
    (CONFIG_DIR / "50-site").write_text("CONDOR_HOOKS_COMMANDS = avx2\n")
    run("condor-hooks", "enable", "software")  # and no condor_reconfig
    assert "software are missing" in doctor()[0]["slot-ads"]
    pool.reconfigure()
    assert "has_avx2 is taken" in wait_for(lambda: doctor()[0].get("settings"), "the finding")
