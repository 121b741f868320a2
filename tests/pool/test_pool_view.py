"""`status` on a pool of several startds, and `metrics` through the real Prometheus tools."""

import json
import os
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

from harness.pool import CONFIG_DIR, PROJECT, run, wait_for, write_executable

QUICK = (
    "CONDOR_HOOKS_HEALTH_PERIOD = 2\nCONDOR_HOOKS_HEALTH_SKIP = clock load pressure\nCONDOR_HOOKS_METRICS_PERIOD = 1\n"
)
# Startds of their own names, as if on other machines.
OTHERS = {
    "SICK": {"CONDOR_HOOKS_HEALTH_PROCESSES": "no-such-daemon", "CONDOR_HOOKS_PYTHON": "/bin/false"},
    "BARE": {"STARTD_CRON_JOBLIST": "", "STARTD_ATTRS": "Machine"},
}


def status(*words):
    return json.loads(run("condor-hooks", "status", "--format", "json", *words).stdout)


def test_status_of_several_startds(pool):
    pool.set_up("has_numpy", "health-gate", "job-usage", config=QUICK)
    lines = ["DAEMON_LIST = $(DAEMON_LIST) SICK BARE"]
    for name, settings in OTHERS.items():
        run("install", "-d", "-o", "condor", f"/opt/{name}")
        own = {
            "STARTD_NAME": name,
            "EXECUTE": f"/opt/{name}",
            "CONDOR_HOOKS_STATE_DIR": f"/opt/{name}/.state",
            "STARTD_LOG": f"$(LOG)/{name}",
        }
        own.update(
            {
                "Machine": f'"{name.lower()}.test"',
                "STARTD_ATTRS": "Machine CondorHooksRoute",
                "STARTD_ADDRESS_FILE": "",
                **settings,
            }
        )
        lines += [
            f"{name} = $(STARTD)",
            f"{name}_ARGS = -f -local-name {name}",
            *(f"{name}.{key} = {value}" for key, value in own.items()),
        ]
    (CONFIG_DIR / "zzz-others").write_text("\n".join(lines) + "\n")
    run("condor_reconfig")
    try:
        found = wait_for(
            lambda: (
                (found := status())["nodes"] == 3
                and found["closed"]
                and sum(found["packages"].get("numpy", {}).values()) == 2
                and found
            ),
            "three nodes",
            1,
        )
        (closed,) = found["closed"]
        assert (closed["machine"], closed["reason"], closed["since"] > 0) == (
            "sick.test",
            "process no-such-daemon: not running",
            True,
        )
        assert (found["without_suite"], found["stale"], found["routes"], list(found["versions"].values())) == (
            ["bare.test"],
            [],
            {"wrapper": 2},
            [2],
        )
        assert found["packages"] == {
            "numpy": {"missing": 1, run("python3", "-c", "import numpy; print(numpy.__version__)").stdout.strip(): 1}
        }
        assert {row["machine"] for row in status("--stale-after", 0)["stale"]} == {"pool.test", "sick.test"}
        assert status("-pool", "127.0.0.1", "-constraint", 'Machine == "bare.test"')["nodes"] == 1
        assert "3 nodes: 1 closed, 0 with stale probes, 1 without the suite" in run("condor-hooks", "status").stdout
    finally:
        pool.forget_setup()
        run("condor_reconfig")
        wait_for(lambda: status()["nodes"] == 1, "the others to go", 1)


def test_metrics_reach_a_real_node_exporter(pool):
    pool.set_up("health", "job-usage", "job-finished", "autosize", "metrics", config=QUICK)
    write_executable("/etc/condor/health.d/fan", "#!/bin/sh\nexit 2")
    pool.submit("sleep 1", MY_AutoSize=True).finished()
    folder = "/var/spool/condor/condor-hooks-metrics"
    options = [
        "--web.listen-address=127.0.0.1:9100",
        "--collector.disable-defaults",
        "--collector.textfile",
        f"--collector.textfile.directory={folder}",
    ]
    wanted = (
        *(
            'condor_hooks_check_ok{check="site fan"} 0',
            'condor_hooks_check_ok{check="memory"} 1',
            "condor_hooks_node_healthy 0",
        ),
        *('condor_hooks_probe_age_seconds{probe="health"}', 'condor_hooks_jobs_last_hour{final_figures="true"}'),
        *(
            "condor_hooks_trigger_backlog_records",
            'condor_hooks_autosize_jobs{what="finished"}',
            "node_textfile_scrape_error 0",
        ),
    )

    def scrape():
        with suppress(OSError), urllib.request.urlopen("http://127.0.0.1:9100/metrics") as answer:
            text = answer.read().decode()
            return all(line in text for line in wanted) and 'final_figures="true"} 0' not in text and text

    with subprocess.Popen(["prometheus-node-exporter", *options], user="nobody", stderr=subprocess.DEVNULL) as exporter:
        try:
            text = wait_for(scrape, "every metric", 0.5)
        finally:
            exporter.kill()
            os.unlink("/etc/condor/health.d/fan")
    assert [
        line for line in text.splitlines() if line.startswith("condor_hooks_source_ok") and line.endswith("0")
    ] == []
    run("promtool", "check", "metrics", input=Path(folder, "condor_hooks.prom").read_text())
    assert "condor_hooks_info" in run("condor-hooks", "metrics").stdout


def test_alert_rules():
    run("promtool", "test", "rules", "alerts_test.yml", cwd=PROJECT / "packaging/prometheus")
