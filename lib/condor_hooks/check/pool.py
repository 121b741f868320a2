"""What the site and its machines would do with the jobs, and what this owner's earlier jobs say of their requests."""

from __future__ import annotations

import pwd
import re
import time
from dataclasses import dataclass
from functools import cache

from ..classads import format_value
from ..classads.expressions import references
from ..diagnosis import idle
from ..diagnosis.idle.queue import names_matched_on
from ..diagnosis.remedy import LivePool
from ..diagnosis.siblings import Siblings, lines_for, runs_of
from ..htcondor import codes
from ..htcondor.site import Site
from ..jobs.problems import Problems
from ..jobs.read import read
from ..jobs.sources.excerpt import Excerpt
from ..pool import moments
from ..pool.ads import AdText, names_used_by, value_of
from ..pool.match import Match
from ..pool.policies import Action, Policies, Transform, read_policies, transformed
from ..resources.disk import DISK
from ..resources.memory import MEMORY
from ..sizing import run
from ..sizing.recommend import Basis
from ..system.errors import UserError
from ..text import shortened
from .expanding import Job, Submission
from .result import ERROR, WARNING, Mistake, Result

_MOST_SORTS, _MOST_TRANSFORMED = 2000, 200
_TAKE_A_SLOT = (codes.VANILLA, codes.JAVA)
_ONLY_THE_SCHEDD_KNOWS = re.compile(r"usermap|x509|authtoken|osuser|\bschedd\.|\bproject(rec)?\.", re.IGNORECASE)
_FAR_TOO_MUCH, _WORTH_SAVING_MB, _ENOUGH_JOBS = 10, 512, 3


@dataclass
class Sort:
    """Jobs that look the same to the site and to a slot."""

    submission: Submission
    ad: AdText
    jobs: list[Job]
    is_transformed: bool = True  # it is what the schedd would make of them
    is_certain: bool = True  # and they can only run in this pool

    def mistake(self, level: str, cause: str, commands: tuple[str, ...], what: str) -> Mistake:
        nodes = list(dict.fromkeys(job.node for job in self.jobs if job.node))
        return Mistake(level, cause, self.submission.place_of(*commands), what, count=len(self.jobs), nodes=nodes)


def check(submissions: list[Submission], live: LivePool, result: Result) -> None:
    try:
        policies: Policies | None = read_policies(live.schedd.flags)
    except UserError:
        policies = None
        result.leave_out("the site's rules and your earlier jobs, as no schedd answers")
    if not live.pool or not live.pool.slots.all:
        result.leave_out(f"which machines suit, as {'the pool has none now' if live.pool else 'no collector answers'}")
    sorts = [sort for submission in submissions for sort in _sorts_of(submission, policies or Policies(), live)]
    if len(sorts) > _MOST_SORTS:
        result.leave_out(f"the pool's answer for all but the first {_MOST_SORTS:,} sorts of job")
    for number, sort in enumerate(sorts[:_MOST_SORTS]):
        if policies and (transforms := policies.transforms_for(sort.ad)):
            _transform(sort, transforms, live.schedd.is_local and number < _MOST_TRANSFORMED, result)
        sort.is_certain &= policies is not None and not policies.sends_jobs_away
        _check_rules(sort, policies or Policies(), result)
        if live.pool and live.pool.slots.all:
            _check_machines(sort, live, result)
    if policies:
        _check_past(sorts[:_MOST_SORTS], live, result)


def _sorts_of(submission: Submission, policies: Policies, live: LivePool) -> list[Sort]:
    by_site = [*(each.mentions for each in policies.all_transforms.values()), *policies.submit_requirements.values()]
    of_site = policies.attributes().union(*map(references, by_site), ("jobuniverse", "cmd", "jobstatus"))
    used: dict[object, list[str]] = {}
    sorts: dict[object, Sort] = {}
    for job in submission.jobs:
        shape = id(job.of_cluster), job.own.get("requirements")
        if shape not in used:
            names = of_site | (names_matched_on(job.ad, live.pool) if live.pool else set())
            used[shape] = sorted(names | names_used_by(["RequestMemory + RequestDisk + PeriodicHold"], job.ad))
        key = shape, tuple(map(job.text, used[shape]))
        if key not in sorts:
            sorts[key] = Sort(submission, _as_submitted(job, submission.uid), [])
        sorts[key].jobs.append(job)
    return list(sorts.values())


def _as_submitted(job: Job, uid: int) -> AdText:
    """With what the schedd adds."""
    owner = pwd.getpwuid(uid).pw_name
    user = format_value(f"{owner}@{_uid_domain()}").decode()
    return moments.changed(moments.at(job.ad), Owner=format_value(owner).decode(), User=user, QDate=int(time.time()))


@cache
def _uid_domain() -> str:
    return Site().get("UID_DOMAIN")


def _transform(sort: Sort, transforms: dict[str, Transform], can_be_tried: bool, result: Result) -> None:
    can_be_tried &= not any(_ONLY_THE_SCHEDD_KNOWS.search(each.mentions) for each in transforms.values())
    if changed := can_be_tried and transformed(list(transforms), sort.ad):
        sort.ad = changed
    else:
        sort.is_certain = False
        sort.is_transformed = False
        result.leave_out("the site's rules, as what its transforms do cannot be told from here")


