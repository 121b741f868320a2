import math
import os

import classad2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_hooks.classads import (
    ClassAdError,
    Expression,
    clean_text,
    evaluating,
    format_ad,
    format_value,
    parse_ad,
    parse_value,
    read_ad,
)
from condor_hooks.classads.evaluating import evaluate_attribute
from harness.values import REFUSED_VALUES, SAFE_VALUES

awkward = st.text(st.sampled_from("ab \\\"';=[]{},\t\f\x01\xe9\u2028#/*")) | st.text(
    st.characters(exclude_categories=["Cs"])
)
texts = awkward.filter(lambda text: not text.endswith("\\") and not set(text) & set("\n\r\0"))
names = st.from_regex(r"[a-z_][a-z0-9_]{0,6}X", fullmatch=True)
scalars = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | texts
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3), max_leaves=6
)


def typed(value):
    if isinstance(value, classad2.ClassAd):
        return {name: typed(value.eval(name)) for name in value}
    if isinstance(value, dict):
        return {name: typed(item) for name, item in value.items()}
    if isinstance(value, classad2.ExprTree):
        return typed(value.eval())
    return [typed(item) for item in value] if isinstance(value, list) else (type(value), value)


@pytest.mark.parametrize(("syntax", "parser"), [("old", classad2.Parser.Old), ("new", classad2.Parser.New)])
@given(st.dictionaries(names, values, min_size=1, max_size=4))
def test_classad2_reads_back_the_same_attributes_types_and_values(syntax, parser, attributes):
    assert typed(classad2.parseOne(format_ad(attributes, syntax).decode(), parser)) == typed(attributes)


@given(st.dictionaries(names, values, max_size=4))
def test_we_read_back_what_we_print(attributes):
    assert typed(parse_ad(format_ad(attributes)).to_dict()) == typed(attributes)


@given(texts | st.integers(-(2**63), 2**63 - 1) | st.booleans())
def test_we_read_what_classad2_prints(value):
    assert parse_ad(classad2.ClassAd({"A": value}).printOld().encode()).get("a") == value


@given(st.binary(max_size=60) | awkward.map(str.encode))
def test_reading_never_raises(data):
    assert list(parse_ad(b"A = " + data.replace(b"\n", b"")).to_dict()) == ["A"]


@given(st.text())
def test_cleaned_text_can_always_be_printed(text):
    cleaned = clean_text(text + "\udcff\\", 40)
    assert (parse_value(format_value(cleaned)), len(cleaned) <= 40) == (cleaned, True)


@pytest.mark.parametrize(
    ("text", "cleaned"), [(" a\n\tb\0X \\ ", "a b X"), ("12345678", "12345678"), ("123456789", "12345...")]
)
def test_cleaned_text_keeps_its_words(text, cleaned):
    assert clean_text(text, 8) == cleaned


@pytest.mark.parametrize("name", SAFE_VALUES)
def test_awkward_values_survive(name):
    value = parse_value(format_value(SAFE_VALUES[name]))
    assert math.isnan(value) if name == "not_a_number" else typed(value) == typed(SAFE_VALUES[name])


@pytest.mark.parametrize("syntax", ["old", "new"])
@pytest.mark.parametrize("value", [*REFUSED_VALUES, b"bytes", {1, 2}, "\ud800", {"a-b": 1}, {"a": 1, "A": 2}])
def test_values_that_would_break_a_job_are_refused(value, syntax):
    with pytest.raises(ClassAdError):
        format_value(value, syntax)


def test_the_printed_text():
    ad = {"A": [True, False, None, -math.inf], "B": {"c": 'x\\"\t', "d": math.nan}}
    inner = {"old": b'"x\\\\"\t"', "new": b'"x\\\\\\"\\011"'}
    first = b'{true, false, undefined, real("-INF")}'
    assert format_ad(ad) == b'A = %b\nB = [c = %b; d = real("NaN")]\n' % (first, inner["old"])
    assert format_ad(ad, "new") == b'[A = %b; B = [c = %b; d = real("NaN")]]\n' % (first, inner["new"])


def nested(depth, wrap):
    return wrap(nested(depth - 1, wrap)) if depth else 1


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"a": inner}])
def test_nesting_has_one_limit_for_printing_and_reading(wrap):
    deepest = format_value(nested(32, wrap))
    assert (parse_value(deepest), type(parse_value(b"{%b}" % deepest))) == (nested(32, wrap), Expression)
    with pytest.raises(ClassAdError, match="more than 32 deep"):
        format_value(nested(33, wrap))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, "xml"), "syntax is 'old' or 'new', not 'xml'"),
        (("\ud800",), r"^a string holds half a surrogate pair: pass it through clean_text\(\)$"),
        ((-(2**63) - 1,), "^an integer does not fit in 64 bits, and HTCondor would read 0: use a float$"),
        ((b"",), "a bytes has no ClassAd form"),
        (({"a": 1, "A": 2},), "a and A are one attribute"),
        (("a\nb",), "holds a line break"),
        (("a\\",), "ends in a backslash"),
    ],
)
def test_a_refusal_names_its_cause(arguments, message):
    with pytest.raises(ClassAdError, match=message):
        format_value(*arguments)


