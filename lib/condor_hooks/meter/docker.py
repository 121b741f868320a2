"""The meter of a Docker job. It runs as `condor` beside `docker start`, and reads the container's cgroup from outside.

hooks/docker_wrapper starts it, and keeps the starter waiting for a moment so that the final figures get through.
"""

from __future__ import annotations

import io
import json
import os
import socket
import subprocess
import tarfile
import time
from typing import Any

from ..system import procfs
from ..system.syslog import Syslog
from ..usage.meter import Meter
from ..usage.sources.tree import ProcessTree
from . import board
from .context import Job
from .finder import EndWatcher
from .publisher import Publisher
from .watch import Watch

_STARTERS_FILES = {
    "_CONDOR_JOB_AD": ".job.ad",
    "_CONDOR_MACHINE_AD": ".machine.ad",
    "_CONDOR_CHIRP_CONFIG": ".chirp.config",
}
_MOST_BYTES, _POLL_SECONDS = 4 << 20, 0.02


class Container:
    """`docker` is the site's own command, with whatever wrapper that is."""

    def __init__(self, docker: list[str], name: str) -> None:
        self._docker, self._name = docker, name

    def inspect(self) -> dict[str, Any]:
        return dict(json.loads(self._output("inspect", self._name))[0])

    def file(self, path: str) -> bytes:
        """The scratch folder is closed to us, but Docker copies from it. It follows no link out of the container."""
        try:
            with tarfile.open(fileobj=io.BytesIO(self._output("cp", f"{self._name}:{path}", "-"))) as archive:
                member = archive.next()
                file = archive.extractfile(member) if member and member.isfile() else None
                return file.read() if file else b""
        except tarfile.TarError:
            return b""

    def _output(self, *words: str) -> bytes:
        with subprocess.Popen([*self._docker, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            output = process.stdout.read(_MOST_BYTES)
            process.kill()
        return output


def main(wrapper: int, docker: list[str], name: str) -> None:
    try:
        _follow(wrapper, Container(docker, name))
    except Exception as error:
        Syslog(f"container {name}").crashed("the meter", error)


def _follow(wrapper: int, container: Container) -> None:
    details = container.inspect()
    job = _job_in(container, details)
    if not job.chirp_config or job.id is None or job.ad.boolean("InteractiveJob"):
        return
    publisher, record = Publisher(job), {**job.new_record("docker"), "container_runtime": "docker"}
    while details["State"]["Status"] == "created" and not details["State"]["Error"] and os.getppid() == wrapper:
        time.sleep(_POLL_SECONDS)
        details = container.inspect()
    first = details["State"]["Pid"]
    if (found := procfs.stat(first)) and (meter := Meter.for_container(ProcessTree(first), wrapper)):
        record["pid"] = _program_of(first)
        watcher = EndWatcher(_program_of(first))
        board.create()
        procfs.rename_self()
        watch = Watch(meter, record, publisher)
        # Docker can take seconds to answer our questions, and the job runs meanwhile.
        watch.seconds_before = found.age()
        watch.follow(lambda timeout: watcher.has_ended(timeout) or os.getppid() != wrapper)
        record = watch.finish()
        if record.get("cpu_seconds_is_lower_bound") and record.get("oom_kills") == 0:
            del record["oom_kills"]  # the cgroup went before the last reading, perhaps for a kill
    # Without a meter, this still takes an earlier run's figures out of the ad.
    record["is_final"] = os.getppid() == wrapper
    publisher.log(record)
    publisher.finish(record)


def _job_in(container: Container, details: dict[str, Any]) -> Job:
    """The starter's files are copied to nameless ones of ours, so that they are read as for any job."""
    variables = dict(entry.partition("=")[::2] for entry in details["Config"]["Env"])
    environment = {}
    for variable, name in _STARTERS_FILES.items():
        content = container.file(variables.get(variable) or f"{variables.get('_CONDOR_SCRATCH_DIR')}/{name}")
        if content and (variable != "_CONDOR_CHIRP_CONFIG" or _is_of_this_machine(content)):
            descriptor = os.memfd_create(name)
            os.write(descriptor, content)
            environment[variable.encode()] = b"/proc/self/fd/%d" % descriptor
    return Job(environment)


def _is_of_this_machine(chirp_config: bytes) -> bool:
    """The job can write that file, and must not have us call another host for it."""
    host = chirp_config.split()[0].strip(b"[]").decode()
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            socket.inet_pton(probe.family, host)
            probe.bind((host, 0))
    except OSError:
        return False
    return True


def _program_of(first: int) -> int:
    """HTCondor asks for Docker's own init process, whose child the program is."""
    found = procfs.stat(first)
    return min(procfs.children(first), default=first) if found and found.command == b"docker-init" else first
