"""The node's clock. Only a clock that is known to be wrong fails, or a time server's outage would close the pool."""

from __future__ import annotations

import ctypes
import socket
import struct
import time
from functools import partial

from ...htcondor.settings import Setting, Settings
from ...system.scripts import run_script
from ..environment import find_program
from ..verdicts import PASSED, ROOT_PATH, WARNING, Checks, Verdict, at_most

TIME_SERVER = Setting(
    "HEALTH_TIME_SERVER", "", "`drift`: an NTP server, as `host` or `host:port`, to compare the clock with"
)
MAX_DRIFT = Setting("HEALTH_MAX_DRIFT_SECONDS", "5", "`clock` and `drift`: how far off the clock may be")
SETTINGS = (TIME_SERVER, MAX_DRIFT)
_UNSYNCHRONISED = 5  # adjtimex's TIME_ERROR
_CHRONY_SECONDS = 5
_NTP_1970 = 2_208_988_800


def _kernel_is_synchronised() -> bool:
    state: int = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512))  # all zero: read only
    return 0 <= state < _UNSYNCHRONISED  # -1 where a container forbids the call


def _offset_by_chrony() -> float | None:
    """How many seconds the clock is off, if chrony runs and knows the time."""
    try:
        tracking = run_script([find_program("chronyc", ROOT_PATH), "-n", "-c", "tracking"], ROOT_PATH, _CHRONY_SECONDS)
        fields = tracking.stdout.strip().split(",")
        offset, leap_status = float(fields[4]), fields[13]
    except (OSError, IndexError, ValueError):
        return None
    return None if leap_status == "Not synchronised" else abs(offset)


def clock(most_seconds: float, has_time_server: bool, was_failing: bool) -> Verdict:
    """Chrony without rtcsync keeps good time and does not tell the kernel, and so do many hypervisors."""
    if _kernel_is_synchronised():
        return PASSED
    if (offset := _offset_by_chrony()) is not None:
        return at_most(offset, most_seconds, " s off, by chrony", was_failing)
    if has_time_server:  # `drift` has the answer
        return PASSED
    return WARNING, f"not known to be synchronised: set {TIME_SERVER.macro} to have it compared"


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
    server, most_seconds = settings.text(TIME_SERVER), settings.number(MAX_DRIFT)
    found: Checks = {"clock": partial(clock, most_seconds, bool(server))}
    if server:
        found["drift"] = partial(drift, server, most_seconds)
    return found
