"""The index of matchers, and inhibition through it, agree with trying each rule in turn."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiops.core import clock
from incidents.alerts import matcher_index
from incidents.alerts.matcher_index import MatcherIndex, positions
from incidents.alerts.matchers import SENT_AS, Matcher, Matchers, parse_matchers
from incidents.alerts.models import Alert, Inhibitor, InhibitRule, Silence
from tests.support.alerts import fire, member, resolve, send

NAMES = ["service", "team", "zone"]
VALUES = ["", "a", "ab", "b", "a\nb", "磁盘"]
PATTERNS = [
    "",
    "a|b",
    "a.*",
    ".*b",
    ".+",
    ".*",
    "(?i)A",
    "^a$",
    "(?s)a.b",
    "[^a]+",
    r"\pL\pL",
    "a|",
]

names = st.sampled_from(NAMES)
matchers = st.builds(
    Matcher, names, st.sampled_from(["=", "!="]), st.sampled_from(VALUES)
) | st.builds(Matcher, names, st.sampled_from(["=~", "!~"]), st.sampled_from(PATTERNS))
labels = st.dictionaries(names | names.map(SENT_AS.__add__), st.sampled_from(VALUES))


@settings(max_examples=200)
@given(st.lists(st.lists(matchers, max_size=3).map(Matchers), max_size=12), st.lists(labels))
def test_the_index_finds_what_trying_each_list_would(lists, alerts):
    index = MatcherIndex(lists)
    for alert in alerts:
        expected = [place for place, each in enumerate(lists) if each.matches(alert)]
        assert list(positions(index.matching(alert))) == expected


def test_patterns_too_large_for_one_set_are_tried_one_by_one(monkeypatch):
    monkeypatch.setattr(matcher_index._ROOMY, "max_mem", 100)
    index = MatcherIndex([parse_matchers(f'service=~"s{n}-.*"') for n in range(50)])
    assert list(positions(index.matching({"service": "s7-a"}))) == [7]


def rule_that_mutes(target, firing):
    for rule in InhibitRule.objects.order_by("pk"):
        its, theirs = map(parse_matchers, (rule.source_matchers, rule.target_matchers))
        for other in (it.labels for it in firing if theirs.matches(target)):
            agree = all(other[name] == target[name] for name in rule.equal)
            both = theirs.matches(other) and its.matches(target)
            if its.matches(other) and agree and not both:
                return f"under the rule {rule.name}."
    return ""


@pytest.mark.parametrize("seed", range(4))
def test_inhibition_is_alertmanagers(source, wait, seed):
    chance = random.Random(seed)
    sides = ["team=a", "team=~a|b", "zone=a", "zone!=a, team=b", "zone=~b|c", "team=c, zone=c"]

    def add_rules(*numbers):
        for n in numbers:
            InhibitRule.objects.create(
                name=f"rule-{n}",
                source_matchers=chance.choice(sides[:4]),
                target_matchers=chance.choice(sides),
                equal=chance.choice([["rack"], ["rack", "row"], ["row", "zone"]]),
            )

    def some(count):
        for _ in range(count):
            said = {name: chance.choice("abc") for name in ("team", "zone", "rack", "row")}
            yield member(service="cart", n=str(chance.random()), **said)

    add_rules(0, 1, 2)
    send(source, *some(8))
    add_rules(3, 4, 5)
    earlier = list(Alert.objects.all())
    send(source, *some(20))
    firing = list(Alert.objects.all())
    for alert in set(firing) - set(earlier):
        expected = rule_that_mutes(alert.labels, firing)
        assert alert.muted_reason.endswith(expected) and bool(alert.muted_by) == bool(expected)

    resolve(source, *chance.sample(firing, 18))
    wait(seconds=1)
    left = list(Alert.objects.filter(status="firing"))
    for alert in (it for it in left if next(old for old in firing if old == it).muted_by):
        assert bool(alert.muted_by) == bool(rule_that_mutes(alert.labels, left))


def test_an_alert_is_tried_against_no_rule_singly_and_stored_once_for_all(source, monkeypatch):
    ends_at = clock.now().replace(year=2999)
    Silence.objects.bulk_create(
        Silence(matchers=f'service=~"quiet-{n}(-.*)?"', ends_at=ends_at) for n in range(100)
    )
    InhibitRule.objects.bulk_create(
        InhibitRule(name=n, source_matchers="alertname=Down", target_matchers=f'service=~"s{n}"')
        for n in range(100)
    )
    fire(source, alertname="Down", service="db")
    monkeypatch.setattr(Matcher, "fits", lambda matcher, _: matcher.name != "text" and 1 / 0)

    assert fire(source, service="quiet-42-eu").muted_by.startswith("silence:")
    assert fire(source, service="s42").muted_reason == "Inhibited by Down under the rule 42."
    assert Inhibitor.objects.count() == 1
