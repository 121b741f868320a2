"""Matching and the idle causes, on made slots. tests/pool/test_why_idle.py has the real negotiator."""

import random
import time

import pytest

from condor_hooks.classads.expressions import alternatives
from condor_hooks.diagnosis import idle
from condor_hooks.diagnosis.idle.queue import Group, IdleQueue
from condor_hooks.diagnosis.remedy import LivePool
from condor_hooks.pool.ads import classad_of
from condor_hooks.pool.match import Match, Pool
from condor_hooks.pool.names import is_only_compared
from condor_hooks.pool.schedd import Schedd
from condor_hooks.pool.slots import Slots

LIMITS = "MY.Cpus > 0 && TARGET.RequestCpus <= MY.Cpus && MY.Memory > 0 && TARGET.RequestMemory <= MY.Memory"


def slot(machine, memory=4000, **more):
    ad = {"Machine": f'"{machine}"', "State": '"Unclaimed"', "PartitionableSlot": "true", "Start": "true"}
    ad |= {"Requirements": "START && (WithinResourceLimits)", "WithinResourceLimits": LIMITS}
    return ad | {"Memory": memory, "TotalSlotMemory": memory, "Cpus": 8, "TotalSlotCpus": 8} | more


def pool_of(*slots):
    return Pool(Slots("\n".join(f"{name} = {value}" for name, value in ad.items()).encode() for ad in slots))


def job(requirements="true", **more):
    ad = {"requirements": f"({requirements}) && (TARGET.Memory >= RequestMemory)", "jobuniverse": "5"}
    return ad | {"requestmemory": "1000", "requestcpus": "1"} | {name.lower(): str(text) for name, text in more.items()}


class Schedd(Schedd):
    """With an ad of its own, and no jobs or history."""

    flocks_to = ""

    def __init__(self, **ad):
        super().__init__(None, None)
        self._ad = {name.lower(): str(value) for name, value in ad.items()}

    def queue(self, *_):
        return iter(())

    def count(self, _constraint):
        return 10


def why(ad, *slots, waited=0, cooling=False, **of_schedd):
    schedd = Schedd(**of_schedd)
    queue = IdleQueue(LivePool(schedd))
    queue.live.pool = pool_of(*slots)
    queue.groups = [Group(ad, cooling, [(1, 0)], time.time() - waited)]
    (finding,) = idle.findings(queue, [], schedd)
    return finding


def said(finding):
    return "\n".join([finding.sentence, *finding.evidence, finding.fix, *finding.lines])


CLAUSES = (
    *("Speed > {n}", "{n} >= TARGET.Speed", "!(Speed < {n})", 'Speed < {n} || Site == "a"', "Speed % 3 == 0"),
    *("Speed > 10 && Speed < {n}", "(Speed > {n}) == (Speed > 20)", "Speed - {n} > 0", "Twice > {n}", "Wanted"),
    *("Odd", "Odd =!= true", 'Speed > {n} ? Site == "a" : Odd', 'member(Site, {{"b", "c"}})', "Nothing =?= undefined"),
    *("Speed >= MY.Least", "Speed > {n} || Twice < 30", "Site != MY.Site", "TARGET.Site == Site"),
)
STARTS = (
    "true",
    "false",
    "TARGET.Least < Speed",
    "Least > 20 || Odd",
    'TARGET.Site == "a" && MY.Speed > 5',
    "undefined",
)


@pytest.mark.parametrize("seed", range(12))
def test_the_slots_that_match_are_those_that_htcondors_library_finds_one_by_one(seed):
    chance = random.Random(seed)
    slots = []
    for number in range(60):
        more = {
            "Speed": chance.choice([chance.randrange(50)] * 8 + [-3, 7.5, '"fast"']),
            "Start": chance.choice(STARTS),
        }
        more |= {"Site": f'"{chance.choice("abc")}"', "Twice": "2 * Speed", "Odd": chance.choice(["true", "false", 1])}
        kept = {name: value for name, value in more.items() if chance.random() < 0.9}
        slots.append(slot(f"w{number:02}", chance.randrange(500, 4000), **kept))
    pool = pool_of(*slots)
    whole_ads = [classad_of({name: str(value) for name, value in ad.items()}) for ad in slots]
    found, right = [], []
    for _ in range(25):
        text = " && ".join(f"({each.format(n=chance.randrange(50))})" for each in chance.sample(CLAUSES, 2))
        ad = job(text, RequestMemory=chance.randrange(3000), Least=chance.randrange(40), Site='"a"', Wanted="Speed > 9")
        found.append(pool.slots.members(Match(ad, pool).taking))
        right.append([place for place, each in enumerate(whole_ads) if classad_of(ad).symmetricMatch(each)])
    assert found == right
    assert any(right)


@pytest.mark.parametrize(
    "text", ["x > 1 && x < 5", "-x > 1", "a > x * x", "f(x > 1)", "a >> x", "x << 2", "x == 3", '"x" > y', "{x > 1}[0]"]
)
def test_no_bisection_where_the_answer_may_turn_twice(text):
    assert not is_only_compared(text, "x")


def test_alternatives_are_split_only_at_the_top():
    assert alternatives('(a || (b && (c || d))) || f(e || "||")') == ("a", "b && (c || d)", 'f(e || "||")')


def test_a_full_machine_counts_by_what_it_could_give():
    finding = why(job(), slot("full", Memory=0, Cpus=0), slot("small", 500))
    assert (finding.cause, finding.machines) == ("busy", ["full"])


def test_a_claimed_static_slot_is_busy():
    assert why(job(), slot("w", State='"Claimed"', PartitionableSlot="false")).cause == "busy"


