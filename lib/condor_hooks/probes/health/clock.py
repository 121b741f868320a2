"""The node's clock."""

from __future__ import annotations

import ctypes
import socket
import struct
import time
from functools import partial

from ...htcondor.settings import Setting, Settings
from ..verdicts import FAILED, PASSED, WARNING, Checks, Verdict, at_most

TIME_SERVER = Setting(
    "HEALTH_TIME_SERVER", "", "`drift`: an NTP server, as `host` or `host:port`, to compare the clock with"
)
MAX_DRIFT = Setting("HEALTH_MAX_DRIFT_SECONDS", "5", "`drift`: how far from it the clock may be")
SETTINGS = (TIME_SERVER, MAX_DRIFT)
_UNSYNCHRONISED = 5  # adjtimex's TIME_ERROR
_NTP_1970 = 2_208_988_800


def clock(was_failing: bool) -> Verdict:
    state = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))  # all zero: read only
    return (FAILED, "not synchronised") if state == _UNSYNCHRONISED else PASSED


def drift(server: str, most_seconds: float, was_failing: bool) -> Verdict:
    """A server that is down is only a warning, or it would close every node at once."""
    host, _, port = server.partition(":")
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port or 123, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as connection:
            connection.settimeout(2)
            connection.connect(address)
            sent = time.time()
            connection.send(b"\x23".ljust(48, b"\0"))  # version 4, from a client
            flags, stratum, stamp = struct.unpack_from("!BB38xQ", connection.recv(128))
            ours = (sent + time.time()) / 2
    except (OSError, struct.error) as error:
        return WARNING, f"no answer from {server}: {error}"
    if flags >> 6 == 3 or not stratum:
        return WARNING, f"{server} does not know the time"
    off = (stamp / 2**32 - _NTP_1970 - ours + 2**31) % 2**32 - 2**31  # its seconds wrap in 2036
    return at_most(abs(off), most_seconds, f" s off {server}", was_failing)


def checks(settings: Settings) -> Checks:
    server = settings.text(TIME_SERVER)
    return {"clock": clock, **({"drift": partial(drift, server, settings.number(MAX_DRIFT))} if server else {})}
