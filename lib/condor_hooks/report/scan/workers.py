"""Applies a function to blocks of text in forked processes. Threads would mostly wait for the interpreter's lock."""

from __future__ import annotations

import mmap
import os
import signal
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Generic, NoReturn, TypeVar

from ...system.errors import UserError

Result = TypeVar("Result")

_MOST_WORKERS = 2  # each costs memory
_SLOTS_EACH = 2  # one to work on, and the next


class Workers(Generic[Result]):
    """Results are taken in the order that their texts were given. A text travels through shared memory."""

    def __init__(self, work: Callable[[bytes, bool], Result], slot_bytes: int) -> None:
        self._work = work
        self._slot_bytes = slot_bytes
        self._pipes: dict[int, Connection] = {}  # by PID
        self._slots: deque[tuple[Connection, int]] = deque()  # in the order of their next use
        self._pending: deque[Callable[[], Result]] = deque()

    def start(self) -> None:
        """Until this is called, or if it fails, the work is done in this process."""
        count = min(len(os.sched_getaffinity(0)), _MOST_WORKERS)
        with suppress(OSError):
            self._memory = mmap.mmap(-1, count * _SLOTS_EACH * self._slot_bytes)
            for _ in range(count if count > 1 else 0):
                ours, theirs = Pipe()
                with theirs:
                    if not (pid := os.fork()):
                        self._serve(theirs)
                self._pipes[pid] = ours
        pipes = [*self._pipes.values()] * _SLOTS_EACH
        self._slots.extend((pipe, number * self._slot_bytes) for number, pipe in enumerate(pipes))

    def close(self) -> None:
        for pid, pipe in self._pipes.items():
            pipe.close()
            with suppress(OSError):
                os.waitpid(pid, 0)

    @property
    def is_full(self) -> bool:
        """A result must be taken before another text is given."""
        return len(self._pending) >= max(len(self._slots), 1)

    def give(self, text: bytes, flag: bool) -> None:
        if not self._slots or len(text) > self._slot_bytes:
            result = self._work(text, flag)
            self._pending.append(lambda: result)
            return
        pipe, start = self._slots[0]
        self._slots.rotate(-1)
        self._memory[start : start + len(text)] = text
        with suppress(OSError):  # a worker's death shows when its result is taken
            pipe.send((start, start + len(text), flag))
        self._pending.append(lambda: self._receive(pipe))

    def take(self) -> Result:
        return self._pending.popleft()()

    def _receive(self, pipe: Connection) -> Result:
        try:
            result: Result | Exception = pipe.recv()
        except (EOFError, OSError):
            raise UserError(
                "a process that read the history was killed. If memory is short, free some and run this again."
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def _serve(self, pipe: Connection) -> NoReturn:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            # So that every pipe of the parent's, ours and condor_history's, ends when the parent lets go of it.
            os.closerange(3, pipe.fileno())
            os.closerange(pipe.fileno() + 1, pipe.fileno() + 256)
            while True:
                start, stop, flag = pipe.recv()
                try:
                    result: Result | Exception = self._work(self._memory[start:stop], flag)
                except Exception as error:
                    result = error
                pipe.send(result)
        finally:
            os._exit(0)
