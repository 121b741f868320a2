"""What to tell the user: each change with its reason, its gain, and the lines that make it."""

from __future__ import annotations

import math
import re

from ..sizing import kinds
from ..sizing.requests import LOW, MEDIUM, request_for, suggest_disk_kb, suggest_memory
from ..sizing.trends import growth_kb_an_hour, idle_share
from ..system.units import format_duration, format_size
from .groups import Group

_PREVENTS = 1e12  # a stopped job outweighs any saving
_GIB_A_CORE = 4  # to weigh core-hours against memory


def advise(group: Group) -> None:
    values = group.values
    values.update(advice=[], paste=[])
    if group.is_folded:
        values["advice"].append("These jobs are of many kinds, so no one request fits. Raise --max-groups to see them.")
        return
    values["suggested_request_mb"], values["confidence"] = suggest_memory(
        group["ran"], group["exact"], group["need_max_kb"], group["starved_at_mb"], group["request_mb"]
    )
    values["suggested_disk_kb"] = suggest_disk_kb(
        group["disk_max_kb"],
        group["disk_stopped_at_kb"],
        group["disk_request_kb"],
        is_sure=group["whole_disk_peaks"] >= 0.8 * group["ran"],
    )
    for consider in (_on_memory, _on_spread, _on_disk, _on_holds, _on_gpu, _on_cpu, _on_time, _on_timeline):
        consider(group)


def _say(group: Group, sentence: str, weight: float = 0, gain: str = "") -> None:
    group["advice"].append(sentence)
    if weight > 0:
        group.worth.append((weight, sentence, gain))


def changes_request(group: Group) -> bool:
    suggested, request = group["suggested_request_mb"], group["request_mb"]
    if not suggested or request is None:
        return bool(suggested and (group["confidence"] != LOW or group["starved"]))
    return bool(suggested > request or suggested <= 0.8 * request)


def _on_memory(group: Group) -> None:
    suggested, request, need = group["suggested_request_mb"], group["request_mb"], group["need_max_kb"]
    if not suggested:
        _say(group, "No job has a memory figure." if group["ran"] else "No job ran.")
        return
    if changes_request(group):
        group["paste"].extend(memory_lines(group, suggested))
    if group["starved"]:
        sentence = (
            f"{_jobs(group['starved'])} ran out of memory at {group['starved_at_mb']} MB, so the need is not known. "
            f"Try request_memory = {suggested}."
        )
        _say(group, sentence, _PREVENTS * group["starved"], f"Can prevent {_jobs(group['starved'])} being stopped.")
        return
    with_swap = ", with swap," if need > 1.02 * (group["peak_max_kb"] or 0) else ""
    reason = f"the largest peak{with_swap} was {'at least ' * (not group['exact'])}{format_size(need)}"
    unsure = f"{group['ran'] - group['exact']:,} of {_jobs(group['ran'])}"
    caution = f" {unsure} gave only lower bounds, so try it on a few jobs first." * (group["confidence"] == MEDIUM)
    if request is not None and suggested > request:
        sentence = f"Raise request_memory from {request} to {suggested}: {reason}."
        _say(
            group,
            sentence,
            _PREVENTS / 2 * need / 1024 / request,
            "Keeps the largest jobs from being held or swapping.",
        )
    elif group["confidence"] == LOW:
        why = (
            "had no peak measured, and HTCondor's samples miss spikes. Ask your admin to enable job-usage"
            if group["sampled"] > group["lower_bounds"]
            else "gave only a lower bound, being cut short, not finished or partly measured"
        )
        _say(group, f"Keep request_memory as it is: {reason}, but {unsure} {why}.")
    elif request is None:
        _say(group, f"Set request_memory = {suggested}: {reason}.{caution}")
    elif changes_request(group):
        saved = (request - suggested) / 1024 * (group["run_seconds"] or 0) * group["ran"] / 3600
        sentence = f"Lower request_memory from {request} to {suggested}: {reason}.{caution}"
        _say(group, sentence, saved + 1e-9, f"Saves {_hours(saved)} GiB-hours on a run like this one.")
    else:
        _say(group, f"request_memory = {request} fits: {reason}.")


def _on_holds(group: Group) -> None:
    if group["held"]:
        why = f": {group.hold_reason.rstrip('. ')}" if group.hold_reason else ""
        _say(group, f"{_jobs(group['held'])} {'is' if group['held'] == 1 else 'are'} held{why}.")
    if ids := group.details.get("held_for_memory"):
        # One at a time, as condor_qedit takes one job before its attribute.
        group["paste"].extend(f"condor_qedit {each} RequestMemory {group['suggested_request_mb']}" for each in ids)
        group["paste"].append(f"condor_release {' '.join(ids)}")
        if group["held_for_memory"] > len(ids):
            _say(group, f"The lines below release {len(ids)} of them. `condor-hooks autosize watch` rescues them all.")


