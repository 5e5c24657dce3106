"""How a finding from traces stands to the others."""

from dataclasses import replace

import pytest

from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Signal
from incidents.evidence.traces.waterfall import Waterfall
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.sight import Complaint, Sight
from incidents.investigation.look.signs import Harm, Tier

CALLS = frozenset({("web", "cart"), ("web", "ads"), ("cart", "db")})


def symptom(service, mode="requests fail", **more):
    return Finding(Resource(service=service), mode, mode, Harm.SYMPTOM, depth=0, **more)


def traced(service):
    trace, signals = Waterfall("1", "", ()), frozenset({Signal.TRACE})
    return symptom(service, "failing operation", trace=trace, signals=signals, confirms="never")


def explained(*findings):
    alert = Complaint("HighErrorRate", Resource(service="web"))
    return explain(Sight(100, 90, 60, [alert], list(findings), seen_calls=CALLS))


@pytest.mark.parametrize("culprit", ["web", "cart", "db"])
def test_traces_outrank_other_symptoms_and_confirm_nothing(culprit):
    found = explained(*map(symptom, ["web", "cart", "db"]), traced(culprit))

    assert (found.cause, found.confirmed) == (traced(culprit), False)


@pytest.mark.parametrize("culprit", ["cart", "db"])
def test_a_fault_where_the_traces_lead_or_beneath_is_the_cause(culprit):
    fault = Finding(Resource(service="db"), "read-only", "", signals=frozenset({Signal.STATE}))
    fault = replace(fault, tier=Tier.BACKEND)

    found = explained(symptom("web"), traced(culprit), fault)

    assert (found.cause, found.confirmed) == (fault, True)
    assert traced(culprit) in found.effects
