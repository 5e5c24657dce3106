"""Search, the traces of moved alerts, the report form and the links of Insights."""

import re
from html import unescape
from importlib import import_module

import pytest
from django.db import connection
from django.urls import reverse

from aiops.commands.alerts import Report
from aiops.core.roles import SYSTEM, Role
from aiops.queries.filters import IncidentFilter
from incidents import actions
from incidents.alerts.ingest.reports import report_incident
from incidents.alerts.models import Alert, IncidentKeywords
from incidents.alerts.triage.regrouping import merge, split
from incidents.catalog.models import Service
from incidents.models import Incident
from tests.support.alerts import fire, repeat
from tests.support.people import make_user


@pytest.fixture
def console(client, db):
    client.force_login(make_user("rene", Role.RESPONDER))
    return client


def found(words, **more):
    return set(IncidentFilter({"q": words, **more}, Incident.objects.all()).qs)


@pytest.mark.parametrize("few", [1, 1000], ids=["common words", "rare words"])
def test_search_finds_alert_names_services_and_what_was_merged(source, responder, monkeypatch, few):
    monkeypatch.setattr("aiops.queries.filters._FEW_WITH_A_WORD", few)
    kept = fire(source, alertname="Slow", service="cart").incident
    second = fire(source, alertname="PoolExhausted", service="cart", host="db-7")
    gone = report_incident("邮件 bounces", actor=responder, service="mail")
    fire(source, alertname="Other", service="ledger")
    merge(gone.pk, kept.pk, actor=responder)
    asked = ["poolexh", "MAIL", "db-7", "slow 邮件", f"#{gone.pk}"]

    assert [found(words, status="open") for words in asked] == [{kept}] * len(asked)
    assert found("bounces") == {kept, gone}
    assert found("pool ledger") == found("%") == set()

    IncidentKeywords.objects.all().delete()
    with connection.cursor() as cursor:
        migration = import_module("incidents.alerts.migrations.0010_incident_keywords")
        cursor.execute(migration.READ_ALERTS)
    assert [found(words, status="open") for words in asked] == [{kept}] * len(asked)

    new = split(kept.pk, [second.pk], actor=responder)
    assert found("PoolExhausted") == {kept, new}


def links_to(console, incident, other):
    page = console.get(incident.get_absolute_url()).text
    return f'href="{other.get_absolute_url()}"' in page, page


def test_a_split_and_a_merge_show_on_both_sides(source, responder, console):
    first = fire(source, service="cart").incident
    alert = fire(source, alertname="PoolExhausted", service="cart")
    new = split(first.pk, [alert.pk], actor=responder)
    for here, there, told in (
        (first, new, f"Moved PoolExhausted to #{new.pk}."),
        (new, first, f"Took PoolExhausted from #{first.pk}."),
    ):
        linked, page = links_to(console, here, there)
        assert linked and told in page

    third = fire(source, service="mail").incident
    merge(third.pk, first.pk, actor=responder)
    assert links_to(console, third, first)[0] and links_to(console, first, third)[0]


def test_an_alert_that_outlives_its_incident_leaves_a_trace_there(source, wait, console):
    alert = fire(source, alertname="PoolExhausted", service="cart")
    first = alert.incident
    Alert.objects.update(status="expired")
    actions.take_over(first.pk, actor=SYSTEM)
    actions.resolve(first.pk, actor=SYSTEM)
    wait(hours=3)

    repeat(source, alert)

    second = Alert.objects.get().incident
    linked, page = links_to(console, first, second)
    assert linked and f"Moved PoolExhausted to #{second.pk}." in page
    assert f"Took PoolExhausted from #{first.pk}." in links_to(console, second, first)[1]


def report(service, **more):
    return Report(title="Customers complain", service=service, **more).run(SYSTEM)


def test_a_report_joins_the_open_incident_however_old_and_quiet(source, timeline):
    incident = fire(source, service="cart").incident
    merge(fire(source, service="mail").incident_id, incident.pk, actor=SYSTEM)
    timeline.jump(days=3)

    assert report("Cart") == report("mail") == incident
    assert report("cart", environment="staging") != incident


def test_a_report_on_a_service_that_nobody_knows_is_refused_with_the_likely_one(console):
    Service.objects.create(name="checkout")
    url = reverse("console:report")
    assert '<option value="checkout">' in console.get(url).text

    typed = {"title": "Slow", "severity": "warning", "service": "chekout"}
    assert "Did you mean checkout?" in console.post(url, typed).text
    assert not Incident.objects.exists()
    assert report("CHECKOUT").service == "checkout"
    assert report("from-a-program").service == "from-a-program"


def test_each_number_in_insights_is_the_length_of_the_list_that_it_links_to(
    source, timeline, client
):
    fire(source, service="old")
    timeline.jump(days=8)
    fire(source, service="yesterday")
    timeline.jump(days=1)
    kept, gone = (fire(source, service=name).incident_id for name in ("cart", "mail"))
    merge(gone, kept, actor=SYSTEM)
    Incident.objects.filter(pk__in=[kept, gone]).update(tier=2)
    client.force_login(make_user("vera", Role.VIEWER))

    page = client.get(reverse("console:insights"), {"days": 7}).text
    link = r'<a href="(/incidents/\?[^"]+)">'
    numbers = re.findall(link + r"(\d+)", page)
    numbers += re.findall(link + r'\D[^<]*</a></td>.*?"number">(\d+)<', page)

    assert len(numbers) == page.count('href="/incidents/?') > 10
    assert numbers[0][1] == "2"
    for url, number in numbers:
        listed = client.get(unescape(url)).context
        assert len(listed["rows"]) == listed["count"] == int(number), url
