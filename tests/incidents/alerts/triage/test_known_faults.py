"""Replays of faults that were reported against other products. Each file names its report."""

import json
from functools import partial

import pytest

from incidents.alerts.ingest import inbox
from incidents.alerts.models import Alert
from incidents.models import Incident
from tests.support.alerts import make_source, post
from tests.support.jobs import race, run_jobs
from tests.support.paths import WIRE

CASES = {
    path.stem: json.loads(path.read_text()) for path in sorted((WIRE / "cases").glob("*.json"))
}


def as_parameter(name):
    concurrent = any("concurrent" in step for step in CASES[name]["posts"])
    return pytest.param(name, marks=pytest.mark.django_db(transaction=concurrent))


@pytest.mark.parametrize("one_batch", [False, True], ids=["one by one", "in one batch"])
@pytest.mark.parametrize("name", list(map(as_parameter, CASES)))
def test_known_fault_ends_as_it_should(name, one_batch):
    case = CASES[name]
    sources = {kind: make_source(kind, kind) for kind in {step["source"] for step in case["posts"]}}

    for step in case["posts"]:
        deliver = partial(post, sources[step["source"]], step["body"])
        responses = race(*[deliver] * step["concurrent"]) if "concurrent" in step else [deliver()]
        assert {response.status_code for response in responses} == {202}
        if not one_batch:
            run_jobs(inbox.DRAIN)
    run_jobs(inbox.DRAIN)

    found = {
        "firing": Alert.objects.filter(status="firing").count(),
        "alerts": Alert.objects.count(),
        "incidents": Incident.objects.count(),
    }
    expected = {key: value for key, value in case["expect"].items() if key != "note"}
    assert {key: found[key] for key in expected} == expected
    assert not Alert.objects.filter(status="firing", incident=None).exists()
