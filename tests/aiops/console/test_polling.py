import threading

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client

from aiops.console import polling
from aiops.core.roles import SYSTEM, Role
from aiops.jobs.scheduler import keep_periodic_jobs
from aiops.operations import change_counter
from incidents import actions
from incidents.catalog.models import Team
from incidents.models import Incident
from tests.support.console import logged_in
from tests.support.incidents import incident_in
from tests.support.people import make_user

pytestmark = pytest.mark.django_db


def poll(client, path, **headers):
    return client.get(path, headers={"HX-Request": "true"} | headers)


def opened(client, path):
    """The first answer sets the cookie against forgery."""
    poll(client, path)
    return poll(client, path)


@pytest.mark.parametrize("path", ["/", "/incidents/", "/incidents/{}/"])
def test_a_poll_takes_one_query_until_anything_is_written(console, path, django_assert_num_queries):
    incident = incident_in(title="Carts are slow")
    path = path.format(incident.pk)
    first = opened(console, path)

    with django_assert_num_queries(1):
        again = poll(console, path)
    Incident.objects.update(title="Carts are down")

    assert (again.text, again["Cache-Control"]) == (first.text, first["Cache-Control"])
    assert "Carts are down" in poll(console, path).text


def test_an_answer_is_kept_only_for_its_own_reader_language_and_login(console):
    path = incident_in(title="Carts are slow").get_absolute_url()
    outsider = logged_in(make_user("bo", Role.VIEWER, [Team.objects.create(name="elsewhere")]))
    opened(console, path)

    assert poll(outsider, path).status_code == 404
    assert "HX-Redirect" in poll(Client(), path)
    assert poll(console, path, **{"Accept-Language": "zh-CN"})["Content-Language"] == "zh-hans"
    User.objects.update(is_active=False)
    assert "HX-Redirect" in poll(console, path)


def test_nothing_is_kept_for_somebody_who_has_not_logged_in():
    stranger = Client()

    ways = [poll(stranger, "/", **{"HX-Current-URL": f"http://testserver/{it}"}) for it in "ab"]

    assert [way["HX-Redirect"][-1] for way in ways] == ["a", "b"]


def test_what_changes_with_time_alone_is_drawn_again(console, monkeypatch):
    opened(console, "/")
    assert poll(console, "/").context is None

    monkeypatch.setattr(polling, "MOST_SECONDS", 0)

    assert poll(console, "/").context is not None


def test_the_jobs_of_an_idle_site_are_no_change(timeline):
    keep_periodic_jobs()
    timeline.run_for(minutes=2)
    before = change_counter.version()

    timeline.run_for(minutes=1)

    assert change_counter.version() == before


@pytest.mark.django_db(transaction=True)
def test_a_write_that_commits_after_the_page_was_drawn_is_shown(console):
    incident, written, drawn = incident_in(), threading.Event(), threading.Event()

    def write():
        with transaction.atomic():
            actions.comment(incident.pk, "Slow to commit", actor=SYSTEM)
            written.set()
            drawn.wait()
        connection.close()

    (writer := threading.Thread(target=write)).start()
    written.wait()
    before = opened(console, incident.get_absolute_url()).text
    drawn.set()
    writer.join()

    assert "Slow to commit" not in before
    assert "Slow to commit" in poll(console, incident.get_absolute_url()).text
