"""`group serve`: the manager's child, which turns what helpers say into events on standard output."""

from __future__ import annotations

import asyncio
import json
import os
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from ..system.errors import UserError
from .protocol import (
    HANDSHAKE_SECONDS,
    MAX_LINE_BYTES,
    MISSED_HEARTBEATS,
    Message,
    check_proof,
    decode,
    encode,
    new_secret,
    proof,
    split_address,
)
from .rendezvous import GroupFile, Manager

_MOST_STRANGERS = 1000  # connections that have yet to show the token; the oldest makes way
_MOST_UNSENT_BYTES = 1 << 16
_CHECK_FILE_SECONDS = 60.0


@dataclass
class _Member:
    writer: asyncio.StreamWriter
    host: str
    joined: float
    state: str = "joined"


class Server:
    def __init__(self, token: str, heartbeat: float, emit: Callable[[Message], object]) -> None:
        self._token = token
        self._heartbeat = heartbeat
        self._emit = emit
        self._members: dict[str, _Member] = {}
        self._strangers: dict[asyncio.StreamWriter, None] = {}

    def release(self, name: str) -> None:
        if member := self._members.get(name):
            member.writer.write(encode("release"))
        else:
            print(f"condor-hooks: cannot release {name!r}: it is not a member now", file=sys.stderr)

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = await self._admit(reader, writer)
            if request["type"] == "join":
                await self._follow(request, reader, writer)
            writer.close()
        except (OSError, ValueError, asyncio.TimeoutError, asyncio.CancelledError):  # ValueError: too long a line
            writer.transport.abort()

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Message:
        if len(self._strangers) >= _MOST_STRANGERS:
            oldest = next(iter(self._strangers))
            del self._strangers[oldest]
            oldest.transport.abort()
        self._strangers[writer] = None
        try:
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            challenge = new_secret()
            writer.write(encode("challenge", challenge=challenge))
            request = decode(await asyncio.wait_for(reader.readline(), HANDSHAKE_SECONDS), "ping", "status", "join")
            check_proof(request, self._token, "client", challenge)
        finally:
            self._strangers.pop(writer, None)
        members = [
            {"member": name, "host": member.host, "state": member.state, "joined": member.joined}
            for name, member in (self._members.items() if request["type"] == "status" else ())
        ]
        writer.write(
            encode(
                "welcome",
                proof=proof(self._token, "server", request["challenge"]),
                heartbeat=self._heartbeat,
                members=members,
            )
        )
        return request

    async def _follow(self, request: Message, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Each `joined` is followed by exactly one `left` or `lost`."""
        name = request["member"]
        if earlier := self._members.get(name):
            earlier.writer.transport.abort()
            self._event("lost", name, why="connection closed")
        member = self._members[name] = _Member(writer, request["host"], round(time.time(), 3))
        self._event("joined", name, host=member.host, rejoined=request["rejoined"])
        try:
            last_words = await self._converse(name, member, reader)
            code = last_words["status"]
            ending = {
                "event": "left",
                "how": last_words["how"],
                **({"signal": -code} if code < 0 else {"exit_code": code}),
            }
        except asyncio.TimeoutError:
            ending = {"event": "lost", "why": "no heartbeat"}
        except (OSError, ValueError):
            ending = {"event": "lost", "why": "connection closed"}
        if self._members.get(name) is member:
            del self._members[name]
            self._event(ending.pop("event"), name, **ending)

    async def _converse(self, name: str, member: _Member, reader: asyncio.StreamReader) -> Message:
        while True:
            line = await asyncio.wait_for(reader.readline(), self._heartbeat * MISSED_HEARTBEATS)
            message = decode(line, "heartbeat", "retiring", "preempting", "left")
            if message["type"] == "left" or self._members.get(name) is not member:
                return {"how": "", "status": 0, **message}
            if message["type"] != "heartbeat":
                member.state = message["type"]
                # By our clock, as the helper's may differ.
                seconds = round(message["seconds_left"], 3)
                self._event(member.state, name, seconds_left=seconds, deadline=round(time.time() + seconds, 3))
            elif member.writer.transport.get_write_buffer_size() < _MOST_UNSENT_BYTES:
                member.writer.write(encode("heartbeat"))

    def _event(self, event: str, member: str, **details: object) -> None:
        self._emit({"event": event, "member": member, "time": round(time.time(), 3), **details})


def serve(group: GroupFile, address: str, port: int | None, heartbeat: float) -> None:
    try:
        host, _ = split_address(address)
    except ValueError as error:
        raise UserError(f"--address: {error}, as in node3.example.org:41234.") from error
    if host in ("0.0.0.0", "::"):
        raise UserError(f"--address: helpers cannot connect to {host}. Give this machine's name.")
    if not 0.05 <= heartbeat <= 3600:
        raise UserError("--heartbeat takes 0.05 to 3600 seconds.")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = _listen(host, port or 0)
    manager = Manager(address, f"{address.rpartition(':')[0]}:{listener.getsockname()[1]}", new_secret())
    # One thread prints, in order, so that a manager that is slow to read holds up nothing.
    with ThreadPoolExecutor(1) as printer:
        server = Server(manager.token, heartbeat, lambda event: printer.submit(_print_event, event))
        asyncio.run(_run(server, listener, group, manager))


def _listen(host: str, port: int) -> socket.socket:
    """On loopback if the manager is, and otherwise everywhere: behind NAT, `host` is not an address of ours."""
    is_loopback = host in ("localhost", "::1") or host.startswith("127.")
    is_six = ":" in host or (not is_loopback and socket.has_dualstack_ipv6())
    family = socket.AF_INET6 if is_six else socket.AF_INET
    try:
        return socket.create_server(
            (host if is_loopback else "", port), family=family, dualstack_ipv6=is_six and not is_loopback
        )
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on port {port}: {error}. Choose another --port.") from error


def _print_event(event: Message) -> None:
    line = json.dumps(event).encode() + b"\n"
    while line:
        line = line[os.write(1, line) :]


async def _run(server: Server, listener: socket.socket, group: GroupFile, manager: Manager) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stop.set)
    listening = await asyncio.start_server(server.handle, sock=listener, limit=MAX_LINE_BYTES, backlog=_MOST_STRANGERS)
    try:
        await asyncio.to_thread(group.claim, manager)
    except OSError as error:
        raise UserError(f"cannot write the group's file in {group.folder.path}: {error}") from error
    threading.Thread(target=_read_commands, args=(server, loop, stop), daemon=True).start()
    try:
        while not stop.is_set():
            try:
                await asyncio.wait_for(stop.wait(), _CHECK_FILE_SECONDS)
            except asyncio.TimeoutError:
                await asyncio.to_thread(_keep_published, group, manager)
    finally:
        with suppress(OSError):
            await asyncio.to_thread(group.withdraw, manager)
        listening.close()


def _keep_published(group: GroupFile, manager: Manager) -> None:
    """Put back a file that was deleted, and stand down if another took over while we were out of reach."""
    with suppress(OSError):
        if group.read() != manager:
            group.claim(manager)


def _read_commands(server: Server, loop: asyncio.AbstractEventLoop, stop: asyncio.Event) -> None:
    with suppress(RuntimeError):  # the loop has ended
        with suppress(OSError), open(0, "rb", closefd=False) as commands:
            for line in commands:
                words = line.decode("utf-8-sig", "replace").split()
                if len(words) == 2 and words[0].lower() == "release":
                    loop.call_soon_threadsafe(server.release, words[1])
                elif words:
                    os.write(2, b"condor-hooks: %r is not `release MEMBER`\n" % line[:80])
        loop.call_soon_threadsafe(stop.set)
