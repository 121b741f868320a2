"""Autosize's policy on seeded workflows, and on any Nextflow traces (raw CSV) that are put in build/bench/traces.

The policy's constants were chosen on the seeds below 10, so these are others.
"""

import csv
import json
import statistics
from pathlib import Path

from benchmarks import finish, show
from harness import families
from harness.made_history import workflow_text
from harness.pool import run

SEEDS = range(100, 106)
# At most this % of memory-time unused, and this % of jobs retried. Other families must beat their submitters.
# With a heavy tail, a request is cut only in steps and stays above the largest peak, so much of it goes unused.
TARGETS = {"trial_then_real": (45, 2), "heavy_tailed": (92, 1), "size_driven": (50, 1), "traced": (33, 1.5)}


def traced(path):
    with path.open() as file:
        for row in csv.DictReader(file):
            has_figures = row["peak_rss"].isdigit() and int(row["peak_rss"]) and row["memory"].isdigit()
            if row["status"] == "COMPLETED" and has_figures:
                start, end = int(row["start"]) // 1000, int(row["complete"]) // 1000
                yield "a", row["process"], start, end - start, int(row["peak_rss"]) / 2**20, int(row["memory"]) >> 20


def replayed(jobs):
    Path("/tmp/history").write_text(workflow_text(jobs))
    return json.loads(run("condor-hooks", "autosize", "replay", "/tmp/history", "--format", "json").stdout)


def mean(results, who, figure):
    return statistics.mean(result[who][f"{figure}_percent"] for result in results)


run("make", "install")
sets = {family.__name__: map(family, SEEDS) for family in families.FAMILIES}
sets["traced"] = map(traced, sorted(Path("/out/traces").glob("*.csv")))
for name, workflows in sets.items():
    if results := [replayed(jobs) for jobs in workflows]:
        theirs = mean(results, "submitted", "unused")
        most_unused, most_retried = TARGETS.get(name, (theirs + 3, 5))
        print(f"{name}: {len(results)} workflows, {sum(result['jobs'] for result in results):,} jobs")
        show("  unused, as submitted", theirs, "%")
        show("  unused, with autosize", mean(results, "autosize", "unused"), "%", most=most_unused)
        show("  retried", mean(results, "autosize", "retried"), "%", most=most_retried)
        show(
            "  retried, in the worst workflow",
            max(each["autosize"]["retried_percent"] for each in results),
            "%",
            most=5,
        )
finish()
