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
    assert encode_request(b"\v\f", b"x" * 5114) == b"\\\v\\\f " + b"x" * 5114 + b"\n"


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
        (b"-1\n", "^the starter refused the cookie: not authenticated"),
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
    with Chirp(starter.config) as chirp, pytest.raises(ClassAdError, match=r"name|backslash|ChirpA (takes|holds)"):
        chirp.set_attributes({"ChirpGood": 1, **attributes}, immediate=False)
    assert starter.requests == []


@pytest.mark.parametrize("config", ["", "a b", "127.0.0.1 x cookie", "127.0.0.1 99999 cookie"])
def test_bad_config(tmp_path, config):
    (tmp_path / "config").write_text(config)
    with pytest.raises(ChirpError, match="cannot connect" if "99999" in config else "cannot read 'host port cookie'"):
        Chirp(str(tmp_path / "config"))


def answering(tmp_path, *replies):
    answers = iter((b"0\n", *replies))
    return FakeStarter(tmp_path, lambda words: next(answers))


def test_a_file_is_written_linked_renamed_read_and_removed(tmp_path):
    starter = answering(tmp_path, b"0\n", b"3\n", b"0\n", b"0\n", b"4\na\nbc0\n", b"", b"0\n")
    with Chirp(starter.config) as chirp:
        chirp.write_file(b"a b", b"hi\n", 0o600)
        chirp.link(b"a b", b"c")
        chirp.rename(b"c", b"d")
        assert chirp.read_file(b"d") == b"a\nbc"
        chirp.unlink(b"d")  # its reply came with the file's bytes
        chirp.write_file(b"empty", b"", 0o644)
    assert [b"|".join(words) for words in starter.requests[1:]] == [
        b"putfile|a b|384|3",
        b"hi",
        b"link|a b|c",
        b"rename|c|d",
        b"getfile|d",
        b"unlink|d",
        b"putfile|empty|420|0",
    ]


@pytest.mark.parametrize(
    ("call", "replies", "message", "code"),
    [
        (lambda chirp: chirp.link(b"a", b"b"), [b"-4\n"], "link b'a': the file already exists", -4),
        (lambda chirp: chirp.unlink(b"a"), [b"-99\n"], "unlink b'a': unknown reply -99", -99),
        (lambda chirp: chirp.write_file(b"a", b"x\n", 0), [b"0\n", b"-6\n"], "writing b'a': no space left", -6),
        (lambda chirp: chirp.read_file(b"a"), [b"1048577\n"], "offers 1048577 bytes, over the limit of 1048576", None),
        (lambda chirp: chirp.unlink(b""), [], "cannot send the word b''", None),
        (lambda chirp: chirp.unlink(b"a\nunlink b"), [], "cannot send the word", None),
        (lambda chirp: chirp.unlink(b"a\r"), [], "cannot send the word", None),
        (lambda chirp: chirp.unlink(b"a\0"), [], "cannot send the word", None),
        (lambda chirp: chirp.unlink(b"a" * 5113), [], "request of 5121 bytes is over the limit of 5120", None),
    ],
)
def test_a_file_command_that_fails_says_why(tmp_path, call, replies, message, code):
    with Chirp(answering(tmp_path, *replies).config) as chirp, pytest.raises(ChirpError, match=message) as raised:
        call(chirp)
    assert raised.value.code == code


@pytest.mark.parametrize(("immediate", "sent"), [(True, b'"a\\b"'), (False, b'"a\\\\b"')])
def test_each_kind_of_update_has_its_own_syntax(tmp_path, immediate, sent):
    starter = FakeStarter(tmp_path)
    with Chirp(starter.config) as chirp:
        chirp.set_attributes({"ChirpA": "a\\b", "ChirpLongest": "x" * 991}, immediate=immediate)
    assert [words[2] for words in starter.requests[1:]] == [sent, b'"%b"' % (b"x" * 991)]


def test_a_file_may_come_in_many_pieces(tmp_path):
    data = bytes(range(256)) * 4096
    with Chirp(answering(tmp_path, b"%d\n%b" % (len(data), data)).config) as chirp:
        assert chirp.read_file(b"big") == data
