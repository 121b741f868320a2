"""`condor-hooks metrics`: this machine's figures, for node_exporter's textfile collector."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .. import __version__
from ..htcondor.codes import COMPLETED, JAVA, VANILLA
from ..htcondor.settings import Setting
from ..htcondor.site import Site, tool_lines
from ..probes.catalog import PROBES, STATE_DIR
from ..system.dependencies import require_any
from ..system.errors import UserError
from ..system.layout import write_atomically
from ..system.rights import as_owner_of
from ..system.syslog import Syslog

FILE = Setting(
    "METRICS_FILE", "", "The file to write. The default is `$(SPOOL)/condor-hooks-metrics/condor_hooks.prom`"
)
PERIOD = Setting("METRICS_PERIOD", "60", "Seconds between two writings")
SETTINGS = (FILE, PERIOD)

METRICS = {
    "info": "1, with the suite's version and route",
    "written_timestamp_seconds": "When this was written",
    "source_ok": "Whether each source of these figures could be read",
    "node_healthy": "NODE_IS_HEALTHY",
    "black_hole": "Whether the node is closed as a black hole",
    "check_ok": "Whether each health check passes",
    "probe_age_seconds": "The age of each probe's last report",
    "probe_duration_seconds": "How long it took",
    "probe_errors": "Whether it reports a fault of its own, or a bad setting",
    "jobs_last_hour": "Jobs that completed in the last hour, by whether they have final figures",
    "trigger_backlog_records": "Records that wait for each trigger, or to be collected",
    "trigger_backlog_age_seconds": "The age of the oldest",
    "autosize_jobs": "Finished jobs of the kinds that autosize remembers, by what it did",
    "autosize_saved_byte_seconds": "The memory-time by which it lowered their requests",
    "autosize_lag_seconds": "The time since it last had nothing left to do, for its rescues and for its resizing",
}
Sample = tuple[str, dict[str, str], float]


def _slots(site: Site) -> Iterator[Sample]:
    if not site.runs("STARTD"):
        return
    slot, complaint = site.slot_ad()
    if not slot:
        raise UserError(f"the collector has no slot of this machine. {complaint}")
    if (is_healthy := slot.boolean("NODE_IS_HEALTHY")) is not None:
        yield "node_healthy", {}, is_healthy
    if "CondorHooksBlackHole" in slot:
        yield "black_hole", {}, slot.string("CondorHooksBlackHole") == "closed"
    for name, probe in PROBES.items():
        if name in site.enabled:
            last_run, seconds = slot.integer(f"{probe.prefix}LastRun"), slot.get(f"{probe.prefix}Seconds")
            yield "probe_errors", {"probe": name}, f"{probe.prefix}Errors" in slot
            if last_run:
                yield "probe_age_seconds", {"probe": name}, round(time.time() - last_run)
            if isinstance(seconds, (int, float)):
                yield "probe_duration_seconds", {"probe": name}, seconds


def _checks(site: Site) -> Iterator[Sample]:
    if "health" in site.enabled and site.runs("STARTD"):
        folder = site.get(STATE_DIR.macro, "STARTD") or f"{site.get('LOCK', 'STARTD')}/condor-hooks"
        with as_owner_of(Path(folder).parent):
            saved = Path(folder, "health/checks.json").read_bytes()
        for name, check in json.loads(saved)["checks"].items():
            yield "check_ok", {"check": name}, not check["is_failing"]


def _jobs(site: Site) -> Iterator[Sample]:
    if site.runs("SCHEDD"):
        since = int(time.time()) - 3600
        constraint = f"JobStatus == {COMPLETED} && (JobUniverse == {VANILLA} || JobUniverse == {JAVA})"
        is_final = "ChirpUsageIsFinal =?= true && ChirpUsageRunStart =?= JobCurrentStartDate"
        command = (
            "condor_history",
            "-since",
            f"EnteredCurrentStatus < {since}",
            "-constraint",
            constraint,
            "-af",
            is_final,
        )
        counts = Counter(line.strip() for line in tool_lines(*command))
        yield from (("jobs_last_hour", {"final_figures": word}, counts[word.encode()]) for word in ("true", "false"))


def _trigger(site: Site) -> Iterator[Sample]:
    if "job-finished" in site.enabled:
        from ..trigger.spool import Spool  # of the tools' half

        spool = Spool(Path(site.get("CONDOR_HOOKS_FINISHED_DIR", "SCHEDD")))
        with as_owner_of(spool.folder.parent):
            backlogs = {backlog.trigger or "": backlog for backlog in spool.backlogs()}
        for name in {"", *backlogs}:
            backlog = backlogs.get(name)
            yield "trigger_backlog_records", {"trigger": name}, backlog.records if backlog else 0
            yield "trigger_backlog_age_seconds", {"trigger": name}, round(time.time() - backlog.since) if backlog else 0


def _autosize(site: Site) -> Iterator[Sample]:
    if "autosize" in site.enabled:
        from ..autosize import lanes, state  # of the tools' half

        for lane in lanes.LANES:
            yield "autosize_lag_seconds", {"lane": lane.name}, round(lane.lag(site))
        accounts = state.of_the_site(site).pasts.kinds.values()
        for what in ("finished", "resized", "rescued"):
            yield "autosize_jobs", {"what": what}, sum(getattr(account, what) for account in accounts)
        yield (
            "autosize_saved_byte_seconds",
            {},
            round(sum(account.saved_gib_hours for account in accounts) * 3600 * 2**30),
        )


_SOURCES: tuple[Callable[[Site], Iterator[Sample]], ...] = (_slots, _checks, _jobs, _trigger, _autosize)


def metrics_text(site: Site) -> bytes:
    prometheus = require_any("prometheus_client")
    route = site.get("CONDOR_HOOKS_ROUTE_IN_USE") or "none"
    samples: list[Sample] = [
        ("info", {"version": __version__, "route": route}, 1),
        ("written_timestamp_seconds", {}, int(time.time())),
    ]
    for source in _SOURCES:
        try:
            found, is_ok = list(source(site)), True
        except (UserError, OSError, ValueError, KeyError, ImportError):
            found, is_ok = [], False
        samples += [*found, ("source_ok", {"source": source.__name__.strip("_")}, is_ok)]
    registry = prometheus.CollectorRegistry()
    gauges: dict[str, Any] = {}
    for name, labels, value in samples:
        if name not in gauges:
            gauges[name] = prometheus.Gauge(f"condor_hooks_{name}", METRICS[name], list(labels), registry=registry)
        texts = (text.encode(errors="replace").decode() for text in labels.values())
        (gauges[name].labels(*texts) if labels else gauges[name]).set(value)
    return bytes(prometheus.generate_latest(registry))


def write_metrics(site: Site, path: Path) -> None:
    """node_exporter reads only *.prom, so it never sees the file half written."""
    text = metrics_text(site)
    try:
        write_atomically(path, text)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}. Let the user condor write in that folder.") from error


def serve(own_command: list[str]) -> None:
    """Under condor_master. It reads the settings anew each time, so a reconfig needs nothing."""
    Site().leave_root()
    log, version = Syslog("metrics"), os.path.getmtime(__file__)
    while os.path.getmtime(__file__) == version:
        site = Site()
        try:
            if not (path := site.get(FILE.macro)):
                os.makedirs(
                    os.path.dirname(path := f"{site.get('SPOOL')}/condor-hooks-metrics/condor_hooks.prom"),
                    exist_ok=True,
                )
            write_metrics(site, Path(path))
        except Exception as error:
            log.crashed("writing", error)
        time.sleep(max(site.settings(PERIOD).number(PERIOD, 86400), 1))
    os.execv(own_command[0], own_command)
