"""The folder that holds the groups' files: reached directly, or from inside a job through chirp."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from ..chirp import ALREADY_EXISTS, DISABLED, DOES_NOT_EXIST, Chirp, ChirpError
from ..meter.context import Job
from ..system.errors import UserError

_ON_THE_ACCESS_POINT = (7, 12)  # the scheduler and local universes


class Folder(Protocol):
    """Failures are OSErrors, among them FileNotFoundError and FileExistsError."""

    path: str

    def read(self, name: str) -> bytes: ...
    def write_private(self, name: str, data: bytes) -> None: ...
    def link(self, name: str, new_name: str) -> None: ...
    def rename(self, name: str, new_name: str) -> None: ...
    def remove(self, name: str) -> None: ...


class LocalFolder:
    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        if not os.path.isdir(path):
            raise UserError(f"there is no folder {path}. Give the group's folder with --dir.")

    def _at(self, name: str) -> str:
        return os.path.join(self.path, name)

    def read(self, name: str) -> bytes:
        if os.lstat(self._at(name)).st_uid != os.geteuid():
            raise UserError(f"{self._at(name)} belongs to another user. Use a folder of your own.")
        with open(self._at(name), "rb") as file:
            return file.read(1 << 16)

    def write_private(self, name: str, data: bytes) -> None:
        with os.fdopen(os.open(self._at(name), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)

    def link(self, name: str, new_name: str) -> None:
        os.link(self._at(name), self._at(new_name))

    def rename(self, name: str, new_name: str) -> None:
        os.rename(self._at(name), self._at(new_name))

    def remove(self, name: str) -> None:
        os.unlink(self._at(name))


class SubmitFolder:
    def __init__(self, chirp_config: str, path: str) -> None:
        self._config = chirp_config
        self.path = path

    def _at(self, name: str) -> bytes:
        return os.fsencode(os.path.join(self.path, name))

    @contextmanager
    def _starter(self) -> Iterator[Chirp]:
        try:
            with Chirp(self._config, timeout=30) as starter:
                yield starter
        except ChirpError as error:
            if error.code == DISABLED:
                raise UserError(
                    "this worker allows jobs no file access through chirp. Its admin must set ENABLE_CHIRP_IO = true."
                ) from error
            kinds: dict[int | None, type[OSError]] = {
                DOES_NOT_EXIST: FileNotFoundError,
                ALREADY_EXISTS: FileExistsError,
            }
            raise kinds.get(error.code, OSError)(str(error)) from error

    def read(self, name: str) -> bytes:
        with self._starter() as starter:
            return starter.read_file(self._at(name))

    def write_private(self, name: str, data: bytes) -> None:
        with self._starter() as starter:
            starter.write_file(self._at(name), data, 0o600)

    def link(self, name: str, new_name: str) -> None:
        with self._starter() as starter:
            starter.link(self._at(name), self._at(new_name))

    def rename(self, name: str, new_name: str) -> None:
        with self._starter() as starter:
            starter.rename(self._at(name), self._at(new_name))

    def remove(self, name: str) -> None:
        with self._starter() as starter:
            starter.unlink(self._at(name))


def open_folder(job: Job, given: str | None) -> Folder:
    path = given or os.environ.get("CONDOR_GROUP_DIR") or job.ad.string("CondorGroupDir") or "."
    if job.id is None or job.ad.integer("JobUniverse") in _ON_THE_ACCESS_POINT:
        return LocalFolder(path)
    if job.ad.get("WantIOProxy") in (None, False):
        raise UserError(
            "this job cannot reach its submit folder. Add this line to its submit file:\nwant_io_proxy = true"
        )
    if not job.chirp_config:
        raise UserError("chirp is off on this worker. Its admin must set ENABLE_CHIRP = true.")
    return SubmitFolder(job.chirp_config, path)
