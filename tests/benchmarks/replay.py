"""Autosize's policy on seeded workflows, and on any Nextflow traces (raw CSV) that are put in build/bench/traces."""

import csv
import json
import random
import statistics
from pathlib import Path

from benchmarks import finish, show
from harness.made_history import workflow_text
from harness.pool import run


def seeded(seed):
    """Kinds of 3 to 1,000 jobs that start in waves of 50. A fifth of them have a heavy tail."""
    rng = random.Random(seed)
    for kind in range(25):
        count, usual_mb, seconds = int(3 * 333 ** rng.random()), 100 * 100 ** rng.random(), 60 * 60 ** rng.random()
        spread, is_heavy = rng.choice((0.01, 0.03, 0.1, 0.25)), rng.random() < 0.2
        peaks = [
            usual_mb * rng.lognormvariate(0, spread) * (rng.paretovariate(5) if is_heavy else 1) for _ in range(count)
        ]
        request = int(max(peaks) * rng.uniform(1.1, 3))
        for number, peak in enumerate(peaks):
            start = int(seconds * (number // 50 + rng.random()))
            yield "a", f"kind{kind}", start, int(seconds * rng.lognormvariate(0, 0.3)), peak, request


def traced(path):
    with path.open() as file:
        for row in csv.DictReader(file):
            if (
                row["status"] == "COMPLETED"
                and row["peak_rss"].isdigit()
                and int(row["peak_rss"])
                and row["memory"].isdigit()
            ):
                start, end = int(row["start"]) // 1000, int(row["complete"]) // 1000
                yield "a", row["process"], start, end - start, int(row["peak_rss"]) / 2**20, int(row["memory"]) >> 20


def replayed(jobs):
    Path("/tmp/history").write_text(workflow_text(jobs))
    return json.loads(run("condor-hooks", "autosize", "replay", "/tmp/history", "--format", "json").stdout)


run("make", "install")
sets = {
    "seeded": [seeded(seed) for seed in range(6)],
    "traced": [traced(path) for path in sorted(Path("/out/traces").glob("*.csv"))],
}
for name, workflows in sets.items():
    if results := [replayed(jobs) for jobs in workflows]:
        print(f"{len(results)} {name} workflows, {sum(result['jobs'] for result in results):,} jobs")
        for who, figure, most in (
            ("submitted", "unused", None),
            ("autosize", "unused", 34),
            ("autosize", "retried", 1.5),
        ):
            mean = statistics.mean(result[who][f"{figure}_percent"] for result in results)
            show(f"  {who}: {figure}", mean, "%", most=most if name == "traced" else None)
finish()
