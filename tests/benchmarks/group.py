"""`condor-hooks group` on loopback: how soon a preemption is heard of, with 500 members on the server."""

import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter

from benchmarks import finish, show
from harness.pool import run

MEMBERS = 500
run("make", "install")
folder = tempfile.mkdtemp()


def start(*words, **options):
    return subprocess.Popen(["condor-hooks", "group", *words], cwd=folder, text=True, **options)


server = start("serve", "k", "--address", "127.0.0.1:1", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
seen = Counter()


def next_event():
    event = json.loads(server.stdout.readline())
    seen[event["member"], event["event"]] += 1
    if event["event"] == "preempting":
        event["heard"] = time.monotonic()
        print("release", event["member"], file=server.stdin, flush=True)
    return event


helpers = []
for _ in range(MEMBERS):
    helpers.append(start("join", "k", "--", "sh", "-c", "echo; exec sleep 999", stdout=subprocess.PIPE))
    next_event()
    helpers[-1].stdout.readline()

delays = []
for helper in helpers[:50]:
    sent = time.monotonic()
    helper.terminate()
    delays.append((next_event()["heard"] - sent) * 1000)
    next_event()
show(f"from signal to `preempting` among {MEMBERS} members, median of 50", statistics.median(delays), "ms")
show("the worst of them", max(delays), "ms", most=100)

for helper in helpers[50:]:  # the rest at once
    helper.terminate()
while sum(kind in ("left", "lost") for _, kind in seen) < MEMBERS:
    next_event()
expected = Counter(
    (member, kind) for member in {member for member, _ in seen} for kind in ("joined", "preempting", "left")
)
assert len(expected) == 3 * MEMBERS
show(f"events lost or wrong, of {len(expected):,}", sum(((expected - seen) + (seen - expected)).values()), most=0)
server.communicate()
finish()
