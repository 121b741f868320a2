"""The one place that talks to the starter. This module is public.

For example:

    with Chirp(os.environ["_CONDOR_CHIRP_CONFIG"]) as starter:
        refused = starter.set_attributes({"ChirpStep": 7}, immediate=False)
"""

from __future__ import annotations

import _socket
import time

from .classads import ClassAdError, check_name, format_value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_LINE_BYTES = 5120
MAX_DELAYED_VALUE_BYTES = 993
MAX_FILE_BYTES = 1 << 20

NAME_REFUSED = 1
DOES_NOT_EXIST = -3
ALREADY_EXISTS = -4
DISABLED = -8
REPLIES = {
    NAME_REFUSED: "name refused: it does not start with Chirp, or the job's delayed names are used up",
    -1: "not authenticated",
    -2: "not allowed: the attribute or file is protected",
    DOES_NOT_EXIST: "no such file",
    ALREADY_EXISTS: "the file already exists",
    -5: "the request is too long",
    -6: "no space left",
    -7: "the starter is out of memory",
    DISABLED: "the command is unknown, or disabled for this job",
    -9: "too many open files",
    -10: "busy",
    -11: "try again",
    -12: "bad file descriptor",
    -13: "is a folder",
    -14: "is not a folder",
    -15: "the folder is not empty",
    -16: "the link would cross devices",
    -17: "offline",
    -127: "failed: the value is too long, or the access point is out of reach",
}


class ChirpError(OSError):
    """The starter could not be reached, or refused. `code` is its reply, if it gave one."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message if code is None else f"{message}: {describe_reply(code)}")
        self.code = code


def describe_reply(code: int) -> str:
    return REPLIES.get(code, f"unknown reply {code}")


def encode_request(*words: bytes) -> bytes:
    """One request line, with white space and backslashes in each word escaped."""
    escaped = []
    for word in words:
        if not word or b"\n" in word or b"\r" in word or b"\0" in word:
            raise ChirpError(f"chirp cannot send the word {word[:40]!r}")
        for special in (b"\\", b" ", b"\t", b"\v", b"\f"):
            word = word.replace(special, b"\\" + special)  # noqa: PLW2901
        escaped.append(word)
    line = b" ".join(escaped) + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise ChirpError(f"a chirp request of {len(line)} bytes is over the limit of {MAX_LINE_BYTES}")
    return line


def _update_request(name: str, value: object, immediate: bool, run_start: int | None) -> bytes:
    text = format_value(value, "old" if immediate else "new")
    if run_start is not None and value is not None:
        text = b"ifThenElse(JobCurrentStartDate == %d, %b, undefined)" % (run_start, text)
    if b"$$(" in text:
        raise ClassAdError(f"{name} holds '$$(', which the schedd would expand or hold the job for: remove it")
    if not immediate and len(text) > MAX_DELAYED_VALUE_BYTES:
        raise ClassAdError(f"{name} takes {len(text)} bytes, and a delayed update {MAX_DELAYED_VALUE_BYTES} at most")
    return encode_request(b"set_job_attr" if immediate else b"set_job_attr_delayed", check_name(name).encode(), text)


class Replies:
    """Reads the starter's replies from a socket, until a deadline on the monotonic clock."""

    def __init__(self, connection: _socket.socket, deadline: float) -> None:
        self._connection = connection
        self._deadline = deadline
        self._buffer = b""

    def code(self) -> int:
        while b"\n" not in self._buffer[:32]:
            if len(self._buffer) >= 32:
                raise ChirpError(f"the starter's reply is not a number: {self._buffer[:32]!r}")
            self._receive()
        line, self._buffer = self._buffer.split(b"\n", 1)
        if not line.removeprefix(b"-").isdigit():
            raise ChirpError(f"the starter's reply is not a number: {line!r}")
        return int(line)

    def data(self, size: int) -> bytes:
        if size > MAX_FILE_BYTES:
            raise ChirpError(f"the starter offers {size} bytes, over the limit of {MAX_FILE_BYTES}")
        while len(self._buffer) < size:
            self._receive()
        data, self._buffer = self._buffer[:size], self._buffer[size:]
        return data

    def _receive(self) -> None:
        try:
            self._connection.settimeout(max(self._deadline - time.monotonic(), 0))
            chunk = self._connection.recv(4096)
        except OSError as error:
            raise ChirpError(f"the starter did not answer: {error}") from error
        if not chunk:
            raise ChirpError("the starter closed the connection")
        self._buffer += chunk


class Chirp:
    """One connection to the starter. Everything done with it must end within `timeout` seconds."""

    def __init__(self, config_path: str, timeout: float = 5.0) -> None:
        self._deadline = time.monotonic() + timeout
        try:
            with open(config_path, "rb") as config:
                host, port, cookie = config.read(1024).split()
            address = (host.strip(b"[]"), int(port))
        except (OSError, ValueError) as error:
            raise ChirpError(f"cannot read 'host port cookie' from {config_path}: {error}") from error
        self._login = encode_request(b"cookie", cookie)  # travels with the first requests
        self._connection = _socket.socket(_socket.AF_INET6 if b":" in host else _socket.AF_INET)
        self._replies = Replies(self._connection, self._deadline)
        try:
            self._connection.settimeout(timeout)
            self._connection.connect(address)
        except (OSError, OverflowError, TypeError) as error:
            self.close()
            raise ChirpError(f"cannot connect to the starter: {error}") from error

    def __enter__(self) -> Chirp:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def set_attributes(
        self, attributes: Mapping[str, object], *, immediate: bool, run_start: int | None = None
    ) -> dict[str, int]:
        """Send all updates in one go, and return the reply code of each that was refused.

        Given `run_start`, the run's JobCurrentStartDate, the values turn undefined when the job starts again.
        """
        self._send(b"".join(_update_request(name, value, immediate, run_start) for name, value in attributes.items()))
        codes = {name: self._replies.code() for name in attributes}
        return {name: code for name, code in codes.items() if code != 0}

    # The file commands need WantIOProxy, and act in the submit folder. `open` is left out on
    # purpose: it makes the starter abort, and the job with it, while the access point is out of reach.

    def read_file(self, path: bytes) -> bytes:
        return self._replies.data(self._call(b"getfile", path))

    def write_file(self, path: bytes, data: bytes, mode: int) -> None:
        self._call(b"putfile", path, b"%d" % mode, b"%d" % len(data))
        if data:
            self._send(data)
            if (code := self._replies.code()) < 0:
                raise ChirpError(f"writing {path!r}", code)

    def link(self, path: bytes, new_path: bytes) -> None:
        self._call(b"link", path, new_path)

    def rename(self, path: bytes, new_path: bytes) -> None:
        self._call(b"rename", path, new_path)

    def unlink(self, path: bytes) -> None:
        self._call(b"unlink", path)

    def _call(self, command: bytes, *words: bytes) -> int:
        self._send(encode_request(command, *words))
        if (code := self._replies.code()) < 0:
            raise ChirpError(f"{command.decode()} {words[0]!r}", code)
        return code

    def _send(self, data: bytes) -> None:
        login, self._login = self._login, b""
        try:
            self._connection.settimeout(max(self._deadline - time.monotonic(), 0))
            self._connection.sendall(login + data)
        except OSError as error:
            raise ChirpError(f"cannot send to the starter: {error}") from error
        if login and (code := self._replies.code()) != 0:
            raise ChirpError("the starter refused the cookie", code)
