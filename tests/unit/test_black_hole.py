"""The black-hole rule, on made-up endings."""

import pytest

from condor_hooks.classads import format_ad, parse_ad
from condor_hooks.probes.black_hole.judge import Judge, Limits, is_common_fault
from condor_hooks.probes.black_hole.watcher import HistoryTail

LIMITS = Limits(short_seconds=30, failures=8, pause_seconds=600, turn_seconds=30)


def feed(judge, users, start=1000, gap=1, **changes):
    """A job for each letter. A capital succeeds."""
    for number, user in enumerate(users):
        ad = {"User": user.lower(), "JobStatus": 4, "ExitCode": int(user.islower()), "JobDuration": 0.1, **changes}
        judge.note(parse_ad(format_ad({**ad, "CompletionDate": start + number * gap})), LIMITS)
    return judge.state


@pytest.mark.parametrize(
    ("users", "changes", "state"),
    [
        ("aaaaaabb", {}, "closed"),
        ("abababa", {}, "open"),
        ("a" * 300, {}, "open"),
        ("a" * 30 + "bcd", {}, "open"),
        ("ababCabab", {}, "open"),
        ("ABC" * 30, {}, "open"),
        ("ab" * 9, {"JobDuration": 30}, "open"),
        ("ab" * 9, {"gap": 200}, "open"),
        ("ab" * 9, {"JobStatus": 1}, "open"),
        ("ab" * 9, {"JobSuccessExitCode": 1}, "open"),
        ("ab" * 9, {"ExitBySignal": True, "ExitSignal": 15}, "open"),
        ("AB" * 4, {"ExitBySignal": True, "ExitSignal": 7}, "closed"),
    ],
)
def test_what_closes_a_node(users, changes, state):
    assert feed(Judge(), users, **changes) == state


def test_a_long_job_from_before_the_fault_does_not_clear_it():
    judge = Judge()
    feed(judge, "abab")
    feed(judge, "C", start=1004, JobDuration=900)
    assert feed(judge, "abab", start=1005) == "closed"


def test_one_user_waits_a_turn_only_once_in_a_while():
    judge = Judge()
    feed(judge, "a" * 600)
    assert (judge.suspect, judge.suspect_until) == ("a", 1034)


def test_pauses_double_until_a_trial_succeeds():
    judge, pauses, now = Judge(), [], 1007
    feed(judge, "aaaabbbb")
    for _ in range(5):
        pauses.append(judge.until - now)
        judge.tick(judge.until - 1)
        assert judge.state == "closed"
        judge.tick(judge.until)
        now = int(judge.until) + 1
        assert (feed(judge, "a", now - 1), feed(judge, "a", now)) == ("trial", "closed")
    judge.tick(judge.until)
    assert (pauses, judge.since, feed(judge, "A", int(judge.until))) == ([600, 1200, 2400, 4800, 4800], 1007, "open")


def test_a_common_fault():
    assert [is_common_fault(*counts, 50) for counts in ((1, 1), (2, 2), (2, 3), (200, 400), (201, 400))] == [
        False,
        False,
        True,
        False,
        True,
    ]
    judge = Judge()
    judge.blame_the_pool(990)
    assert (feed(judge, "ab" * 9), feed(judge, "ab" * 9, start=5000)) == ("open", "closed")


def test_history_is_followed_through_a_rotation(tmp_path):
    def append(text):
        with (tmp_path / "history").open("a") as file:
            file.write(text)

    append("N = 0\n*** \n")
    tail = HistoryTail(str(tmp_path / "history"))
    append("N = 1\n*** \nN = ")
    found = [ad.integer("N") for ad in tail.new_ads()]
    append("2\n*** \n")
    (tmp_path / "history").rename(tmp_path / "history.old")
    append("N = 3\n*** \n")
    assert found + [ad.integer("N") for _ in range(2) for ad in tail.new_ads()] == [1, 2, 3]
