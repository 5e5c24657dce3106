"""A path that leads nowhere is named, and the alert is taken all the same."""

import pytest

from incidents.alerts.models import Alert, Delivery
from incidents.alerts.senders import FieldMapping
from tests.support.alerts import make_source, post
from tests.support.jobs import run_jobs

BODY = {"check": {"title": "Slow", "id": 7, "state": "ok", "owner": None}}


@pytest.mark.parametrize(
    ("paths", "told"),
    [
        ({"status": "check.sate"}, "no status at 'check.sate'"),
        ({"status": "check"}, "no status at 'check'"),
        ({"severity": "check.level"}, "nothing at 'check.level'"),
        ({"id": ["check.id", "host"]}, "nothing at 'host'"),
        ({"labels": {"a": "check.id.0"}, "links": {"b": "$.url"}}, "'check.id.0', '$.url'"),
        ({"status": "check.state", "ends_at": "end"}, "nothing at 'end'"),
    ],
)
def test_each_kind_of_path_is_checked(paths, told):
    assert told in FieldMapping(name="check.title", **paths).misses(BODY)


def test_a_null_a_field_of_only_some_alerts_and_the_end_of_a_firing_one_are_no_misses():
    labels = {"owner": "check.owner", "zone": "zone"}
    mapping = FieldMapping(name="check.title", ends_at="end", labels=labels)
    assert mapping.misses([BODY, BODY | {"zone": "a"}]) == ""


def test_the_sender_and_the_sources_page_are_told(db):
    source = make_source(kind="generic", field_mapping={"name": "check.title", "status": "sate"})
    reply = post(source, BODY)
    run_jobs()

    assert "no status at 'sate'" in reply.text
    assert "no status at 'sate'" in Delivery.objects.get().note
    assert Alert.objects.get().firing
