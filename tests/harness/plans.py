"""Asks autosize's plan about made-up jobs and pools. By default their owner agrees to a lower request."""

from condor_hooks.autosize.decision import Situation
from condor_hooks.autosize.plan import plan
from condor_hooks.autosize.pool import Pool
from condor_hooks.autosize.settings import Rules
from condor_hooks.pool.policies import Action, Policies
from condor_hooks.pool.slots import Slots
from harness.ads import NOW, finished, pasts_of, queue_of

# The last was lowered once already, so the next step may reach 128.
SMALL = [finished(60, 1024), finished(60, 1024), finished(60, 512, AutoSizeOriginalMemory=1024)]


def slot(memory=4096, start="true", **more):
    ad = {"partitionableslot": "true", "memory": "0", "totalslotmemory": str(memory), "start": start}
    ad.update(requirements="START && TARGET.RequestMemory <= MY.Memory && TARGET.RequestDisk <= MY.Disk")
    return {**ad, "disk": str(10 << 20), "condorversion": '"$CondorVersion: 25.0.3 $"', **more}


def pool_with(slots=(slot(),), hold=None, remove=None, vacate=None, transform=None, **more):  # noqa: B008
    texts = {Action.HOLD: hold, Action.REMOVE: remove, Action.VACATE: vacate}
    periodic = {action: {f"SYSTEM_PERIODIC_{action.name}": text} for action, text in texts.items() if text}
    transforms = {"Site": "RequestMemory"} if transform else {}
    return Pool(
        Policies(periodic, transforms=transforms, **more),
        None if slots is None else Slots.made_of(*slots),
        lambda _, ad: transform(ad),
    )


def planned(ads, history=(), pool=None, rules=None):
    pool = pool or pool_with()
    situation = Situation(pasts_of([*history, *ads]), pool, rules or Rules(lowers_all=True), NOW)
    return plan(queue_of(ads, pool), situation)


def decided(ad, history=(), pool=None, rules=None):
    (decision,) = planned([ad], history, pool, rules).decisions.values()
    return decision


def request_after(*arguments, **options):
    """None if the request stays."""
    decision = decided(*arguments, **options)
    text = decision.values.get("RequestMemory")
    return decision.bet or (text and int(text))
