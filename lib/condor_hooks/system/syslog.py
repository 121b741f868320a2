"""Best-effort lines to the machine's syslog. A hook has no other log, and stderr belongs to the job."""

from __future__ import annotations

import _socket
import os
import time

DEFAULT_SOCKET = "/dev/log"
_USER_WARNING, _USER_INFO = 12, 14
_MAX_WARNINGS, _QUIET_SECONDS = 20, 600  # from one process in that time, so that a lasting fault cannot flood the log


class Syslog:
    def __init__(self, subject: str = "", socket_path: str | None = None) -> None:
        self._subject = subject
        self._socket_path = socket_path or DEFAULT_SOCKET
        self._warned: dict[str, float] = {}

    def info(self, message: str) -> None:
        self._send(_USER_INFO, message)

    def warn(self, message: str) -> None:
        """Log each distinct problem once, and again if it lasts."""
        now = time.monotonic()
        self._warned = {text: when for text, when in self._warned.items() if now - when < _QUIET_SECONDS}
        if message not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned[message] = now
            self._send(_USER_WARNING, f"{self._subject}: {message}" if self._subject else message)

    def crashed(self, what: str, error: BaseException) -> None:
        place, frame = "", error.__traceback__
        while frame:
            place, frame = f" at {frame.tb_frame.f_code.co_filename}:{frame.tb_lineno}", frame.tb_next
        self.warn(f"{what} failed{place}: {type(error).__name__}: {error}")

    def _send(self, priority: int, message: str) -> None:
        line = f"<{priority}>condor-hooks[{os.getpid()}]: {' '.join(message.splitlines())}"
        try:
            connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
            try:
                connection.sendto(line.encode("utf-8", "replace")[:8000], _socket.MSG_DONTWAIT, self._socket_path)
            finally:
                connection.close()
        except OSError:
            pass
