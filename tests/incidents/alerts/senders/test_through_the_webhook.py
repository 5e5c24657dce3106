import pytest

from incidents.alerts.ingest import inbox
from incidents.alerts.models import Alert, Delivery
from incidents.alerts.senders import SENDERS
from tests.support.alerts import make_source, member, post, send
from tests.support.jobs import run_jobs
from tests.support.payloads import EXPECTED, PAYLOADS, sample


def as_stored(alert):
    return {
        "name": alert.name,
        "status": alert.status,
        "severity": alert.severity,
        "service": alert.service,
        "namespace": alert.namespace,
        "starts_at": f"{alert.starts_at:%Y-%m-%dT%H:%M:%SZ}",
    }


@pytest.mark.parametrize("kind", sorted({name.split("/")[0] for name in EXPECTED}))
def test_a_senders_samples_in_order_leave_the_expected_alerts(client, db, kind):
    source, sender, by_identity = make_source(kind=kind), SENDERS[kind], {}
    for name in (name for name in EXPECTED if name.startswith(f"{kind}/")):
        expected = EXPECTED[name]
        response = client.generic(
            "POST",
            source.webhook_path + sender.path_suffix,
            (PAYLOADS / name).read_bytes(),
            expected["content_type"],
            headers={"Authorization": f"Bearer {source.token}"},
        )
        run_jobs(inbox.DRAIN)

        refused = expected["outcome"] == "refused"
        assert response.status_code == (400 if refused else sender.reply_status), name
        for alert in expected["alerts"]:
            stated = {field: value for field, value in alert.items() if value is not None}
            by_identity.setdefault(stated.pop("identity"), {}).update(stated)
        stored = list(map(as_stored, Alert.objects.all()))
        assert len(stored) == len(by_identity), name
        for stated in by_identity.values():
            stored.remove(next(row for row in stored if stated.items() <= row.items()))


def test_a_pagerduty_client_needs_only_its_routing_key(client, db):
    source = make_source(kind="pagerduty")
    event = sample("pagerduty/firing.json")
    address = f"{source.webhook_path}/v2/enqueue"

    assert client.post(address, event, "application/json").status_code == 401
    response = client.post(address, event | {"routing_key": source.token}, "application/json")

    assert (response.status_code, response.json()["dedup_key"]) == (202, event["dedup_key"])


def test_a_pagerduty_trigger_after_a_resolve_is_a_new_alert(db):
    source = make_source(kind="pagerduty")
    again = sample("pagerduty/firing.json")
    del again["payload"]["timestamp"]
    for body in (sample("pagerduty/firing.json"), sample("pagerduty/resolved.json"), again):
        post(source, body)
        run_jobs(inbox.DRAIN)
    assert [alert.status for alert in Alert.objects.order_by("pk")] == ["resolved", "firing"]


def test_odd_but_ordinary_alerts_are_stored(source):
    odd = [
        member(alertname="Text\0\ud83d", annotations={"description": "x" * 50_000}),
        member(alertname="n" * 5000, service="s" * 5000, count=7, nothing=None),
        member(alertname="Early") | {"startsAt": "0001-01-01T00:00:00+08:00"},
        member(alertname="Late") | {"startsAt": "9999-12-31T23:59:59.999999999-08:00"},
    ]

    send(source, *odd, group="g" * 5000)

    assert Delivery.objects.get().outcome == "stored"
    assert Alert.objects.filter(status="firing", incident__isnull=False).count() == len(odd)
