import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from incidents.alerts.matchers import Matcher, MatcherError, Matchers, parse_matchers

LABELS = {"service": "cart", "code": "503", "机房": "华东 1", "note": 'a "b", {c}'}
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("{}", True),
        ("service=cart", True),
        ('{ service = "cart", code != "200", }', True),
        ('service="cart"\r\ncode="200"', False),
        ('service=~"car"', False),
        ('service=~"car|checkout"', False),
        ("service=~cart|checkout", True),
        (r'code=~"5\\d{2}"', True),
        (r'code=~"5\d\d"', True),
        ('code!~"5.."', False),
        ('env!="prod"', True),
        ('env=""', True),
        ('env=~".+"', False),
        ('"机房"="华东 1"', True),
        (r'note="a \"b\", {c}"', True),
    ],
)
def test_matchers_mean_what_they_mean_in_alertmanager(text, matches):
    assert parse_matchers(text).matches(LABELS) is matches


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("service", "one of =, !=, =~ and !~ after 'service'"),
        ("=cart", "a label name at '=cart'"),
        ('{service="cart"', "pair"),
        ('service="cart', "no closing quote"),
        ('a="b" c="d"', "a comma"),
        ("a=b c=d", "a comma"),
        ("a=b,,", "a label name"),
        ("a==b", "after one operator"),
        ("a='b'", "double quotes"),
        ('a=~"(?=b)"', "not valid RE2"),
        ("a=" + "b" * 20_000, "at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(MatcherError, match=cause):
        parse_matchers(text)


def test_a_pattern_that_would_backtrack_for_ever_gives_an_answer():
    assert not parse_matchers('a=~"(a+)+b"').matches({"a": "a" * 10_000})


@seeded
@given(st.lists(st.tuples(st.text(min_size=1), st.sampled_from(["=", "!="]), st.text())))
def test_printed_matchers_parse_back(parts):
    matchers = Matchers(Matcher(*part) for part in parts)
    assert parse_matchers(str(matchers)) == matchers


@seeded
@given(st.text("ab", max_size=3), st.text("ab", max_size=3))
def test_a_literal_pattern_is_equality_and_negation_is_its_opposite(value, actual):
    results = [parse_matchers(f'x{op}"{value}"').matches({"x": actual}) for op in ("=", "=~")]
    results += [not parse_matchers(f'x{op}"{value}"').matches({"x": actual}) for op in ("!=", "!~")]
    assert results == [value == actual] * 4


@seeded
@given(st.text('ab{}=!~,"\\ \n([*', max_size=12))
def test_any_text_is_refused_or_keeps_its_meaning_when_printed(text):
    try:
        matchers = parse_matchers(text)
    except MatcherError:
        return
    assert parse_matchers(str(matchers)) == matchers
