from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from incidents.facts.fold import Event, Op, Standing, State, fold
from incidents.facts.rules import RULES, Field, ScopeKind, Source

ids = count()


def said(field, value, source=Source.INVESTIGATION, op=Op.SET, **more):
    return Event(id=str(next(ids)), op=op, field=field, value=value, source=source, **more)


def opened(scope, kind):
    return said(None, "again", Source.ALERT, Op.OPEN_SCOPE, scope=scope, scope_kind=kind)


def fact(field, *events):
    found = fold(State(), events, RULES).facts[field]
    return found.standing, found.value


any_events = st.lists(
    st.builds(
        Event,
        id=st.uuids().map(str),
        op=st.sampled_from(Op),
        scope=st.integers(0, 2),
        round=st.integers(0, 3),
        sequence=st.integers(0, 1),
        field=st.sampled_from([Field.OWNER, Field.COMPONENT, Field.FAILURE_MODE]),
        value=st.sampled_from("ab"),
        scope_kind=st.sampled_from(ScopeKind),
        source=st.sampled_from(Source),
        explicit=st.booleans(),
        basis=st.sampled_from([(), ("a",), ("b",)]),
    ),
    max_size=25,
    unique_by=lambda event: event.id,
)


@given(any_events, st.randoms())
def test_order_repeats_and_batching_do_not_matter(events, chance):
    arrivals = events + chance.sample(events, len(events) // 2)
    chance.shuffle(arrivals)
    state = State()
    while arrivals:
        size = chance.randint(1, 4)
        stored = State.model_validate_json(state.model_dump_json())
        state, arrivals = fold(stored, arrivals[:size], RULES), arrivals[size:]

    assert state == fold(State(), events, RULES)


def test_a_person_outranks_a_later_investigation():
    person = said(Field.COMPONENT, "db", Source.PERSON, round=1)
    agent = said(Field.COMPONENT, "cache", round=5)

    assert fact(Field.COMPONENT, person, agent) == (Standing.KNOWN, "db")


def test_the_catalogue_outranks_an_alert_label_on_owner():
    catalogue = said(Field.OWNER, "payments", Source.CATALOGUE)
    label = said(Field.OWNER, "web", Source.ALERT, round=3)

    assert fact(Field.OWNER, catalogue, label) == (Standing.KNOWN, "payments")


def test_explicit_beats_inferred_and_then_later_beats_earlier():
    early, late = said(Field.COMPONENT, "a", round=1), said(Field.COMPONENT, "b", round=2)
    guess = said(Field.COMPONENT, "c", round=3, explicit=False)

    assert fact(Field.COMPONENT, early, late, guess) == (Standing.KNOWN, "b")


def test_a_remaining_tie_is_a_conflict():
    rivals = said(Field.COMPONENT, "a"), said(Field.COMPONENT, "b")

    assert fact(Field.COMPONENT, *rivals) == (Standing.CONFLICT, "")


def test_correcting_the_component_makes_the_failure_mode_stale_until_it_is_restated():
    events = [
        said(Field.COMPONENT, "db"),
        said(Field.FAILURE_MODE, "locks", basis=("db",)),
        said(Field.COMPONENT, "cache", Source.PERSON, Op.CORRECT, round=1),
    ]
    restated = said(Field.FAILURE_MODE, "evictions", basis=("cache",), round=2)

    assert fact(Field.FAILURE_MODE, *events) == (Standing.STALE, "locks")
    assert fact(Field.FAILURE_MODE, *events, restated) == (Standing.KNOWN, "evictions")


def test_only_a_person_can_put_a_withdrawn_value_back():
    cleared = [
        said(Field.COMPONENT, "db"),
        said(Field.COMPONENT, "db", Source.PERSON, Op.RETRACT, round=1),
    ]

    def then(value, source):
        return fact(Field.COMPONENT, *cleared, said(Field.COMPONENT, value, source, round=2))

    assert then("db", Source.INVESTIGATION) == (Standing.CLEARED, "")
    assert then("cache", Source.INVESTIGATION) == (Standing.KNOWN, "cache")
    assert then("db", Source.PERSON) == (Standing.KNOWN, "db")


def test_a_scope_inherits_what_the_table_says_from_where_it_says():
    events = [
        said(Field.OWNER, "first team", Source.CATALOGUE),
        said(Field.SERVICE, "cart", Source.ALERT),
        said(Field.COMPONENT, "db"),
        opened(1, ScopeKind.RELAPSE),
        said(Field.OWNER, "second team", Source.PERSON, scope=1, round=2),
    ]
    second_fault = opened(2, ScopeKind.SECOND_FAULT)

    assert fact(Field.SERVICE, *events) == (Standing.KNOWN, "cart")
    assert fact(Field.COMPONENT, *events) == (Standing.UNKNOWN, "")
    assert fact(Field.OWNER, *events, second_fault) == (Standing.KNOWN, "first team")
    assert fact(Field.SERVICE, *events, second_fault) == (Standing.UNKNOWN, "")
