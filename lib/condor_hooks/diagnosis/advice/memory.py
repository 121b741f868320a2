"""Advice on the memory request. It is against what the submitter wrote, whatever autosize made of that."""

from __future__ import annotations

from collections.abc import Iterator

from ...resources.memory import MEMORY
from ...resources.usage import RUNNING_NEAR_LIMIT
from ...sizing.recommend import Basis, Confidence, Recommendation
from ...sizing.trends import growth_kb_an_hour
from ...text import as_sentence, count_of, format_mb, hours
from ...workflows.manager import Setting
from ..groups import facts
from ..groups.details import held_places
from ..groups.group import Group
from ..groups.patterns import drift_of, input_curve_of
from . import stops
from .item import RISKS_A_JOB, SLIGHT, STOPS_A_JOB, WORTH_A_FIGURE, Advice

_WORTH_LOWERING, _FAR_TOO_LARGE = 0.8, 0.5  # the share of the request that would do


def advice(group: Group) -> Iterator[Advice]:
    if group.memory is None:
        yield Advice("memory", "These jobs differ too much for one request. Leave out --by to see each kind.")
    elif found := group.memory.recommendation:
        on_request = _on_request(group, found)
        if on_request.weight:
            yield on_request
        elif warning := _on_running_near_limit(group):
            yield warning
        elif not _all_went_wrong(group):
            yield on_request
        yield from _on_spread(group, found)
        yield from _on_bets(group, found)
        if input_curve_of(group):
            yield Advice(
                "memory", "The peaks follow the size of the input, so autosize can give each job its own request."
            )
    elif not group.troubles and not group["ran"]:
        yield Advice("memory", "No job ran. `condor-hooks why` says why jobs wait.")
    elif not group.troubles:
        yield Advice("memory", "No job has a memory figure.")
    if doubted := facts.count_with(group, "is_doubted"):
        yield Advice("memory", f"The peak that {count_of(doubted)} chirped is beyond belief, and is left out.")
    if group.timeline and (growth := growth_kb_an_hour(group.timeline)):
        sentence = f"Memory grew steadily, by {format_mb(growth)} an hour: look for a leak. A longer run needs more."
        yield Advice("memory", sentence, SLIGHT)


def _on_running_near_limit(group: Group) -> Advice | None:
    """A peak so far says nothing of what is to come, so such a request must not be called right."""
    near = facts.shares_of_running_jobs(group, RUNNING_NEAR_LIMIT)
    if not near or group["exact"] > group["ran"] / 2:  # the finished jobs then show where the peaks end
        return None
    sentence = (
        f"{count_of(len(near))} that still {'runs has' if len(near) == 1 else 'run have'} reached up to "
        f"{max(near):.0%} of {group.manager.setting_names['memory']}, and may yet run out. "
        "Raise it for the next such jobs if `condor-hooks top` shows them growing."
    )
    return Advice("memory", sentence, SLIGHT)


def _all_went_wrong(group: Group) -> bool:
    """To say that their request may stay would then only hide what is the matter."""
    return bool(group.troubles) and not facts.has_a_success(group)


def _on_request(group: Group, found: Recommendation) -> Advice:
    name, new, old = group.manager.setting_names["memory"], found.amount, group["submitted_mb"]
    if group.replaced_by_mb:
        return Advice(
            "memory", f"Later jobs of this step asked for {group.replaced_by_mb:.0f} MB, so this request is past."
        )
    if found.basis is Basis.STOPS:
        return _after_stops(group, found)
    reason = _reason(group, found)
    if group.memory and group.memory.submitted is None and found.basis is Basis.LOWER_BOUNDS:
        return Advice("memory", f"The input does not say what was requested. So far {reason}.")
    if old and new > old:
        weight = STOPS_A_JOB / 2 * min(found.figure / old, 1.9)
        gain = "Keeps the largest jobs from being held or swapping."
        return _change(group, new, f"Raise {name} from {old} to {new}: {reason}.", as_sentence(reason), weight, gain)
    if found.basis is Basis.LOWER_BOUNDS and (old or new <= MEMORY.step):
        return Advice("memory", f"Keep {name} as it is: {reason}, but {_why_unsure(group)}.")
    if not old:
        gain = "Keeps jobs from being held at HTCondor's small default."
        return _change(group, new, f"Set {name} to {new}: {reason}.", as_sentence(reason), RISKS_A_JOB, gain)
    if new > _WORTH_LOWERING * old:
        return Advice("memory", f"{name} = {old} fits: {reason}.")
    of_siblings = group.all_jobs.most_of_siblings.get(int(group.jobs(most=1)[0].cluster), 0)
    if MEMORY.request_for(of_siblings) > max(new, MEMORY.step):
        return Advice(
            "memory",
            f"Other jobs of its cluster needed up to {of_siblings:.0f} MB, so ask the report about all of them.",
        )
    return _lowering(group, found, reason)


