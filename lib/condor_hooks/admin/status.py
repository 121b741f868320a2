"""`condor-hooks status`: the pool at a glance, from the collector's slot ads."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any

from ..classads import Ad
from ..probes.catalog import PROBES

_MACHINE = re.compile(rb"(?:^|\n)Machine = (.*)")
_OURS = re.compile(rb"\n((?:Machine|NODE_\w+|CondorHooks\w+|(?i:has_)\w+|\w+_version) = .*)")
_PROCESSOR_FLAG = re.compile(r"has_(avx|s+e\d|f16c|fma)", re.IGNORECASE)


def nodes_in(text: bytes) -> list[Ad]:
    """Of what `condor_status -long` prints, our attributes of one slot for each machine."""
    slots = {found[1]: ad for ad in text.split(b"\n\n") if (found := _MACHINE.search(ad))}
    return [Ad(_OURS.findall(b"\n" + slots[machine])) for machine in sorted(slots)]


def summarise(nodes: list[Ad], now: float, stale_seconds: float) -> dict[str, Any]:
    closed, stale, without = [], [], []
    versions: Counter[str] = Counter()
    routes: Counter[str] = Counter()
    packages: dict[str, Counter[str]] = defaultdict(Counter)
    for node in nodes:
        machine = node.string("Machine")
        if False in (node.boolean("NODE_IS_HEALTHY"), node.boolean("CondorHooksIsHealthy")):
            is_black_hole = node.string("CondorHooksBlackHole") == "closed"
            since = node.integer("CondorHooksBlackHoleSince" if is_black_hole else "CondorHooksUnhealthySince")
            reason = node.string("NODE_STATUS") if node.string("NODE_STATUS") != "All_OK" else None
            closed.append(
                {
                    "machine": machine,
                    "reason": reason or "the site's own verdict",
                    **({"since": since} if since else {}),
                }
            )
        for name, probe in PROBES.items():
            if (last_run := node.integer(f"{probe.prefix}LastRun")) and now - last_run > stale_seconds:
                stale.append({"machine": machine, "probe": name, "last_run": last_run})
        if any(name.startswith("CondorHooks") for name in node):
            versions[node.string("CondorHooksVersion") or "1.0.0"] += 1  # the first release did not say
            routes[node.string("CondorHooksRoute") or "none"] += 1
        else:
            without.append(machine)
        for name in node:
            if name[:4].lower() == "has_" and not _PROCESSOR_FLAG.match(name):
                stem = name[4:].lower()
                version = node.string(f"{'_' * stem[:1].isdigit()}{stem}_version")
                packages[stem][(version or "unknown") if node.boolean(name) else "missing"] += 1
    return {
        "nodes": len(nodes),
        "closed": closed,
        "stale": stale,
        "without_suite": without,
        "versions": dict(versions.most_common()),
        "routes": dict(routes.most_common()),
        "packages": {name: dict(packages[name].most_common()) for name in sorted(packages)},
    }
