"""The suite against an LTS line's own tools and bindings, which `make test-lts` puts on the PATH. No daemon runs."""

import json
import os
import re
import subprocess
import sys

import pytest

from condor_hooks.admin.snippets import SNIPPETS
from harness.pool import PROJECT, condor_version

DATA = PROJECT / "tests/data"


@pytest.fixture
def tool(tmp_path):
    for folder in ("config.d", "spool", "triggers"):
        (tmp_path / folder).mkdir()
    settings = {
        "LOCAL_CONFIG_DIR": "config.d",
        "SPOOL": "spool",
        "LOG": "spool",
        "CONDOR_HOOKS_TRIGGER_DIR": "triggers",
    }
    text = "".join(f"{name} = {tmp_path / folder}\n" for name, folder in settings.items())
    (tmp_path / "condor_config").write_text(f"{text}DAEMON_LIST = MASTER\nCOLLECTOR_HOST =\nSTART = Mine\n")
    environment = {**os.environ, "CONDOR_CONFIG": str(tmp_path / "condor_config"), "PYTHONPATH": str(PROJECT / "lib")}

    def run(*words, status=0, **options):
        command = words if words[0].startswith("condor_") else (sys.executable, "-m", "condor_hooks", *words)
        done = subprocess.run(
            [*map(str, command)], env=environment, cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stdout + done.stderr * bool(status)

    return run


def enable_all(folder):
    shared = "/usr/share/condor-hooks/condor_config.d"
    for path in PROJECT.glob("condor_config.d/*.inc"):
        (folder / path.name).write_text(path.read_text().replace(shared, str(folder)))
    for name, snippet in SNIPPETS.items():
        (folder / f"config.d/zz-{name}.conf").write_text(snippet.text.replace(shared, str(folder)))


@pytest.mark.parametrize(
    ("site", "name", "expected"),
    [
        ("", "MEMORY_USAGE_METRIC", "ResidentSetSize_RAW"),
        ('MEMORY_USAGE_METRIC = ifThenElse(Owner == "x", 1, 2)', "MEMORY_USAGE_METRIC", 'Owner == "x"'),
        ("CGROUP_MEMORY_LIMIT_POLICY = hard", "CGROUP_MEMORY_LIMIT_POLICY", "custom"),
        ('CGROUP_MEMORY_LIMIT_POLICY = none # or "hard"', "CGROUP_MEMORY_LIMIT_POLICY", "none"),
        ("BIN = /usr/bin", "STARTER.DOCKER", "docker_wrapper"),
        ('BIN = /usr/bin\nDOCKER = sudo "/usr/bin/docker"', "DOCKER", "sudo"),
        ('DOCKER = a" + "b', "DOCKER", "a"),
        ("CONDOR_HOOKS_ROUTE = \\hooks", "CONDOR_HOOKS_ROUTE_IN_USE", "wrapper"),
    ],
)
def test_no_setting_of_the_sites_makes_a_snippet_unreadable(tool, tmp_path, site, name, expected):
    (tmp_path / "config.d/10-site").write_text(f"{site}\n")
    enable_all(tmp_path)
    assert expected in tool("condor_config_val", "-subsystem", "STARTD", name)


@pytest.mark.parametrize(("route", "exit_hook"), [("", "true"), ("hooks", ""), ("hooks", "True")])
def test_every_snippet_is_read_as_meant(tool, tmp_path, route, exit_hook):
    (tmp_path / "config.d/10-site").write_text(f"CONDOR_HOOKS_ROUTE = {route}\nCONDOR_HOOKS_EXIT_HOOK = {exit_hook}\n")
    enable_all(tmp_path)

    def value(name, subsystem="STARTD"):
        return tool("condor_config_val", "-subsystem", subsystem, name).strip()

    assert sorted(value("CONDOR_HOOKS_ENABLED").split()) == sorted(SNIPPETS)
    has_hooks = route == "hooks" and condor_version() >= (24, 8, 1)
    dump = tool("condor_config_val", "-dump")
    assert ("job_wrapper" in dump, "update_job_info" in dump) == (not has_hooks, has_hooks)
    assert ("job_exit_nowait" in dump) == (has_hooks and bool(exit_hook) and condor_version() < (25, 4, 0))
    from condor_hooks.classads.evaluating import evaluate, parse_expression

    slot = {"Mine": "true", "CondorHooksHealthLastRun": "time()", "NODE_IS_HEALTHY": "true"}
    assert [
        evaluate(parse_expression(value("START")), {**slot, **change}.items())
        for change in ({}, {"NODE_IS_HEALTHY": "false"})
    ] == [True, False]
    for name in (
        "MEMORY_USAGE_METRIC",
        "PREEMPT",
        "SYSTEM_PERIODIC_RELEASE_CondorHooksExec",
        "SYSTEM_PERIODIC_HOLD_CondorHooksExec",
        "SYSTEM_PERIODIC_HOLD_CondorHooksExec_REASON",
    ):
        parse_expression(value(name))
    assert tool("list").count(" enabled ") == len(SNIPPETS)


def test_commands_that_need_no_daemon(tool, tmp_path):
    (group,) = json.loads(
        tool("report", DATA / "cases/growing-request.ads", "--constraint", "MY.NumJobStarts > 0", "--format", "json")
    )["groups"]
    assert group["request_mb"] == 1024
    for version in (23, 25):
        (group,) = json.loads(tool("report", DATA / f"inputs/log-{version}", "--by", "None", "--format", "json"))[
            "groups"
        ]
        assert (group["jobs"], group["starved"]) == (4, 1)
    assert "Unused" in tool("autosize", "replay", DATA / "cases/dag.ads")
    assert "has_numpy" in tool("probe", "has_numpy")
    assert "condor_hooks_info" in tool("metrics")
    assert json.loads(tool("doctor", "--json")) == []
    for words in (["status"], ["autosize", "watch", "--once"], ["autosize", "restore"]):
        assert re.search("failed|Can't find address", tool(*words, status=2))


def test_group_add_writes_what_this_condor_submit_takes(tool, tmp_path, monkeypatch):
    from condor_hooks.group.submit import helper_description

    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))
    text = helper_description(
        "executable = /bin/echo\narguments = a\narguments = $(arguments) $(Process)\nqueue\n", "k", "/", 2, 9, False
    )
    assert "-- ./echo a 1" in tool("condor_submit", "-dry-run", "-", "-", input=text)
