import re
from datetime import UTC, datetime, timedelta
from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from aiops.console.state_history import Visit, lifecycle, visits
from aiops.console.topology import MOST_SERVICES, topology
from incidents import lifecycle as transitions
from incidents.diagram import edges
from incidents.states import Event, Status


def assert_legible(diagram):
    """No box covers another, and each arrow leads from its box to its box."""
    width, height = diagram.grid.box_width, diagram.grid.box_height
    boxes = {box.key: box for box in diagram.boxes}
    for one, other in combinations(diagram.boxes, 2):
        assert abs(one.x - other.x) >= width or abs(one.y - other.y) >= height
    for box in diagram.boxes:
        assert 0 <= box.x <= diagram.width - width and 0 <= box.y <= diagram.height - height
    for link in diagram.links:
        numbers = [int(number) for number in re.findall(r"-?\d+", link.path)]
        ends = {link.start: numbers[:2], link.end: (numbers[-3], numbers[-2] + 2 * numbers[-1])}
        for key, (x, y) in ends.items():
            assert 0 <= x - boxes[key].x <= width and 0 <= y - boxes[key].y <= height


@given(st.lists(st.tuples(*[st.integers(0, 30).map(str)] * 2), max_size=60))
def test_any_topology_is_legible_and_keeps_the_first_suspect(calls):
    suspect = calls[-1][1] if calls else ""

    diagram, left_out = topology(calls, suspect, [], [])

    assert_legible(diagram)
    connected = {name for call in calls if call[0] != call[1] for name in call}
    assert len(diagram.boxes) == len(connected) - left_out <= MOST_SERVICES
    marked = [box.key for box in diagram.boxes if "bad" in box.look]
    assert marked == [suspect] * (suspect in connected)
    # Otherwise each poll would draw it anew.
    assert topology(calls[::-1], suspect, [], [])[0] == diagram


@given(st.lists(st.integers(0, 9), max_size=25))
def test_any_way_through_the_lifecycle_is_drawn_as_taken(turns):
    states = [Status.DETECTED]
    for turn in turns:
        onward = [end for start, end in edges() if start == states[-1]]
        states.append(onward[turn % len(onward)])
    at = datetime(2026, 1, 1, tzinfo=UTC)

    diagram = lifecycle([Visit(status, at, "", timedelta(seconds=1)) for status in states])

    assert_legible(diagram)
    taken = {(link.start, link.end) for link in diagram.links if link.look == "taken"}
    assert taken == {(start, end) for start, end in pairwise(states) if start != end}
    assert [box.key for box in diagram.boxes if "strong" in box.look] == states[-1:]


def test_the_time_in_a_state_is_that_of_all_its_visits(db, timeline):
    incident = transitions.open_incident("Cart is down")
    steps = [Event.HUMAN_TOOK_OVER, Event.HUMAN_RETRIED, Event.TIMED_OUT, Event.HUMAN_RESOLVED]
    for minutes, event in enumerate(steps, start=1):
        timeline.jump(minutes=minutes * 60)
        transitions.transition(incident.pk, event)

    shown = {box.label: box.note for box in lifecycle(visits(incident)).boxes}

    assert (shown["Detected"], shown["Investigating"], shown["Escalated ×2"]) == ("1h", "3h", "6h")
    assert shown["Verifying"] == ""
