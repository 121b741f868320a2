"""A Snakemake run, by its own log in .snakemake/log."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Collection, Iterator
from pathlib import Path

import psutil

from ...jobs.outcome import State
from ...selection import Selection
from ...sizing.run import JobId
from ...system.files import end_of, is_readable, names_in_folder
from ...text import count_of, short_path, shortened, some_of
from ...workflows.snakemake import PLUGIN
from ..finding import FAILED, SUCCEEDED, Finding
from ..job import Job
from .base import MOST_WORKFLOWS, STUCK, Nodes, Workflow

_MOST_BYTES = 256 << 20
_SUBMITTED = re.compile(r"Job (\d+) submitted to HTCondor Cluster ID (\d+)")
_RESOURCES = re.compile(r"^(?:local)?rule (\S+):\n(?:    .*\n)*?    resources: (.*)", re.MULTILINE)
_ERROR = re.compile(r"^Error in rule (\S+):\n((?:    .*\n)*)", re.MULTILINE)
_OWN_LOG = re.compile(r"^    log: (.+?)(?:, | \(check log|$)", re.MULTILINE)


def workflows_of(selection: Selection, jobs: list[Job]) -> list[SnakemakeRun]:
    folders: dict[str, int] = {}  # with whose rights each is read
    for file in selection.files:
        folder, found, _ = os.path.abspath(file).partition("/.snakemake/") if isinstance(file, Path) else ("", "", "")
        if found:
            folders[folder] = os.lstat(f"{folder}/.snakemake").st_uid
    for job in jobs:
        if job.run.kind.manager == PLUGIN.name and job.ad["Iwd"] and len(folders) < MOST_WORKFLOWS:
            folders.setdefault(job.ad["Iwd"], job.uid)
    clusters = {job.id[0] for job in jobs}
    runs = (_latest_run(folder, uid) for folder, uid in folders.items())
    return [run for run in runs if run and (selection.files or not clusters.isdisjoint(run.clusters))]


def _latest_run(folder: str, uid: int) -> SnakemakeRun | None:
    """A dry run writes a log too, and so does each job where the folder is shared. Neither submits anything."""
    logs = os.path.join(folder, ".snakemake/log")
    for name in sorted(names_in_folder(logs, uid), reverse=True):
        text = end_of(os.path.join(logs, name), uid, _MOST_BYTES)
        if _SUBMITTED.search(text):
            return SnakemakeRun(folder, os.path.join(logs, name), text, uid)
    return None


class SnakemakeRun(Workflow):
    noun = "step"

    def __init__(self, folder: str, log: str, text: str, uid: int) -> None:
        super().__init__(
            f"Snakemake in {os.path.basename(folder) if short_path(folder) == '.' else short_path(folder)}"
        )
        self._folder, self._log, self._uid = folder, log, uid
        tries = _SUBMITTED.findall(text)
        self.clusters = {int(cluster) for _, cluster in tries}
        self._last_tries = set(map(int, dict(tries).values()))
        self._errors = _ERROR.findall(text)
        self._resources = {rule: dict(re.findall(r"(\w+)=([^,]*)", line)) for rule, line in _RESOURCES.findall(text)}
        progress = re.findall(r"^(\d+) of (\d+) steps", text, re.MULTILINE)
        planned = re.findall(r"^total +(\d+)", text, re.MULTILINE)
        done, self.total = map(int, progress[-1] if progress else ("0", planned[0] if planned else "0"))
        self.counts = {"done": done}
        if done and done == self.total:
            self.state = SUCCEEDED
        elif "Complete log" in text or _has_gone(log, text, uid):
            self.state = FAILED
            self.next_step = "When that is mended, run the same snakemake command again. It skips what is done."
        self._last_words = [line for line in text.splitlines()[-6:] if line.strip() and "Complete log" not in line]

    def adopted(self, jobs: list[Job]) -> list[Job]:
        jobs = [self._adopted(job) if self._has(job) else job for job in jobs]
        own = [job for job in jobs if job.id[0] in self._last_tries and self._has(job)]
        self.counts["failed"] = sum(job.state in (State.FAILED, State.REMOVED) and not job.is_past for job in own)
        self.counts["active"] = sum(job.run.outcome.is_in_queue for job in own)
        self.counts["waiting"] = max((self.total or 0) - sum(self.counts.values()), 0)
        if lost := sorted({job.run.kind.step for job in own if job.meant_mb}):
            self.notes.append(
                f"The mem_mb of {count_of(len(lost), 'rule')} ({some_of(lost)}) never reached HTCondor, as the plugin "
                f"ignores it. Name it {PLUGIN.setting_names['memory']}."
            )
        return jobs

    def _has(self, job: Job) -> bool:
        is_here = not job.ad["Iwd"] or os.path.realpath(job.ad["Iwd"]) == os.path.realpath(self._folder)
        return job.run.kind.manager == PLUGIN.name and is_here and (job.id[0] in self.clusters or not job.is_in_queue)

    def _adopted(self, job: Job) -> Job:
        if job.id[0] not in self._last_tries:  # of an earlier run, or it was tried again
            return job._replace(is_past=not job.run.outcome.is_in_queue and job.id[0] < max(self.clusters))
        rule = job.run.kind.step
        if job.state is not State.SUCCEEDED and not job.ad["Err"]:
            job.ad.update(Iwd=self._folder, Err=self._standard_error(rule, job.id[0]))
        resources = self._resources.get(rule, {})
        meant = resources.get("mem_mb", "")
        is_lost = meant.isdecimal() and not resources.keys() & {"request_memory", PLUGIN.setting_names["memory"]}
        is_lost = is_lost and int(meant) != job.run.memory.submitted
        own_log = self._own_log(job) if job.state is State.FAILED else None
        return job._replace(meant_mb=int(meant) if is_lost else None, own_log=own_log, files_uid=self._uid)

    def _standard_error(self, rule: str, cluster: int) -> str | None:
        folder = os.path.join(self._folder, ".snakemake/htcondor", rule)
        names = (name for name in names_in_folder(folder, self._uid) if name.endswith(f"_{cluster}.err"))
        return next((os.path.join(folder, name) for name in names), None)

    def _own_log(self, job: Job) -> str | None:
        """The file of its rule's `log:`, if that has anything in it."""
        found = _OWN_LOG.search(end_of(job.path("Err") or "", self._uid, 1 << 16))
        path = os.path.join(self._folder, found[1]) if found else ""
        return path if is_readable(path, self._uid) and end_of(path, self._uid, 100).strip() else None

    def findings(self, jobs: list[Job]) -> list[Finding]:
        """Where no job has failed: a local rule may have, or an output is missing."""
        if self.state != FAILED or self.counts["failed"]:
            return []
        clause = f"in the rule {self._errors[-1][0]}" if self._errors else ", and none of its jobs did"
        evidence = [f"{short_path(self._log)} ends so:", *(f"| {shortened(line)}" for line in self._last_words)]
        return [Finding(FAILED, "snakemake", clause, evidence, pending=1, subject=self.name)]

    def note_if_stuck(self, stuck: Collection[JobId], moving: Collection[JobId], nodes: Nodes) -> None:
        def own(jobs: Collection[JobId]) -> bool:
            return any(cluster in self.clusters for cluster, _ in jobs)

        if not self.has_ended and own(stuck) and not own(moving):
            self.state = STUCK


def _has_gone(log: str, text: str, uid: int) -> bool:
    """One that was killed writes no last line. That shows only on its own machine, and to its own user or root."""
    if f"host: {socket.gethostname()}\n" not in text[:10_000] or os.geteuid() not in (0, uid):
        return False
    return os.path.realpath(log) not in _files_open_by(uid)


def _files_open_by(uid: int) -> Iterator[str]:
    for process in psutil.process_iter(["uids"]):
        if process.info["uids"] and process.info["uids"].real == uid:
            yield from (file.path for file in process.as_dict(["open_files"], ad_value=[])["open_files"])
