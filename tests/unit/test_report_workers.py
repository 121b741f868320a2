import os
import signal
from contextlib import closing

import pytest

from condor_hooks.report.scan.workers import Workers
from condor_hooks.system.errors import UserError


def work(text, flag):
    if text == b"die":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == b"refuse":
        raise UserError("refused")
    return text, flag, os.getpid()


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    with closing(Workers(work, slot_bytes=8)) as workers:
        yield workers


def results(workers, texts):
    workers.start()
    found = []
    for text in texts:
        workers.give(text, len(text) % 2 == 0)
        if workers.is_full:
            found.append(workers.take())
    return found + [workers.take() for _ in texts[len(found) :]]


def test_results_come_in_order_and_a_text_too_large_for_a_slot_stays_here(workers):
    texts = [b"%d" % 7**power for power in [*range(12), *range(12)]]
    found = results(workers, texts)
    assert [result[:2] for result in found] == [(text, len(text) % 2 == 0) for text in texts]
    assert [pid == os.getpid() for _, _, pid in found] == [len(text) > 8 for text in texts]
    workers.close()
    assert not [pid for _, _, pid in found if pid != os.getpid() and os.path.exists(f"/proc/{pid}")]


def test_without_fork_the_work_is_still_done(workers, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert results(workers, [b"a", b"bb"]) == [(b"a", False, os.getpid()), (b"bb", True, os.getpid())]


@pytest.mark.parametrize(("text", "message"), [(b"die", "was killed"), (b"refuse", "refused")])
def test_a_workers_failure_is_an_error_and_never_a_shorter_result(workers, text, message):
    with pytest.raises(UserError, match=message):
        results(workers, [b"a", text, *[b"b"] * 9])
