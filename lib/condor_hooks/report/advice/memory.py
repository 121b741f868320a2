"""Advice on the memory request. It is against what the submitter wrote, whatever autosize made of that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...resources.memory import MEMORY
from ...sizing.recommend import Basis, Confidence, Recommendation
from ...sizing.trends import growth_kb_an_hour
from ...system.units import format_size
from ...workflows.manager import Setting
from ..groups import Group
from .item import STOPS_A_JOB, Advice, count_of, hours
from .releasing import MOST_RELEASED, commands_to_release

_WORTH_LOWERING = 0.8  # of the request


def advice(group: Group) -> Iterator[Advice]:
    if group.memory is None:
        yield Advice("memory", "These jobs differ too much for one request. Leave out --by to see each kind.")
    elif found := group.memory.recommendation:
        yield _on_request(group, found)
        yield from _on_spread(group, found)
    elif not group["ran"]:
        yield from () if group.troubles else [Advice("memory", "No job ran. `condor-hooks why` says why jobs wait.")]
    elif not group.troubles:
        yield Advice("memory", "No job has a memory figure.")
    if doubted := int(group.column("is_doubted").sum()):
        yield Advice("memory", f"The peak that {count_of(doubted)} chirped is beyond belief, and is left out.")
    if group.timeline and (growth := growth_kb_an_hour(group.timeline)):
        rate = f"by {format_size(growth)} an hour"
        yield Advice("memory", f"Memory grew steadily, {rate}: look for a leak. A longer run needs more.")


def _on_request(group: Group, found: Recommendation) -> Advice:
    name, new, old = group.manager.setting_names["memory"], found.amount, group["submitted_mb"]
    if found.basis is Basis.STOPS:
        return _after_stops(group, found)
    reason = _reason(group, found)
    if old and new > old:
        weight = STOPS_A_JOB / 2 * min(found.figure / old, 1.9)
        gain = "Keeps the largest jobs from being held or swapping."
        return _change(group, new, f"Raise {name} from {old} to {new}: {reason}.", weight, gain)
    if found.basis is Basis.LOWER_BOUNDS and (old or new <= MEMORY.step):
        return Advice("memory", f"Keep {name} as it is: {reason}, but {_why_unsure(group)}.")
    if not old:
        gain = "Keeps jobs from being held at HTCondor's small default."
        return _change(group, new, f"Set {name} to {new}: {reason}.", STOPS_A_JOB / 4, gain)
    if new > _WORTH_LOWERING * old:
        return Advice("memory", f"{name} = {old} fits: {reason}.")
    saved = (old - new) / 1024 * (group["run_seconds"] or 0) * group["ran"] / 3600
    sentence = f"Lower {name} from {old} to {new}: {reason}."
    if found.basis is Basis.SAMPLES:
        sentence = f"Try {name} = {new} on a few jobs, in place of {old}: {reason}. "
        sentence += "This rests on samples, which can miss a spike."
    elif found.confidence is Confidence.MEDIUM:
        sentence += f" {_not_exact(group)} gave only lower bounds, so try it on a few jobs first."
    return _change(group, new, sentence, saved + 1e-9, f"Saves {hours(saved)} GiB-hours on a run like this one.")


def _change(group: Group, mb: int, sentence: str, weight: float, gain: str) -> Advice:
    setting = Setting(group.kind.step if group.kind else group.name, "memory", mb)
    return Advice("memory", sentence, weight, gain, setting, group["submitted_mb"])


def _after_stops(group: Group, found: Recommendation) -> Advice:
    limits = group.column("starved_at_mb")
    counts = sorted(Counter(limits[limits > 0].round().astype(int).tolist()).items())
    where = ", ".join(f"{count:,} at {mb} MB" for mb, count in counts[-4:])
    where = f"at {counts[0][0]} MB" if len(counts) == 1 else f"({where})"
    name, stopped = group.manager.setting_names["memory"], count_of(group["starved"])
    if found.amount == group["submitted_mb"]:
        sentence = f"{stopped} ran out of memory {where}, which is less than the {found.amount} MB that was submitted."
        advice = Advice("memory", sentence, STOPS_A_JOB * group["starved"])
    else:
        sentence = f"{stopped} ran out of memory {where}, so the need is not known. Try {name} = {found.amount}."
        gain = f"Can prevent {stopped} being stopped."
        advice = _change(group, found.amount, sentence, STOPS_A_JOB * group["starved"], gain)
    advice.commands = commands_to_release(group, MEMORY, found.amount)
    if len(advice.commands) > MOST_RELEASED:
        advice.sentence += (
            f" The commands release the first {MOST_RELEASED}. `condor-hooks autosize watch` rescues all."
        )
    return advice


def _reason(group: Group, found: Recommendation) -> str:
    if not found.figure:
        return "jobs that ran out with less have fitted in that"
    size = format_size(found.figure * 1024)
    if found.basis is Basis.SAMPLES:
        return f"the most that was seen in {count_of(found.runs, 'run')} was {size}"
    with_swap = ", with swap," if found.figure * 1024 > 1.02 * (group["peak_max_kb"] or 0) else ""
    return f"the largest peak{with_swap} was {size if group['exact'] else f'at least {size}'}"


def _not_exact(group: Group) -> str:
    return f"{group['ran'] - group['exact']:,} of {count_of(group['ran'])}"


def _why_unsure(group: Group) -> str:
    if group["sampled"] <= group["lower_bounds"] or group["failures"] + group["unfinished"] > group["jobs"] / 2:
        return f"{_not_exact(group)} gave only a lower bound, being cut short, not finished or partly measured"
    return (
        f"{_not_exact(group)} had no peak measured, and HTCondor's samples miss spikes. They justify a lower request "
        "only after many long runs far below it. The job-usage meter gives true peaks, in the history"
    )


def _on_spread(group: Group, found: Recommendation) -> Iterator[Advice]:
    if group["peak_p95_kb"] and group["exact"] >= 0.95 * group["ran"]:
        usual = MEMORY.request_for(group["peak_p95_kb"] / 1024)
        if found.amount >= 2 * usual:
            saved = (found.amount - usual) / 1024 * (group["run_seconds"] or 0) * group["ran"] / 3600
            sentence = f"95% of the jobs fit in {usual} MB: request that, and let autosize retry the rest with more."
            yield Advice("memory", sentence, saved / 2, f"Saves up to {hours(saved)} GiB-hours more.")