def test_a_machine_that_matches_only_as_it_is_now_is_not_denied():
    assert why(job("TARGET.Memory < 2000"), slot("w", Memory=1500)).machines == ["w"]


def test_a_long_wait_beside_free_room_is_not_explained_away():
    assert [why(job(), slot("w"), waited=seconds).cause for seconds in (5, 5000)] == ["not_matched_yet", "unknown"]


def test_what_only_the_negotiator_knows_is_not_blamed():
    finding = why(job(), slot("w", Start="TARGET.SubmitterUserPrio < 1000"))
    assert (finding.cause, finding.machines) == ("unknown", None)
    assert "SubmitterUserPrio" in said(finding)


def test_a_local_job_is_not_judged_by_the_slots():
    assert why(job("has_nothing", JobUniverse=12), slot("w")).cause == "unknown"


def test_the_access_points_own_limit():
    assert "MAX_JOBS_RUNNING" in said(why(job(), slot("w"), MaxJobsRunning=10))


def test_a_cool_down():
    assert why(job(), slot("w"), cooling=True).cause == "cool_down"


def test_a_deferral_that_was_missed():
    ad = job("time() < DeferralTime + DeferralWindow", DeferralTime=1_700_000_000, DeferralWindow=0)
    assert why(ad, slot("w")).cause == "missed"


def test_a_pool_of_pilots_may_yet_grow():
    assert "grows by pilots" in said(why(job(RequestMemory=9000), slot("w", GLIDEIN_Site='"CERN"')))


def test_a_pool_with_no_machines():
    assert why(job("has_numpy")).cause == "no_slots"


@pytest.mark.parametrize(
    ("asked", "meant"),
    [("has_nmupy", "has_numpy"), ("HasNumpy", "has_numpy"), ("hsa_numpy", "has_numpy"), ("Memroy > 5", "Memory")],
)
def test_a_typo_is_mended(asked, meant):
    assert f"Did you mean {meant}?" in why(job(asked), slot("w", has_numpy="true")).fix


@pytest.mark.parametrize("asked", ["has_scipy", "has_python2", "has_sympy", "has_cupy"])
def test_other_software_is_no_typo(asked):
    assert why(job(asked), slot("w", has_numpy="true", has_python3="true")).cause == "not_probed"


def test_a_typos_fix_leaves_strings_alone():
    finding = why(job('has_nmupy && Machine != "has_nmupy"'), slot("w", has_numpy="true"))
    mended = finding.change.applied_to('has_nmupy && Machine != "has_nmupy"')
    assert mended == 'has_numpy && Machine != "has_nmupy"'


def test_an_undefined_name_is_not_blamed_beside_a_defined_one():
    assert why(job('Fast =?= true || Machine == "x"'), slot("w")).cause == "requirements"


def test_a_version_of_software_that_is_broken_everywhere_gives_the_probes_error():
    broken = slot("w", has_numpy="false", numpy_error='"ImportError: no BLAS"')
    assert "ImportError: no BLAS" in said(why(job('versionGE(numpy_version, "1")'), broken))


def test_draining_is_not_blamed_for_a_request_that_would_not_fit_after_it():
    draining = slot("w", Requirements="false", Draining="true", Disk=500)
    del draining["WithinResourceLimits"]
    assert [why(job(RequestDisk=kb), draining).cause for kb in (400, 600)] == ["draining", "request"]


def test_attributes_that_refer_to_each_other_match_nothing():
    assert why(job("Hen > 1", Hen="Egg", Egg="Hen"), slot("w")).machines == []


def test_a_second_obstacle_is_told_too():
    assert "either: has_scipy" in said(why(job("has_scipy", RequestMemory=9000), slot("w")))


def test_the_largest_request_is_that_of_a_machine_that_would_take_the_job():
    slots = slot("a", 2000, Good="true"), slot("b", 6000), slot("c", 8000, Good="true", Start="false")
    assert why(job("Good", RequestMemory=9000), *slots).lines == ["request_memory = 2000"]


def test_a_conflict_of_three_leaves_out_the_bystander():
    slots = [slot(f"w{lacks}", D="true", **{name: "true" for name in "ABC" if name != lacks}) for lacks in "ABC"]
    finding = why(job("A && D && B && C"), *slots, slot("bare"))
    assert finding.sentence.endswith("at once: A; B; C.")
    assert finding.evidence[0] == "A is met by 2 machines. Without it 1 would take the job."


def test_a_sick_machine_without_a_gate_is_not_said_to_refuse_for_that():
    finding = why(job(), slot("w", NODE_IS_HEALTHY="false", Start="KeyboardIdle > 900", KeyboardIdle=3))
    assert finding.cause == "start"


def test_an_old_health_report_is_named():
    gate = "(time() - MY.CondorHooksHealthLastRun <= 900) =?= true && MY.NODE_IS_HEALTHY =!= false || false"
    assert "too old" in said(why(job(), slot("w", Start=gate, CondorHooksHealthLastRun=5)))


def test_a_user_who_waits_a_turn_is_told():
    gate = 'MY.CondorHooksBlackHole =!= "closed" && !(stringListMember(TARGET.User, MY.CondorHooksSuspect) && '
    gate += "time() < MY.CondorHooksSuspectUntil) || false"
    turn = {"CondorHooksSuspect": '"a@x,b@x"', "CondorHooksSuspectUntil": int(time.time()) + 999}
    assert "b@x waits until" in said(why(job(User='"b@x"'), slot("w", Start=gate, **turn)))
