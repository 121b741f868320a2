"""`condor-hooks group` on loopback, outside HTCondor."""

import json
import os
import signal
import socket
import subprocess
import time

import pytest

from condor_hooks.classads import parse_ad
from condor_hooks.group import preemption
from condor_hooks.group.folder import LocalFolder
from condor_hooks.group.protocol import Connection, ProtocolError, decode, encode, split_address
from condor_hooks.group.rendezvous import GroupFile, Manager
from condor_hooks.group.submit import helper_description
from condor_hooks.meter.context import Job
from condor_hooks.system.errors import UserError
from harness.pool import wait_for

HELPER = (
    "sh",
    "-c",
    'trap "exit 3" TERM; echo "$CONDOR_GROUP_MANAGER $CONDOR_GROUP_MEMBER"; while :; do sleep 0.05; done',
)


class Group:
    def __init__(self, cli):
        self.cli = cli
        self.processes = []

    def start(self, *words):
        self.processes.append(self.cli.start("group", *words, stdin=subprocess.PIPE, start_new_session=True))
        return self.processes[-1]

    def manager(self, key="k"):
        return GroupFile(LocalFolder(str(self.cli.folder)), key).read()

    def serve(self, key="k", port=1, heartbeat=5):
        server = self.start("serve", key, "--address", f"127.0.0.1:{port}", "--heartbeat", heartbeat)
        wait_for(
            lambda: (manager := self.manager(key)) and manager.address.endswith(f":{port}"), "the group's file", 0.02
        )
        return server

    def join(self, *options):
        helper = self.start("join", "k", *options, "--", *HELPER)
        return helper, helper.stdout.readline().split()[1]


@pytest.fixture
def group(cli):
    group = Group(cli)
    yield group
    for process in group.processes:
        if process.poll() is None:
            children = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True).stdout.split()
            for pid in (process.pid, *map(int, children)):
                os.kill(pid, signal.SIGKILL)
        process.wait()


def event(server, *fields):
    found = json.loads(server.stdout.readline())
    return tuple(found[field] for field in ("event", *fields))


def test_helper_waits_joins_and_is_held_until_released(group, cli):
    helper = group.start("join", "k", "--", *HELPER)
    server = group.serve(port=4242)
    address, member = helper.stdout.readline().split()
    assert (address, event(server, "member")) == ("127.0.0.1:4242", ("joined", member))
    helper.terminate()
    name, deadline = event(server, "deadline")
    assert (name, time.time() < deadline <= time.time() + 25.001) == ("preempting", True)  # it is rounded
    assert f"{member:<20} preempting" in cli("group", "status", "k").stdout
    assert helper.poll() is None
    print(f"nonsense\nrelease nobody\nrelease {member}\r", file=server.stdin, flush=True)
    assert (event(server, "how", "exit_code"), helper.wait(60)) == (("left", "preempted", 3), 3)
    assert "nobody" in server.communicate(timeout=60)[1]
    assert (server.returncode, [path.name for path in cli.folder.iterdir()]) == (0, ["bin"])


def test_signal_is_passed_on_when_the_grace_is_nearly_over(group):
    server = group.serve()
    helper, _ = group.join("--grace", 0.5)
    helper.terminate()
    assert [event(server)[0] for _ in range(3)] == ["joined", "preempting", "left"]


def test_silent_helper_is_lost_and_rejoins(group):
    server = group.serve(heartbeat=0.5)
    helper, member = group.join()
    helper.send_signal(signal.SIGSTOP)
    assert [event(server), event(server, "why")] == [("joined",), ("lost", "no heartbeat")]
    helper.send_signal(signal.SIGCONT)
    assert event(server, "member", "rejoined") == ("joined", member, True)


def test_dead_manager_blocks_nothing_and_a_live_one_does(group, cli):
    first = group.serve(port=1)
    helper, member = group.join()
    assert (
        "already has a manager, at 127.0.0.1:1"
        in cli("group", "serve", "k", "--address", "127.0.0.1:2", status=2).stderr
    )
    first.kill()
    first.wait()
    assert "has no manager" in cli("group", "lookup", "k", status=1).stderr
    second = group.serve(port=3)
    assert (event(second, "member"), cli("group", "lookup", "k").stdout) == (("joined", member), "127.0.0.1:3\n")
    second.kill()
    helper.terminate()
    assert helper.wait(60) == 3  # with nobody to tell, nothing is held back


