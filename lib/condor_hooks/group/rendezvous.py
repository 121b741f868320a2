"""The group's file, which says where its manager is. At most one living manager holds it."""

from __future__ import annotations

import hashlib
import json
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from ..system.errors import UserError
from .folder import Folder
from .protocol import Connection, new_secret, split_address

SCHEMA = 1
_MOST_ATTEMPTS = 20


@dataclass(frozen=True)
class Manager:
    address: str  # where the helpers' programs connect
    notices: str  # where `group serve` listens
    token: str = field(repr=False)

    def to_bytes(self) -> bytes:
        return json.dumps({"schema": SCHEMA, **asdict(self)}).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes) -> Manager | None:
        """None for a damaged file, which is as good as a dead manager's."""
        try:
            fields = json.loads(data)
            manager = cls(fields["address"], fields["notices"], fields["token"])
            split_address(manager.address)
            split_address(manager.notices)
            return manager if str.isascii(manager.token) else None
        except (ValueError, TypeError, KeyError, RecursionError):
            return None

    def ask(self, request: str, **fields: object) -> Connection:
        return Connection(self.notices, self.token, request, **fields)

    def is_alive(self) -> bool:
        try:
            self.ask("ping").close()
        except socket.timeout:  # it listens but does not answer, as when it is suspended
            return True
        except OSError:
            return False
        return True


class GroupFile:
    def __init__(self, folder: Folder, key: str) -> None:
        self.folder = folder
        self.key = key
        self._name = f".condor-group-{key}"

    def read(self) -> Manager | None:
        data = self._read(self._name)
        return Manager.from_bytes(data) if data else None

    def claim(self, manager: Manager) -> None:
        """Publish `manager`, which must be answering already, unless another lives."""
        draft = f"{self._name}+{new_secret()}"
        self.folder.write_private(draft, manager.to_bytes())
        try:
            if not any(self._try_to_claim(draft) for _ in range(_MOST_ATTEMPTS)):
                raise UserError(f"the file of {self.key} keeps changing. Start one manager at a time.")
        finally:
            self._remove(draft)

    def _try_to_claim(self, draft: str) -> bool:
        """A link succeeds for one caller only. To replace a dead manager, link a ticket named after it.

        One who died holding the ticket is replaced in the same way.
        """
        name, tickets, first = self._name, [], None
        for _ in range(_MOST_ATTEMPTS):
            try:
                self.folder.link(draft, name)
                break
            except FileExistsError:
                data = self._read(name)
            if data is None:
                return False
            if (holder := Manager.from_bytes(data)) and holder.is_alive():
                raise UserError(
                    f"{self.key} already has a manager, at {holder.address}. Stop that one, or choose another key."
                )
            first = data if first is None else first
            name = f"{self._name}+after-{hashlib.sha256(name.encode() + data).hexdigest()[:16]}"
            tickets.append(name)
        else:
            return False
        if not tickets:
            return True
        is_ours = self._read(self._name) == first  # or another has been through all this since we looked
        if is_ours:
            self.folder.rename(draft, self._name)
        for ticket in tickets:
            self._remove(ticket)
        return is_ours

    def withdraw(self, manager: Manager) -> None:
        if self.read() == manager:
            self._remove(self._name)

    def _read(self, name: str) -> bytes | None:
        try:
            return self.folder.read(name)
        except FileNotFoundError:
            return None

    def _remove(self, name: str) -> None:
        with suppress(OSError):
            self.folder.remove(name)
