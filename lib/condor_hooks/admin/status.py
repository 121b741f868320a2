"""`condor-hooks status`: the pool at a glance, from the collector's slot ads."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..classads import parse_value
from ..probes.catalog import PROBES

_MACHINE = re.compile(rb'\nMachine = (".*")')
_OURS = re.compile(rb"(?i)Machine|NODE_\w+|CondorHooks\w+|has_(?!avx|s+e\d|f16c|fma)\w+|\w+_version")
Node = dict[str, Any]  # names in lower case


@lru_cache(maxsize=1 << 14)  # most lines are the same on every node
def _attribute(line: bytes) -> tuple[str, object] | None:
    name, _, text = line.partition(b" = ")
    return (name.decode().lower(), parse_value(text)) if _OURS.fullmatch(name) else None


def nodes_in(slots: Iterable[bytes]) -> list[Node]:
    """Of the ads that `condor_status -long` prints, our attributes of one slot for each machine."""
    nodes: dict[bytes, Node] = {}
    for ad in slots:
        if (machine := _MACHINE.search(b"\n" + ad)) and machine[1] not in nodes:
            nodes[machine[1]] = dict(filter(None, map(_attribute, ad.split(b"\n"))))
    return [nodes[machine] for machine in sorted(nodes)]


def _of_type(kind: type, node: Node, name: str) -> Any:
    value = node.get(name.lower())
    return value if isinstance(value, kind) else None


def _closure(node: Node) -> dict[str, object]:
    is_black_hole = _of_type(str, node, "CondorHooksBlackHole") == "closed"
    since = _of_type(int, node, "CondorHooksBlackHoleSince" if is_black_hole else "CondorHooksUnhealthySince")
    status = _of_type(str, node, "NODE_STATUS")
    reason = status if status and status != "All_OK" else "the site's own verdict"
    return {"machine": node["machine"], "reason": reason, **({"since": since} if since else {})}


def summarise(nodes: list[Node], now: float, stale_seconds: float) -> dict[str, Any]:
    closed, stale, without = [], [], []
    versions: Counter[str] = Counter()
    routes: Counter[str] = Counter()
    packages: dict[str, Counter[str]] = defaultdict(Counter)
    for node in nodes:
        if False in (_of_type(int, node, "NODE_IS_HEALTHY"), _of_type(int, node, "CondorHooksIsHealthy")):
            closed.append(_closure(node))
        for name, probe in PROBES.items():
            if (last_run := _of_type(int, node, f"{probe.prefix}LastRun")) and now - last_run > stale_seconds:
                stale.append({"machine": node["machine"], "probe": name, "last_run": last_run})
        if any(name.startswith("condorhooks") for name in node):
            versions[_of_type(str, node, "CondorHooksVersion") or "unknown"] += 1
            routes[_of_type(str, node, "CondorHooksRoute") or "none"] += 1
        else:
            without.append(node["machine"])
        for stem in (name[4:] for name in node if name.startswith("has_")):
            version = _of_type(str, node, f"{'_' * stem[:1].isdigit()}{stem}_version")
            packages[stem][(version or "unknown") if _of_type(int, node, f"has_{stem}") else "missing"] += 1
    return {
        "nodes": len(nodes),
        "closed": closed,
        "stale": stale,
        "without_suite": without,
        "versions": dict(versions.most_common()),
        "routes": dict(routes.most_common()),
        "packages": {name: dict(packages[name].most_common()) for name in sorted(packages)},
    }