def _on_spread(group: Group) -> None:
    usual = group["peak_p95_kb"] and request_for(group["peak_p95_kb"])
    if usual and group["exact"] >= 0.95 * group["ran"] and group["suggested_request_mb"] >= 2 * usual:
        _say(group, f"95% of the jobs fit in {usual}: request that, and retry the rest with more.")


def _on_disk(group: Group) -> None:
    suggested, request = group["suggested_disk_kb"], group["disk_request_kb"]
    if not suggested:
        return
    size = f"{math.ceil(suggested / 1024)} MB"
    if group["disk_stopped_at_kb"]:
        sentence = f"{_jobs(group['out_of_disk'])} ran out of disk at {format_size(group['disk_stopped_at_kb'])}."
        _say(
            group,
            f"{sentence} Try request_disk = {size}.",
            _PREVENTS * group["out_of_disk"],
            "Can prevent those holds.",
        )
    elif group["disk_max_kb"] > (request or 1 << 20):
        sentence = f"Raise request_disk to {size}: the scratch folder reached {format_size(group['disk_max_kb'])}."
        _say(group, sentence, _PREVENTS / 4, "Keeps jobs from being held, or from filling a worker's disk.")
    elif request and request - suggested > max(request / 2, 1 << 20):
        _say(group, f"Lower request_disk to {size}: the scratch folder reached {format_size(group['disk_max_kb'])}.")
    else:
        return
    # In bps YAML both settings go under one heading.
    lines = [line for line in _lines(group, "disk", math.ceil(suggested / 1024)) if line not in group["paste"]]
    group["paste"].extend(lines)


def _on_gpu(group: Group) -> None:
    if count := group["idle_gpu_jobs"]:
        hours = count * (group["run_seconds"] or 0) / 3600
        named = ", ".join(group.details["idle_gpu_job_ids"][:5]) + ", ..." * (count > 5)
        sentence = f"{_jobs(count)} held a GPU and did not use it ({named}): drop request_gpus, or find out why."
        _say(group, sentence, 30 * _GIB_A_CORE * hours + 1e-9, f"Frees {_hours(hours)} GPU-hours.")


def _on_cpu(group: Group) -> None:
    efficiency = group["cpu_efficiency_percent"]
    if efficiency is None or (group["run_seconds"] or 0) < 60 or 50 <= efficiency <= 120:
        return
    cure = "request fewer, or find what the work waits for" if efficiency < 50 else "request more, or limit the threads"
    hours = group["wasted_core_hours"] if efficiency < 50 else 0
    sentence = f"CPU use is {efficiency:.0f}% of the requested cores: {cure}."
    _say(group, sentence, _GIB_A_CORE * hours, f"Up to {_hours(hours)} core-hours are idle.")


def _on_time(group: Group) -> None:
    transfer = (group["input_seconds"] or 0) + (group["output_seconds"] or 0)
    if transfer > max(group["run_seconds"] or 0, 30):
        hours = transfer * group["ran"] / 3600
        sentence = (
            f"File transfer takes {format_duration(transfer)} a job, longer than it runs: give each job more work."
        )
        _say(group, sentence, _GIB_A_CORE * hours, f"Slots spend {_hours(hours)} hours on transfers.")


def _on_timeline(group: Group) -> None:
    timeline = group.timeline if group["jobs"] == 1 else None
    if timeline and (growth := growth_kb_an_hour(timeline)):
        _say(
            group, f"Memory grew steadily, by {format_size(growth)} an hour: look for a leak. A longer run needs more."
        )
    if timeline and (share := idle_share(timeline, group.cores)):
        _say(group, f"The cores sat mostly idle for {share:.0%} of the run.")


def memory_lines(group: Group, mb: int) -> list[str]:
    return _lines(group, "memory", mb)


def _lines(group: Group, resource: str, mb: int) -> list[str]:
    name = group.label or group.name
    if group.form in (kinds.BPS_TASK, kinds.BPS_CLUSTER):
        setting = f"request{resource.title()}: {mb}"
        return (
            ["finalJob:", f"  {setting}"]
            if name == "finalJob"
            else [f"{group.form}:", f"  {quoted(name)}:", f"    {setting}"]
        )
    is_plain = re.fullmatch(r"[\w:.-]+", name, re.ASCII)
    if group.form == kinds.NEXTFLOW and is_plain:
        return [f"process {{ withName: '{name}' {{ {resource} = {mb}.MB }} }}"]
    if group.form == kinds.SNAKEMAKE and is_plain:
        return [f"--set-resources {name}:request_{resource}={mb}MB"]
    if group.form == kinds.PEGASUS:
        return [f'.add_profiles(Namespace.CONDOR, key="request_{resource}", value="{mb} MB")']
    return [f"request_memory = {mb}" if resource == "memory" else f"request_disk = {mb} MB"]


def quoted(text: str) -> str:
    """For YAML."""
    escaped = "".join(char if " " <= char <= "~" and char not in '"\\' else f"\\U{ord(char):08x}" for char in text)
    return f'"{escaped}"'


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{hours:.2g}"


def _jobs(count: int) -> str:
    return f"{count:,} job{'s' * (count != 1)}"
