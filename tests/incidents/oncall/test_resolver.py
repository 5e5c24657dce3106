from datetime import UTC, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from incidents.oncall.resolver import Cover, Turns, instant, resolve
from incidents.oncall.restrictions import parse_restriction

BERLIN, HOUR, DAY = ZoneInfo("Europe/Berlin"), timedelta(hours=1), timedelta(days=1)
# With a change of half an hour, one at midnight, and none.
ZONES = [BERLIN, *map(ZoneInfo, ["Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"])]
CHANGES = ["2027-03-28T01:00Z", "2027-10-31T01:00Z", "2027-04-03T15:00Z", "2027-09-05T04:00Z"]
HOURS = ["mon-fri 18:00-09:00", "sat,sun", "02:30-02:45", "fri-mon 00:00-12:00", "sun 2:15-2:15"]


def minutes(least, most):
    return st.integers(least // 15, most // 15).map(lambda n: timedelta(minutes=15 * n))


@st.composite
def schedules(draw):
    """Layers of rotations, overrides, and a window with a change of the clocks in it."""
    change, users = datetime.fromisoformat(draw(st.sampled_from(CHANGES))), st.integers(1, 5)
    near = minutes(-3000, 3000).map(lambda offset: change + offset)
    rotation = st.builds(
        Turns,
        st.lists(users, min_size=1, max_size=4),
        near | minutes(-600_000, 0).map(lambda offset: change + offset),
        minutes(15, 120) | minutes(15, 12_000),
        st.sampled_from(ZONES),
        st.none() | near,
        st.lists(st.sampled_from(HOURS).map(parse_restriction), max_size=2),
    )
    cover = st.builds(
        lambda start, length, user, other: Cover(start, start + length, user, other),
        *(near, minutes(15, 2000), users, st.none() | users),
    )
    layers = draw(st.lists(st.lists(rotation, min_size=1, max_size=2), max_size=3))
    window = change - draw(minutes(15, 3000)), change + draw(minutes(15, 3000))
    return layers, draw(st.lists(cover, max_size=3)), window


def shifts(layers, covers, start, end):
    spans = [[span for turns in layer for span in turns.spans(start, end)] for layer in layers]
    return resolve(spans, covers, start, end)


def who(layers, covers, at):
    [shift] = shifts(layers, covers, *instant(at))
    return shift.users


def by_the_book(layers, covers, at):
    """A second, slow reading of the rules: a clock that never goes back decides."""

    def turn(turns):
        recent = (at - timedelta(seconds=1) * n for n in (0, *range(1, 3602, 900)))
        wall = max(each.astimezone(turns.zone).replace(tzinfo=None) for each in recent)
        first = turns.starts_at.astimezone(turns.zone).replace(tzinfo=None)
        days = [datetime.combine(wall, time()) - back * DAY for back in (0, 1)]
        is_open = not turns.restrictions or any(
            day.weekday() in hours.days and day + hours.start <= wall < day + hours.end
            for hours in turns.restrictions
            for day in days
        )
        if is_open and turns.starts_at <= at < (turns.ends_at or at + DAY):
            return turns.users[(wall - first) // turns.shift % len(turns.users)]
        return None

    staffed = [set(filter(None, map(turn, layer))) for layer in layers]
    users = next(filter(None, reversed(staffed)), set())
    for cover in covers:
        if cover.start <= at < cover.end and (cover.replaces is None or cover.replaces in users):
            users = (users - {cover.replaces} if cover.replaces else set()) | {cover.user}
    return users


@given(schedules())
def test_shifts_fill_the_window_and_agree_with_the_question_about_one_moment(schedule):
    layers, covers, (start, end) = schedule
    found = shifts(layers, covers, start, end)

    assert (found[0].start, found[-1].end) == (start, end)
    assert all(one.end == other.start for one, other in pairwise(found))
    for shift in found:
        assert shift.start < shift.end
        for at in (shift.start, shift.end - timedelta(microseconds=1)):
            assert who(layers, covers, at) == shift.users


@given(schedules())
def test_each_shift_has_the_people_that_the_rules_name(schedule):
    layers, covers, window = schedule

    for shift in shifts(layers, covers, *window):
        for at in (shift.start, shift.end - timedelta(minutes=15)):
            assert shift.users == by_the_book(layers, covers, at), at


@given(st.sampled_from(ZONES), st.integers(4, 22), st.sampled_from([1, 2, 7, 14]))
def test_hand_overs_keep_their_time_of_day_all_year(zone, hour, days):
    start = datetime(2027, 1, 4, hour, tzinfo=zone).astimezone(UTC)
    found = shifts([[Turns([1, 2, 3], start, days * DAY, zone)]], [], start, start + 365 * DAY)

    assert {shift.start.astimezone(zone).time() for shift in found} == {time(hour)}
    assert [shift.users for shift in found] == [{n % 3 + 1} for n in range(len(found))]


@pytest.mark.parametrize(
    ("day", "hand_over"), [("2027-03-27", "03:00:00+02:00"), ("2027-10-30", "02:30:00+02:00")]
)
def test_a_hand_over_at_a_time_that_is_skipped_or_repeated_happens_once(day, hand_over):
    start = datetime.fromisoformat(f"{day}T02:30").replace(tzinfo=BERLIN).astimezone(UTC)
    found = shifts([[Turns([1, 2, 3], start, DAY, BERLIN)]], [], start, start + 60 * HOUR)

    assert [shift.users for shift in found] == [{1}, {2}, {3}]
    assert found[1].start.astimezone(BERLIN).isoformat().endswith(hand_over)
    assert found[2].start.astimezone(BERLIN).time() == time(2, 30)


@pytest.mark.parametrize(
    ("text", "days", "start", "end"),
    [
        ("mon-fri 18:00-09:00", {0, 1, 2, 3, 4}, 18, 33),
        ("Saturday, Sun", {5, 6}, 0, 24),
        ("fri-mon", {4, 5, 6, 0}, 0, 24),
        ("9:00 - 24:00", set(range(7)), 9, 24),
    ],
)
def test_restrictions_are_read_as_people_write_them(text, days, start, end):
    hours = parse_restriction(text)

    assert (hours.days, hours.start, hours.end) == (days, start * HOUR, end * HOUR)


@given(st.sampled_from(["", "nights", "mon 25:00-26:00", "mon-tue-wed", "s", "9-17", 540, {}]))
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="mon-fri 18:00-09:00"):
        parse_restriction(text)