def test_one_of_many_managers_takes_over(group, cli):
    (cli.folder / ".condor-group-k").write_bytes(Manager("127.0.0.1:1", "127.0.0.1:1", "dead").to_bytes())
    servers = [group.start("serve", "k", "--address", f"127.0.0.1:{port}") for port in range(10, 16)]
    wait_for(lambda: sum(server.poll() is None for server in servers) <= 1, "the others to be refused")
    assert sorted(str(server.poll()) for server in servers) == ["2"] * 5 + ["None"]
    wait_for(
        lambda: sorted(path.name for path in cli.folder.iterdir()) == [".condor-group-k", "bin"], "the drafts to go"
    )


def test_timeouts(group, cli):
    assert "raise --timeout" in cli("group", "join", "k", "--timeout", 0, "--", "sh", status=2).stderr
    server = group.serve()
    helper, _ = group.join("--timeout", 0.2)
    server.kill()
    assert helper.wait(60) == 3  # abandoned


def test_strangers_never_join_and_stall_nothing(group):
    server, _ = group.serve(), group.serve("other", port=2)
    notices = group.manager().notices
    with pytest.raises(OSError, match=r"closed|reset"):
        Connection(notices, group.manager("other").token, "join", member="spy", host="h", rejoined=False)
    strangers = [socket.create_connection(split_address(notices)) for _ in range(60)]
    for stranger, data in zip(
        strangers, [b"x" * 20_000, b"[" * 4000 + b"\n", b"\xff\n", b"null\n", encode("join", member="spy"), b"{"]
    ):
        stranger.sendall(data)
    _, member = group.join()
    assert event(server, "member") == ("joined", member)
    assert server.communicate(timeout=60) == ("", "")
    for stranger in strangers:
        stranger.close()


@pytest.mark.parametrize("key", ["../x", "a/b", "..", "", "a b", "a\n", "k+after", "x" * 101])
def test_a_key_cannot_leave_the_folder(cli, key):
    assert "is not a key" in cli("group", "lookup", key, status=2).stderr


def test_another_users_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / ".condor-group-k").write_bytes(Manager("127.0.0.1:1", "127.0.0.1:1", "theirs").to_bytes())
    monkeypatch.setattr(os, "geteuid", lambda: 4711)
    with pytest.raises(UserError, match="another user"):
        GroupFile(LocalFolder(str(tmp_path)), "k").read()


def test_file_of_schema_1_still_opens():
    stored = b'{"schema": 1, "address": "node3:41234", "notices": "node3:35001", "token": "00ff"}\n'
    assert Manager.from_bytes(stored) == Manager("node3:41234", "node3:35001", "00ff")
    assert [Manager.from_bytes(data) for data in (stored[:30], b"[]", stored.replace(b'"00ff"', b"1"))] == [None] * 3


@pytest.mark.parametrize(
    "line",
    [
        b'{"type": []}\n',
        b'{"type": "retiring", "seconds_left": NaN}\n',
        b'{"type": "retiring", "seconds_left": true}\n',
    ],
)
def test_bad_messages(line):
    with pytest.raises(ProtocolError):
        decode(line, "retiring")


def test_grace_and_signals_come_from_the_ads(tmp_path):
    (tmp_path / ".machine.ad").write_text("MachineMaxVacateTime = 10 * 60\n")
    for ad, grace, signals in (
        (b"", 600, [15]),
        (b'JobMaxVacateTime = 20\nKillSig = "SIGUSR1"\nHoldKillSig = 2', 20, [10, 2]),
    ):
        job = Job({b"_CONDOR_SCRATCH_DIR": os.fsencode(tmp_path)}, parse_ad(ad))
        assert (preemption.grace_seconds(job), preemption.soft_kill_signals(job)) == (grace, signals)


def test_a_submit_file_that_joins_by_itself_is_only_added_to():
    text = "executable = /usr/bin/condor-hooks\narguments = group join $(group_key) -- ./x\nqueue\n"
    lines = helper_description(text, "k", "/a$(b)", 8, 60, as_is=False).strip().splitlines()
    assert (lines[-1], sum(line.startswith(("arguments", "queue")) for line in lines)) == ("queue 8", 2)
    assert {"want_io_proxy = true", "group_key = k", 'MY.CondorGroupDir = "/a$(DOLLAR)(b)"'} <= set(lines)
    with pytest.raises(UserError, match="-n"):
        helper_description("executable = x\nqueue a in 1 2", "k", "/", 1, 60, as_is=False)
