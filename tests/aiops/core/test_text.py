from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.core import yamlfile
from aiops.core.durations import format_duration, parse_duration
from aiops.core.yamlfile import FileError


@given(st.integers(0, 10**10))
def test_durations_survive_a_round_trip(milliseconds):
    duration = timedelta(milliseconds=milliseconds)

    assert parse_duration(format_duration(duration)) == duration


def test_a_default_from_a_json_schema_can_be_sent_back():
    assert parse_duration("PT2H30M") == timedelta(minutes=150)


@pytest.mark.parametrize("text", ["90 minutes", "90min", "1.5 Hours", "1 hr 30 mins", "5400 secs"])
def test_a_unit_can_be_spelled(text):
    assert parse_duration(text) == timedelta(minutes=90)


@pytest.mark.parametrize("text", ["1 month", "5 milliseconds", "5 msec", "hours"])
def test_another_word_is_not_taken_for_a_unit(text):
    with pytest.raises(ValueError, match="with a unit"):
        parse_duration(text)


def test_a_bare_number_is_not_guessed_to_be_seconds():
    with pytest.raises(ValueError, match="with a unit"):
        parse_duration(30)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_means_what_people_meant(encoding):
    text = "team: 支付\r\ncountry: NO\r\nfrom: 22:00\r\nmode: 0755\r\nlive: True\r\n"

    assert yamlfile.load(text.encode(encoding), "a.yaml").data == {
        "team": "支付",
        "country": "NO",
        "from": "22:00",
        "mode": "0755",
        "live": True,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb: 2\na: 3", "a.yaml:3: a is given twice"),
        (b"a:\n\tb: 1", "a.yaml:2: this line is indented with a tab"),
        (b"a: 1\nb: caf\xe9", "a.yaml:2: not UTF-8"),
        (b"a: !!python/object/apply:os.getcwd []", "a.yaml:1: could not determine a constructor"),
        (b"[" * 500, "nested more than 30"),
        (b"a: &a [*a, *a]", "with aliases expanded"),
        (b"# nothing", "the file is empty"),
    ],
)
def test_bad_yaml_is_refused_with_its_line(content, message):
    with pytest.raises(FileError, match=message):
        yamlfile.load(content, "a.yaml")
