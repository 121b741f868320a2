"""Policies of the sorts that real sites and submit files have, and jobs with each fate under them.

A site's policy applies only to jobs with `+Site = "its name"`, so that one pool can try them all at once.
"""

from harness.autosize import ALWAYS_OVER, LOWER, PATIENT, SMALL_NODE, hog
from harness.pool import together, wait_for

HELD_FOR = "JobStatus == 5 && time() - EnteredCurrentStatus"
# Each has the schedd's policies, the job's own submit commands, and whether autosize may lower a job under them.
POLICIES = {
    "none": ({}, {}, True),
    "removes_over_request": ({"REMOVE": "MemoryUsage > RequestMemory"}, {}, False),
    "removes_held": ({"REMOVE": "JobStatus == 5"}, {}, False),
    "removes_restarted": ({"REMOVE": "NumJobStarts > 1"}, {}, False),
    "holds_over_request": ({"HOLD": "JobStatus == 2 && MemoryUsage > RequestMemory"}, {}, False),
    # As a national pool: a cap on restarts and on disk, and held jobs go after two weeks.
    "open_pool": ({"HOLD": "NumShadowStarts > 10 || DiskUsage > 5e7", "REMOVE": f"{HELD_FOR} > 14 * 86400"}, {}, True),
    # As a campus pool: a run has 72 hours, and a job that hardly uses a large request is held.
    "campus": (
        {"HOLD": "JobStatus == 2 && (time() - ShadowBday > 72 * 3600 || RequestMemory > 20 * MemoryUsage + 4096)"},
        {},
        True,
    ),
    # As a laboratory's batch farm: a job goes if it is far over its memory, or has used up its time.
    "laboratory": ({"REMOVE": "ResidentSetSize > 1500 * RequestMemory || RemoteWallClockTime > 1200"}, {}, False),
    # As CERN's batch service: a job goes after its run time, after a day on hold, or after ten restarts.
    "time_limits": (
        {"REMOVE": f"(JobStatus == 2 && time() - ShadowBday > MaxRuntime) || {HELD_FOR} > 86400 || NumJobStarts > 11"},
        {"MY_MaxRuntime": 1200},
        True,
    ),
    # As the HTCondor-CE: half an hour of waiting ends in a hold, and a day on hold or a second start in removal.
    "entry_point": (
        {
            "HOLD": "JobStatus == 1 && time() - EnteredCurrentStatus > 1800",
            "REMOVE": f"{HELD_FOR} > 86400 || NumJobStarts > (JobStatus == 1 ? 0 : 1)",
        },
        {},
        False,
    ),
    "removes_evicted_over_request": ({"REMOVE": "JobStatus == 1 && MemoryUsage > RequestMemory"}, {}, False),
    "releases_all": ({"RELEASE": "NumHolds < 3"}, {}, True),
    "job_removes_held": ({}, {"periodic_remove": "JobStatus == 5"}, False),
    # As Brookhaven advises, whose workers evict a job that is over its memory.
    "job_holds_evicted": ({}, {"periodic_hold": "JobStatus == 1 && NumJobStarts > 0"}, True),
    "job_runs_once": ({}, {"requirements": "NumJobStarts == 0"}, False),
    "job_holds_failures": ({}, {"on_exit_hold": "ExitCode =!= 0"}, True),
    "job_retries": ({}, {"max_retries": 1}, True),
}
REQUEST = 512
FATES = {
    "fits": {"size_mb": 20},
    "needs more than its siblings": {"size_mb": 300},
    "needs more than it asked": {"size_mb": 20, "MY_Needs": 600},
    "leaks": {"size_mb": 20, "MY_Needs": 999_999},
    "fails": {"size_mb": 20, "seconds": "1 3"},
}
# If the schedd and the worker hold a job in the same instant, its shadow sleeps for the whole lease.
LEFT_TO_THE_SCHEDD = 'MEMORY_EXCEEDED = ($(MEMORY_EXCEEDED) && TARGET.Site =!= "holds_over_request")\n'
WIDE_NODE = f"{SMALL_NODE}{ALWAYS_OVER}{LEFT_TO_THE_SCHEDD}{PATIENT}"
WIDE_NODE += "MEMORY = 32000\nNUM_CPUS = 24\nCONDOR_HOOKS_AUTOSIZE_TRIES = 1\n"
WIDE_NODE += "CLAIM_WORKLIFE = 0\n"  # or a job may inherit a larger slot than it asks for


def config_of(names):
    lines = []
    for name in names:
        for action, text in POLICIES[name][0].items():
            macro = f"SYSTEM_PERIODIC_{action}"
            lines += [f"{macro}_NAMES = $({macro}_NAMES) {name}", f'{macro}_{name} = Site =?= "{name}" && ({text})']
    return "\n".join(lines) + "\n"


def submit(pool, policy, fate, label):
    commands = {"MY_Site": f'"{policy}"', **LOWER, **POLICIES[policy][1], **FATES[fate]}
    return hog(pool, request_mb=REQUEST, batch=f"{label} {policy}", **commands)


def ending_of(job, is_sized):
    """Waits until nothing more will happen to it."""

    def look():
        ad = job.queued()
        if ad["JobStatus"] is None:
            return "removed" if job.finished()["JobStatus"] == 3 else f"exit {job.finished()['ExitCode']}"
        will_be_released = ad["Site"] == "releases_all" and (ad["NumHolds"] or 0) < 3
        is_for_memory = ad["HoldReasonSubCode"] == 102 or ad["HoldReasonCode"] == 26
        if ad["AutoSizeBet"] and not ad["JobLastStartDate"]:  # its run as submitted is still to come
            return None
        is_left = not is_sized or not is_for_memory or ad["AutoSizeFinalHold"] == ad["EnteredCurrentStatus"]
        will_be_removed = ad["Site"] in ("removes_held", "job_removes_held")
        return "held" if ad["JobStatus"] == 5 and is_left and not will_be_released and not will_be_removed else None

    return wait_for(look, f"the end of job {job.id}", pause=1.5)


def trial(pool, policies, fates, label, is_sized):
    """Under each policy a small job finishes, and then one of each fate follows. Returns those, with their ends."""
    found = {}
    for fate in fates:  # each under a name of its own, so that no fate learns from another
        name = f"{label} {fate}"
        for first in [submit(pool, policy, "fits", name) for policy in policies]:
            assert first.finished()["ExitCode"] == 0
        jobs = {policy: submit(pool, policy, fate, name) for policy in policies}
        ends = together({policy: lambda job=job: ending_of(job, is_sized) for policy, job in jobs.items()})
        found.update({(policy, fate): (jobs[policy], ends[policy].result()) for policy in policies})
    return found
