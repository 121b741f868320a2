import pytest

from condor_hooks.chirp import REPLIES, Chirp, ChirpError, encode_request
from condor_hooks.classads import ClassAdError
from harness.fake_starter import FakeStarter


def test_updates_share_one_connection_and_are_pipelined(tmp_path):
    # It answers only once it has all three lines, which a client that waits would never send.
    starter = FakeStarter(tmp_path, lambda words: b"0\n0\n1\n" if words[1] == b"ChirpB" else b"")
    with Chirp(starter.config) as chirp:
        assert chirp.set_attributes({"ChirpA": "a \\b", "ChirpB": 2}, immediate=False) == {"ChirpB": 1}
    assert starter.requests[:2] == [[b"cookie", b"secret"], [b"set_job_attr_delayed", b"ChirpA", b'"a \\\\b"']]
    assert starter.connections == 1


def test_bytes_on_the_wire():
    assert encode_request(b"set_job_attr", b"A", b'"a \\"\tb"') == b'set_job_attr A "a\\ \\\\"\\\tb"\n'


@pytest.mark.parametrize("code", [*REPLIES, -99])
def test_every_refusal_is_reported(tmp_path, code):
    starter = FakeStarter(tmp_path, lambda words: b"0\n" if words[0] == b"cookie" else b"%d\n" % code)
    with Chirp(starter.config) as chirp:
        assert chirp.set_attributes({"A": 1}, immediate=True) == {"A": code}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"", "did not answer"),
        (None, "closed|did not answer"),
        (b"-1\n", "not authenticated"),
        (b"ok\n", "not a number"),
        (b"9" * 99, "not a number"),
    ],
)
def test_a_starter_that_misbehaves_gives_an_error_by_the_deadline(tmp_path, reply, message):
    starter = FakeStarter(tmp_path, lambda words: reply)
    with Chirp(starter.config, timeout=5 if reply != b"" else 0.2) as chirp, pytest.raises(ChirpError, match=message):
        chirp.set_attributes({"A": 1}, immediate=True)


@pytest.mark.parametrize(
    "attributes", [{"Chirp_a-b": 1}, {"ChirpA": "a\\"}, {"ChirpA": "x" * 992}, {"ChirpA": "$$(Memory)"}]
)
def test_nothing_is_sent_if_one_update_is_unsafe(tmp_path, attributes):
    starter = FakeStarter(tmp_path)
    with Chirp(starter.config) as chirp, pytest.raises(ClassAdError):
        chirp.set_attributes({"ChirpGood": 1, **attributes}, immediate=False)
    assert starter.requests == []


@pytest.mark.parametrize("config", ["", "a b", "127.0.0.1 x cookie", "127.0.0.1 99999 cookie"])
def test_bad_config(tmp_path, config):
    (tmp_path / "config").write_text(config)
    with pytest.raises(ChirpError):
        Chirp(str(tmp_path / "config"))