def _lowering(group: Group, found: Recommendation, reason: str) -> Advice:
    name, new, old = group.manager.setting_names["memory"], found.amount, group["submitted_mb"]
    sentence, caution = f"Lower {name} from {old} to {new}: {reason}.", ""
    if found.basis is Basis.SAMPLES:
        sentence = f"Try {name} = {new} on a few jobs, in place of {old}: {reason}."
        sentence += " This rests on samples, which can miss a spike."
        caution = " This rests on samples, which can miss a spike, so try it on a few jobs first."
    elif found.confidence is Confidence.MEDIUM:
        caution = f" {_not_exact(group)} gave only lower bounds, so try it on a few jobs first."
        sentence += caution
    if (drift := drift_of(group)) and drift.is_rising:
        sentence += f" The peaks are rising, {drift}."
        caution += " The peaks are rising, so look again after the next run."
    saved = facts.gib_hours_saved_by(group, new)
    gain = f"Saves {hours(saved)} GiB-hours on a run like this."
    if saved < WORTH_A_FIGURE:
        gain = f"Frees {old - new} MB a job."
    return _change(group, new, sentence, as_sentence(reason) + caution, saved + SLIGHT, gain)


def _change(group: Group, mb: int, sentence: str, reason: str, weight: float, gain: str) -> Advice:
    setting = Setting(group.kind.step if group.kind else group.name, "memory", mb)
    return Advice("memory", sentence, weight, gain, setting, group["submitted_mb"], reason)


def _after_stops(group: Group, found: Recommendation) -> Advice:
    name, count = group.manager.setting_names["memory"], group["starved"] or found.runs
    ran_out = stops.ran_out(group, MEMORY, count, found.figure)
    if stops.is_beyond_the_pool(group, MEMORY):
        sentence = f"{ran_out}, and no machine has more. Make the jobs use less."
        advice = Advice("memory", sentence, STOPS_A_JOB * count)
    elif found.amount == group["submitted_mb"]:
        sentence = f"{ran_out}, which is less than the {found.amount} MB that was submitted."
        advice = Advice("trouble", sentence, STOPS_A_JOB * count)
    else:
        sentence = f"{ran_out}, so the need is not known. Try {name} = {found.amount}."
        reason = stops.why_this_try(group, MEMORY, found)
        sentence += " That is the most that a machine can give." if MEMORY in group.largest else ""
        advice = _change(group, found.amount, sentence, reason, STOPS_A_JOB * count, "")
    advice.commands = stops.commands_to_release(group, MEMORY)
    if held := len(held_places(group, MEMORY.cause)):
        advice.sentence += f" {count_of(held)} {'is' if held == 1 else 'are'} held. {stops.on_the_rest(held)}".rstrip()
    return advice


def _reason(group: Group, found: Recommendation) -> str:
    if not found.figure:
        return "jobs that ran out with less have fitted in that"
    size = format_mb(found.figure * 1024)
    if found.basis is Basis.LOST_BET:
        return f"a job failed when autosize lowered it to {size}, though its peak is lower, and succeeded as submitted"
    if found.basis is Basis.SAMPLES:
        return f"the most that was seen in {count_of(found.runs, 'run')} was {size}"
    is_above_peaks = found.figure * 1024 > 1.02 * (group["peak_max_kb"] or 0)
    peak = "the largest need, with swap and earlier runs," if is_above_peaks else "the largest peak"
    return f"{peak} was {size if group['exact'] else f'at least {size}'}"


def _not_exact(group: Group) -> str:
    return f"{group['ran'] - group['exact']:,} of {count_of(group['ran'])}"


def _why_unsure(group: Group) -> str:
    if group["sampled"] <= group["lower_bounds"] or group["failures"] + group["unfinished"] > group["jobs"] / 2:
        return f"{_not_exact(group)} gave only a lower bound, being cut short, not finished or partly measured"
    return (
        f"{_not_exact(group)} had no peak measured, and HTCondor's samples miss spikes. They justify a lower request "
        "only after many long runs far below it. The job-usage meter gives true peaks, in the history"
    )


def _on_bets(group: Group, found: Recommendation) -> Iterator[Advice]:
    if lost := facts.count_with(group, "lost_bet_mb"):
        sentence = f"Autosize had lowered {count_of(lost)} whose run then ended badly. Each gets another as submitted."
        yield Advice("memory", sentence)
    is_far_too_large = (
        not group.replaced_by_mb
        and not group.all_jobs.most_of_siblings
        and found.amount <= _FAR_TOO_LARGE * (group["submitted_mb"] or 0)
    )
    if not is_far_too_large or facts.count_with(group, "may_be_lowered") or group.manager.allows_no_rerun:
        return
    if (saved := facts.gib_hours_saved_by(group, found.amount)) >= WORTH_A_FIGURE:
        gain = f"up to {hours(saved)} GiB-hours on a run like this"
    else:
        gain = f"up to {group['submitted_mb'] - found.amount} MB a job"
    line = "watch --lower" if group.manager.may_fail_held_jobs else "+AutoSizeLower = true"
    yield Advice("memory", f"With `{line}`, autosize would save {gain}. A job that it lowers may run twice.")


def _on_spread(group: Group, found: Recommendation) -> Iterator[Advice]:
    if not group["peak_p95_kb"] or group["exact"] < 0.95 * group["ran"]:
        return
    usual = MEMORY.request_for(group["peak_p95_kb"] / 1024)
    if found.amount >= 2 * usual:
        saved = facts.gib_hours_saved_by(group, usual) - facts.gib_hours_saved_by(group, found.amount)
        sentence = f"95% of the jobs fit in {usual} MB. If autosize is there to retry the rest with more, request that."
        gain = f"Saves up to {hours(saved)} GiB-hours more." if saved >= WORTH_A_FIGURE else ""
        yield Advice("memory", sentence, saved / 2 + SLIGHT, gain)
