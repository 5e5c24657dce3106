"""Sends alerts through the real webhook, as Alertmanager would."""

import json

import pytest
from django.http import HttpResponse
from django.test import RequestFactory

from aiops.core import clock
from aiops.core.roles import SYSTEM
from incidents import stages
from incidents.alerts.ingest import inbox
from incidents.alerts.ingest.sources import add_source
from incidents.alerts.models import Alert, Source, TriageSettings
from tests.support.jobs import run_jobs


def make_source(name="alertmanager", kind="alertmanager", **fields):
    """Its token is in `.token`."""
    source = Source(name=name, kind=kind, **fields)
    source.token = add_source(source, actor=SYSTEM)
    return source


@pytest.fixture
def source(db):
    return make_source()


def triage_settings(**values):
    """`group_wait=timedelta(0)` starts an investigation as soon as an alert fires."""
    TriageSettings.objects.update_or_create(pk=1, defaults=values)


def post(source, body, suffix="", method="POST", **headers):
    """Through the WSGI application that `aiops up` serves."""
    from aiops.wsgi import application

    request = RequestFactory().generic(
        method,
        source.webhook_path + suffix,
        body if isinstance(body, bytes | str) else json.dumps(body),
        content_type="application/json",
        headers={"Authorization": f"Bearer {source.token}"} | headers,
    )
    request.environ.setdefault("CONTENT_LENGTH", "0")
    started = []
    content = application(
        request.environ, lambda *status_and_headers: started.extend(status_and_headers)
    )
    return HttpResponse(content, status=int(started[0][:3]), headers=dict(started[1]))


def member(status="firing", *, starts_at=None, ends_at=None, annotations=None, **labels):
    """One alert of an Alertmanager body."""
    if status == "resolved":
        ends_at = ends_at or clock.now()
    return {
        "status": status,
        "labels": {"alertname": "HighErrorRate", "severity": "warning"} | labels,
        "annotations": annotations or {},
        "startsAt": (starts_at or clock.now()).isoformat(),
        "endsAt": ends_at.isoformat() if ends_at else "0001-01-01T00:00:00Z",
    }


def send(source, *members, group="", triage=True):
    """Post the members, and run triage unless told not to. No other kind of job is run."""
    # A group that is called like one of the labels is grouped by that label.
    by = {k: v for sent in members[:1] for k, v in sent["labels"].items() if k == group}
    key = f"{group}:{by}" if by else group
    response = post(
        source, {"receiver": "aiops", "groupKey": key, "groupLabels": by, "alerts": members}
    )
    assert response.status_code == 202, response.content
    if triage:
        run_jobs(inbox.DRAIN, stages.TRIAGE)


def fire(source, *, group="", **labels):
    """Start an episode with these labels, and return it. `.incident` is where triage put it."""
    sent = member(**labels)
    send(source, sent, group=group)
    episodes = Alert.objects.filter(source=source, starts_at=sent["startsAt"])
    return episodes.filter(name=sent["labels"]["alertname"]).latest("pk")


def repeat(source, alert):
    send(source, member(starts_at=alert.starts_at, **alert.labels))
    alert.refresh_from_db()


def resolve(source, *alerts):
    send(source, *(member("resolved", starts_at=a.starts_at, **a.labels) for a in alerts))
    for alert in alerts:
        alert.refresh_from_db()