def _check_rules(sort: Sort, policies: Policies, result: Result) -> None:
    if not sort.is_transformed:
        return
    for name in policies.unmet_submit_requirements(sort.ad, only_about_requests=False):
        rule = policies.submit_requirements[name]
        if _ONLY_THE_SCHEDD_KNOWS.search(rule) or re.search(r"(?i)\bMY\.", rule):  # MY is the schedd's own ad there
            result.leave_out(f"{name}, which looks at what only the schedd knows")
            continue
        mistake = sort.mistake(ERROR, "refused", _commands_in(rule), f"would be refused by the site's {name}")
        reason = value_of(re.sub(r"(?i)\b(TARGET|JOB)\.", "", policies.reasons.get(name, '""')), sort.ad)
        mistake.evidence = [shortened(reason if reason and isinstance(reason, str) else f"It needs {rule}", 300)]
        result.add(mistake)
    for action, verb in ((Action.HOLD, "held"), (Action.REMOVE, "removed")):
        for name in policies.firing(action, sort.ad) if sort.ad.get("jobstatus") == str(codes.IDLE) else ():
            rule = policies.of_job(action, sort.ad)[name]
            if not _ONLY_THE_SCHEDD_KNOWS.search(rule):
                commands = (f"Periodic{action.value}",) if name.startswith("its") else ()
                mistake = sort.mistake(
                    ERROR, "policy", (*commands, *_commands_in(rule)), f"would be {verb} at once by {name}"
                )
                reason = value_of(policies.reasons.get(name, '""'), sort.ad)
                mistake.evidence = [shortened(reason if reason and isinstance(reason, str) else f"That is {rule}", 300)]
                result.add(mistake)


def _commands_in(expression: str) -> tuple[str, ...]:
    """The lines that may set what it looks at."""
    return tuple(spelling for name in sorted(references(expression)) for spelling in (name, f"+{name}"))


def _check_machines(sort: Sort, live: LivePool, result: Result) -> None:
    assert live.pool
    if (
        value_of("JobUniverse", sort.ad) not in _TAKE_A_SLOT
        or "deferraltime" in sort.ad.get("requirements", "").lower()
    ):
        return
    match = Match(sort.ad, live.pool)
    if match.taking:
        result.machines.append(len(match.slots.machines(match.taking)))
        return
    finding = idle.why_none_takes(match, live.schedd)
    is_sure = finding.is_stuck and sort.is_certain
    commands = (*(f"request_{each.resource}" for each in match.unmet if each.resource), "requirements", "require_gpus")
    commands += ("container_image", "docker_image", "universe")
    separator = "" if finding.clause.startswith((",", ":")) else " "
    what = f"{'would stay' if is_sure else 'would for now be'} idle{separator}{finding.clause}"
    mistake = sort.mistake(ERROR if is_sure else WARNING, finding.cause, commands, what)
    mistake.evidence, mistake.fix, mistake.lines = [*finding.evidence, *finding.also], finding.fix, finding.lines
    own = sort.submission.file.find("requirements")
    if finding.change and own and (text := finding.change.applied_to(own.value)):
        mistake.lines = [f"requirements = {text}"]
    result.add(mistake)


def _check_past(sorts: list[Sort], live: LivePool, result: Result) -> None:
    """The history and the held jobs are read once, for all of them."""
    ads = (
        {**sort.ad, "jobsubmitfile": format_value(sort.submission.file.path).decode(errors="replace")} for sort in sorts
    )
    text = "\n".join("".join(f"{name} = {value}\n" for name, value in ad.items()) for ad in ads) + "\n"
    source = Excerpt("the dry run", text.encode(errors="surrogateescape"))
    imagined = [run.run_of(ad) for ad in read([source], run.ATTRIBUTES, Problems())]
    owners = format_value(sorted({each.kind.owner or "" for each in imagined})).decode(errors="replace")
    held = live.schedd.queue(run.ATTRIBUTES, f"JobStatus == {codes.HELD} && member(Owner, {owners})")
    runs = runs_of({each.kind for each in imagined}, map(run.run_of, held), live.schedd)
    known = {(kind, resource): Siblings(runs[kind], resource) for kind in runs for resource in (MEMORY, DISK)}
    for sort, job in zip(sorts, imagined) if len(sorts) == len(imagined) else ():
        for resource in (MEMORY, DISK):
            siblings, asked = known[job.kind, resource], job.usage(resource).submitted
            if not asked or not (advice := siblings.recommendation(asked)):
                continue
            if advice.basis is Basis.STOPS and advice.amount > asked:
                what = f"may run out of {resource.name}, as earlier ones of yours did with {resource.in_words(asked)}"
            elif (
                resource is MEMORY
                and advice.amount < asked >= _WORTH_SAVING_MB
                and siblings.used_at_most(asked / _FAR_TOO_MUCH, _ENOUGH_JOBS)
            ):
                what = f"would ask for {resource.in_words(asked)}, of which earlier ones of yours used under a tenth"
            else:
                continue
            mistake = sort.mistake(WARNING, resource.name, (f"request_{resource.name}",), what)
            mistake.evidence, mistake.fix = siblings.evidence, f"Try {resource.in_words(advice.amount)}."
            mistake.lines = lines_for(job.kind, resource, advice.amount)
            result.add(mistake)
