"""python -m fuzz classads|chirp|group SECONDS: coverage-guided fuzzing of the readers. `make fuzz` runs all three."""

import asyncio
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["condor_hooks"]):
    from condor_hooks.chirp import ChirpError, Replies
    from condor_hooks.classads import ClassAdError, Expression, format_value, parse_ad, parse_value
    from condor_hooks.diagnosis.groups.jobs import part_of
    from condor_hooks.group import protocol, rendezvous, server
    from condor_hooks.jobs.scan.ads import ads_in
    from condor_hooks.jobs.scan.lines import PADDING
    from condor_hooks.jobs.scan.rows import Rows
    from condor_hooks.report.build import ATTRIBUTES
    from condor_hooks.selection import Selection


def classads(data):
    """Both readers take anything and agree, and what was read prints and reads back the same."""
    for value in parse_ad(data).to_dict().values():
        with suppress(ClassAdError):
            text = format_value(value)
            assert not isinstance(again := parse_value(text), Expression), text
            assert format_value(again) == text
    block = b"ClusterId = 1\nRequestMemory = " + data
    ads = list(ads_in(Rows(PADDING + block + PADDING, may_be_cut_off=len(data) % 2 == 0), ATTRIBUTES))
    part_of(Selection(), ads)
    value = parse_value(data)
    if len(ads) == 1 and b"\n" not in data and isinstance(value, (int, float)) and abs(value) < 1e13:
        assert abs(ads[0]["RequestMemory"] - value) <= abs(value) * 1e-14, value


class Wire:
    """Enough of a socket, a stream writer and its transport."""

    def __init__(self, data=b""):
        self.pieces = [piece for piece in data.split(b"|") if piece][::-1]
        self.transport = self

    def recv(self, size):
        return self.pieces.pop() if self.pieces else b""

    def get_extra_info(self, name):
        return self

    def __getattr__(self, name):
        return lambda *arguments: 0


def chirp(data):
    """Any replies end in ChirpError, with no other error and no loop."""
    replies = Replies(Wire(data), time.monotonic() + 60)
    with suppress(ChirpError):
        while True:
            if (size := replies.code()) > 0:
                assert len(replies.data(size)) == size


LOOP = asyncio.new_event_loop()
LOGIN = protocol.encode(
    "join", proof=protocol.proof("token", "client", "c"), challenge="d", member="m", host="h", rejoined=False
)
server.new_secret = lambda: "c"


def group(data):
    """A stranger causes no event. A member's are `joined`, notices, and one `left` or `lost`."""
    rendezvous.Manager.from_bytes(data)

    async def events_from(sent):
        events, reader = [], asyncio.StreamReader(protocol.MAX_LINE_BYTES)
        reader.feed_data(sent)
        reader.feed_eof()
        await server.Server("token", 60, lambda event: events.append(event["event"])).handle(reader, Wire())
        return events

    assert LOOP.run_until_complete(events_from(data)) == []
    first, *notices, last = LOOP.run_until_complete(events_from(LOGIN + data))
    assert (first, last in ("left", "lost"), set(notices) <= {"retiring", "preempting"}) == ("joined", True, True)


SEEDS = {
    classads: [
        b'12.5\nA = {1, "a\\"b", [x = 2.5e3; y = real("INF")]}\nNumHoldsByReason = [JobOutOfResources = 1]\n*** \n',
        b"true",
        b"A * 2\nA = 7",
    ],
    chirp: [b"0\n-8\n|3\nabc1\n"],
    group: [
        protocol.encode("heartbeat")
        + protocol.encode("retiring", seconds_left=1.5)
        + protocol.encode("left", how="exit", status=-9),
        LOGIN.replace(b'"proof": "', b'"proof": "0', 1)[:40]
        + b'", "challenge": "d", "member": "m", "host": "h", "rejoined": false}\n',
        rendezvous.Manager("a:1", "[::1]:2", "t").to_bytes(),
    ],
}

if __name__ == "__main__":
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    corpus = Path(tempfile.mkdtemp())
    for index, seed in enumerate(SEEDS[target]):
        (corpus / str(index)).write_bytes(seed)
    options = [
        f"-max_total_time={sys.argv[2]}",
        "-max_len=600",
        "-timeout=20",
        "-verbosity=0",
        "-print_final_stats=1",
        f"-artifact_prefix={corpus}/",
    ]
    atheris.Setup([sys.argv[0], *options, str(corpus)], target)
    atheris.Fuzz()