@pytest.mark.parametrize("name", ["", "1a", "Chirp_a-b", "a b", "a\n", "A = 1\nB", "True", "error", "\xe9", 7])
def test_bad_names_are_refused(name):
    with pytest.raises(ClassAdError, match="attribute name"):
        format_ad({name: 1})


def test_hook_input_as_it_comes():
    ad = parse_ad(
        b'\xef\xbb\xbfA=1\r\nText = "x\xff\x0cy\xe2\x80\xa8"\njunk\na = 2\n'
        b'Trail = "a\\"\nE = A + 1\nBig = 9223372036854775808'
    )
    assert (ad.get("A"), ad.string("text"), ad.get("Trail")) == (2, "x\udcff\fy\u2028", "a\\")
    assert (ad.get("E"), ad.integer("E"), ad.integer("Big"), ad.get("absent")) == (
        Expression("A + 1"),
        None,
        None,
        None,
    )


@pytest.mark.parametrize(
    "text",
    [
        "inf",
        "None",
        "010",
        "1 2",
        "5K",
        '"abc',
        '"a" + "b"',
        "1_0",
        "{1,",
        "{" * 999,
        "1.26.4",
        "00",
        "{1; 2}",
        "[a b = 1]",
        "[a = 1, b = 2]",
        "-9223372036854775809",
    ],
)
def test_what_is_no_literal_stays_text(text):
    assert parse_value(text.encode()) == Expression(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (b"{ 1 ,\t-2\t, +3 }", [1, -2, 3]),
        (b'[ a = TRUE ; b=\t"=" ; c = [ ] ; ]', {"a": True, "b": "=", "c": {}}),
        (b'{"", 0, 1E3, .5,Undefined}', ["", 0, 1000.0, 0.5, None]),
        (b'{Real("-INF")}', [-math.inf]),
    ],
)
def test_literals_as_people_type_them(text, value):
    assert typed(parse_value(text)) == typed(value)


def test_an_ad_keeps_the_text_of_its_values():
    ad = parse_ad(b'Name = "\xff" \nE = a == b\n\xe9 = 1\nnovalue')
    assert (list(ad), len(ad), "NAME" in ad, ad.text("name"), ad.text("x")) == (
        ["Name", "E"],
        2,
        True,
        '"\udcff"',
        None,
    )
    assert {ad.get("E"), Expression("a == b"), Expression("a")} == {Expression("a == b"), Expression("a")}
    assert ad.get("E") not in (Expression("a"), "a == b")


def test_read_ad_skips_huge_lines(tmp_path):
    (tmp_path / "ad").write_bytes(b'\xef\xbb\xbfA = "="\nBig = "' + b"x" * 10_000_000 + b' B = 9"\nOther = 3\nb = 2')
    descriptor = os.open(tmp_path / "ad", os.O_RDONLY)
    assert read_ad(descriptor, ["A", "B", "Big"]).to_dict() == {"A": "=", "b": 2}
    os.close(descriptor)


@pytest.fixture(autouse=True)
def forget_earlier_evaluations():
    for cached in (evaluating.references, evaluating.parse_expression, evaluating._evaluate_remembered):
        cached.cache_clear()


def test_evaluation_gives_plain_values_and_passes_over_a_broken_attribute():
    ad = parse_ad(b'Bad = 1 +\nC = 2\nL = {1, "x"}\nR = [a = 1 + 1]\nZ = Bad ?: C\nS = size(split("a b"))')
    assert [evaluate_attribute(ad, name) for name in "LRZS"] == [[1, "x"], {"a": 2}, 2, 2]


@pytest.mark.parametrize("text", ["(" * 201 + "1" + ")" * 201, "1\0 + 1", "1 +"])
def test_what_could_crash_or_mislead_the_evaluator_is_refused(text):
    with pytest.raises(ClassAdError, match=r"is not a ClassAd expression|which is the limit"):
        evaluating.parse_expression(text)


def test_a_value_of_another_type_reads_as_absent():
    ad = parse_ad(b'N = 1\nS = "true"')
    assert (ad.string("N"), ad.boolean("S"), ad.boolean("N"), ad.integer("S")) == (None, None, True, None)


def test_evaluation_follows_references_and_old_escapes():
    ad = parse_ad(
        b'A = ifThenElse(MY.b > 1, strcat(C, "\\d"), 0)\nB = D * 2\nd = 1\nC = "c:\\t"\nLoop = Loop + 1\nBad = 1 +'
    )
    assert [evaluate_attribute(ad, name) for name in ("A", "Loop", "Bad", "Absent")] == ["c:\\t\\d", None, None, None]
