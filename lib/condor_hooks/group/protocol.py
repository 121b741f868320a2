"""What `serve` and `join` say to each other: JSON lines over TCP.

The server sends a challenge. The client answers it with the token, adds one of its own, and the
server answers that. So both are known to have read the group's file, and the token is never sent.
"""

from __future__ import annotations

import hmac
import json
import math
import os
import re
import socket
from typing import Any

from ..system.errors import UserError

MAX_LINE_BYTES = 4096
MAX_REPLY_BYTES = 1 << 24  # a list of members
HANDSHAKE_SECONDS = 5.0
MISSED_HEARTBEATS = 3
Message = dict[str, Any]

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_NUMBER = (int, float)
# Each kind of message, and the fields that it must have.
_FIELDS: dict[str, dict[str, tuple[type, ...]]] = {
    "challenge": {"challenge": (str,)},
    "ping": {"proof": (str,), "challenge": (str,)},
    "status": {"proof": (str,), "challenge": (str,)},
    "join": {"proof": (str,), "challenge": (str,), "member": (str,), "host": (str,), "rejoined": (bool,)},
    "welcome": {"proof": (str,), "heartbeat": _NUMBER, "members": (list,)},
    "heartbeat": {},
    "retiring": {"seconds_left": _NUMBER},
    "preempting": {"seconds_left": _NUMBER},
    "release": {},
    "left": {"how": (str,), "status": (int,)},
}


class ProtocolError(ConnectionError):
    """The other side is not who it should be, or sent nonsense."""


def check_key(key: str) -> str:
    if not _NAME.fullmatch(key):
        raise UserError(
            f"{key!r} is not a key. Use up to 100 letters, digits, dots, dashes and underscores, "
            "with a letter or digit first."
        )
    return key


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9][\w.-]{0,252}):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        raise ValueError(f"{address!r} is not HOST:PORT")
    return found[1].strip("[]"), int(found[2])


def encode(kind: str, **fields: object) -> bytes:
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


def decode(line: bytes, *kinds: str) -> Message:
    """A message of one of the kinds, with just its known fields, each of the right type."""
    if not line.endswith(b"\n"):
        raise ProtocolError("the connection was closed")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ProtocolError("a line is not JSON") from error
    if not isinstance(message, dict) or message.get("type") not in kinds:
        raise ProtocolError("an unexpected message")
    checked = {"type": message["type"]}
    for name, types in _FIELDS[message["type"]].items():
        value = checked[name] = message.get(name)
        if type(value) not in types or not _is_sane(name, value):
            raise ProtocolError(f"a message has a bad {name}")
    return checked


def _is_sane(name: str, value: object) -> bool:
    if isinstance(value, str):
        return (
            bool(_NAME.fullmatch(value))
            if name == "member"
            else value.isascii() and value.isprintable() and len(value) < 300
        )
    return not isinstance(value, _NUMBER) or (abs(value) < 1e9 and math.isfinite(value))


def new_secret() -> str:
    return os.urandom(16).hex()


def proof(token: str, role: str, challenge: str) -> str:
    return hmac.new(token.encode(), f"{role} {challenge}".encode(), "sha256").hexdigest()


def check_proof(message: Message, token: str, role: str, challenge: str) -> None:
    if not hmac.compare_digest(message["proof"], proof(token, role, challenge)):
        raise ProtocolError("it does not have the group's token")


class Connection:
    """The client's side. `welcome` is the server's answer to the request."""

    def __init__(self, address: str, token: str, request: str, **fields: object) -> None:
        try:
            self._socket = socket.create_connection(split_address(address), HANDSHAKE_SECONDS)
        except (OSError, UnicodeError) as error:
            raise ConnectionError(f"cannot connect to {address}: {error}") from error
        self._buffer = b""
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            theirs, ours = self.receive(HANDSHAKE_SECONDS, "challenge")["challenge"], new_secret()
            self.send(request, proof=proof(token, "client", theirs), challenge=ours, **fields)
            self.welcome = self.receive(HANDSHAKE_SECONDS, "welcome")
            check_proof(self.welcome, token, "server", ours)
        except BaseException:
            self.close()
            raise

    def send(self, kind: str, **fields: object) -> None:
        self._socket.sendall(encode(kind, **fields), socket.MSG_NOSIGNAL)

    def receive(self, timeout: float, *kinds: str) -> Message:
        """Raises socket.timeout if nothing comes."""
        self._socket.settimeout(timeout)
        while (
            b"\n" not in self._buffer and len(self._buffer) < MAX_REPLY_BYTES and (chunk := self._socket.recv(1 << 16))
        ):
            self._buffer += chunk
        line, newline, self._buffer = self._buffer.partition(b"\n")
        return decode(line + newline, *kinds)

    def close(self) -> None:
        self._socket.close()
