"""How soon a finished job's record arrives, and how many a second the trigger takes."""

import json
import shutil
import time
from pathlib import Path

from benchmarks import finish, show
from harness.made_history import as_text, made_ads
from harness.pool import Pool, wait_for

LOG = Path("/var/log/condor/finished-jobs.jsonl")
INCOMING = Path("/var/spool/condor/condor-hooks-finished/incoming")
BURST = 20_000

pool = Pool()
pool.install()
pool.set_up("job-finished", route="wrapper")
pool.restart_schedd()
delays = []
for _ in range(10):
    job = pool.submit("echo ended $EPOCHREALTIME")
    wait_for(lambda job=job: LOG.exists() and f'"job_id":"{job.id}"' in LOG.read_text(), "the record", pause=0.02)
    delays.append(time.time() - float(job.printed["ended"]))
show("from a job's end to its record, worst of 10", max(delays), "s", most=5)

LOG.unlink()
for index, ad in enumerate(made_ads(BURST)):
    (INCOMING.parent / f"history.{index}.0").write_text(as_text(ad))
started = time.monotonic()
for index in range(BURST):
    shutil.move(INCOMING.parent / f"history.{index}.0", INCOMING)
wait_for(lambda: LOG.exists() and LOG.read_bytes().count(b"\n") >= BURST, "the burst", pause=0.2)
show(
    f"a burst of {BURST:,} ads, put into the schedd's folder", BURST / (time.monotonic() - started), "jobs/s", least=500
)
ids = [json.loads(line)["id"] for line in LOG.read_text().splitlines()]
show("records missing", BURST - len({job for job in ids if job.startswith("ap.example.org")}), most=0)
finish()
