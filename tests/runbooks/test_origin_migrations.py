"""0.1.0 stored where a diagnosis came from as a sentence, in the column that is now `author`."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from incidents.investigation.briefing import earlier_conclusions
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import AgentRun, Diagnosis
from incidents.states import Status
from runbooks import records, review, versions
from runbooks.matching import fix_version_id, matched_version
from runbooks.models import AllowedRunbook
from tests.support.incidents import incident_in
from tests.support.people import make_user
from tests.support.runbooks import definition

pytestmark = pytest.mark.django_db


def migrate():
    origins = import_module("incidents.investigation.migrations.0005_origin_as_keys")
    with connection.schema_editor() as editor:
        editor.execute(origins.READ_REFERENCES, None)
        import_module("runbooks.migrations.0003_runbook_match").read_references(apps, editor)


def migrated(source, reference):
    old = incident_in().diagnoses.create(
        created_at=clock.now(), source=source, confirmed=True, confidence=1, author=reference
    )
    migrate()
    new = Diagnosis.objects.get(pk=old.pk)
    assert new.reference == reference
    return new


def test_a_runbook_becomes_the_key_of_its_version():
    first = versions.publish(definition("disk-v2"), actor=SYSTEM)
    versions.publish(definition("disk-v2", title="Changed"), actor=SYSTEM)

    diagnosis = migrated("runbook", "runbook disk-v2 v1")

    assert (matched_version(diagnosis), diagnosis.author) == (first, "")
    assert records.records()["disk-v2"].hits == 1


def test_a_past_incident_and_an_agent_run_become_keys_even_if_retention_removed_them():
    past = incident_in()

    assert migrated("similar", f"incident #{past.pk}").past_incident == past
    assert migrated("similar", "incident #987654").past_incident_id == 987654
    assert migrated("agent", "Agent run 7").agent_run_id == 7
    assert migrated("ranker", "").agent_run_id is None


@pytest.mark.parametrize(
    ("reference", "username"),
    [
        ("ada", "ada"),
        ("ada (token ci)", "ada"),
        ("user agent (token ci)", "agent"),
        ("token ada", None),
        ("one-who-left", None),
    ],
)
def test_a_person_becomes_a_key_and_the_name_outlives_the_user(reference, username):
    users = {name: make_user(name, Role.RESPONDER) for name in ("ada", "agent")}

    diagnosis = migrated("person", reference)

    assert diagnosis.author_user == users.get(username)
    for user in users.values():
        user.delete()
    assert Diagnosis.objects.get(pk=diagnosis.pk).reference == reference


def test_an_investigation_under_way_keeps_where_its_earlier_conclusions_came_from():
    version = versions.publish(definition("disk"), actor=SYSTEM)
    earlier = [
        Conclusion(Diagnosis.Source.RUNBOOK, "Full.", 0.8, reference="runbook disk v1"),
        Conclusion(Diagnosis.Source.SIMILAR, "Full.", 0.8, reference="incident #12"),
    ]
    briefing = {"findings": [each.as_json() for each in earlier]}
    incident_in(Status.INVESTIGATING).agent_runs.create(created_at=clock.now(), briefing=briefing)

    migrate()

    found = earlier_conclusions(AgentRun.objects.get())
    keys = [(each.runbook_version_id, each.past_incident_id) for each in found]
    assert keys == [(version.pk, None), (None, 12)]


def test_the_names_on_plans_and_flags_become_keys():
    first = versions.publish(definition("disk"), actor=SYSTEM)
    versions.publish(definition("disk", title="Changed"), actor=SYSTEM)
    mended = versions.publish(definition("mended"), actor=SYSTEM).runbook
    incident = incident_in()
    common = {"created_at": clock.now(), "facts_version": 0, "proposal": {}, "soak": timedelta(0)}
    plans = [incident.plans.create(incident_version=n, **common).pk for n in range(3)]
    with connection.cursor() as cursor:
        cursor.execute(
            "SET CONSTRAINTS ALL IMMEDIATE;"
            "ALTER TABLE remediation_plan ADD runbook text DEFAULT '', ADD runbook_version int;"
            "UPDATE remediation_plan SET runbook = 'disk', runbook_version = 1 WHERE id = %s;"
            # A fix that was recalled from a past incident kept the number, and lost the name.
            "UPDATE remediation_plan SET runbook_version = 1 WHERE id = %s;"
            "CREATE TABLE remediation_runbookflag AS SELECT * FROM (VALUES"
            " (7, 'disk', 'It failed.', now(), %s, NULL, ''),"
            " (8, 'mended', 'It did too.', now(), NULL, now(), 'ada')"
            ") old (id, runbook, reason, at, incident_id, cleared_at, cleared_by)",
            [*plans[:2], incident.pk],
        )
        cursor.execute(import_module("runbooks.migrations.0004_plans_and_flags").READ_NAMES)

    assert [plan.made_from for plan in incident.plans.all()] == [first, None, None]
    assert (first.runbook.flag_reason, first.runbook.flags.get().incident) == (
        "It failed.",
        incident,
    )
    assert (mended.flag_reason, mended.flags.get().cleared_by) == ("", "ada")
    assert mended.flags.create(reason="Again.", at=clock.now()).pk == 9


def test_the_names_on_proposals_become_keys_and_verdicts_come_back(responder, approver):
    first = review.save_draft(definition("disk"), actor=responder)
    review.approve(first.pk, actor=approver, note="Good: tried it.")
    second = versions.publish(definition("disk", title="Changed"), actor=SYSTEM)
    review.restore(first.pk, actor=SYSTEM, note="Back.")
    proposals = [{"runbook": "disk", "runbook_version": 2}, {"runbook": "", "runbook_version": 1}]
    common = {"created_at": clock.now(), "confidence": 1, "confirmed": True, "source": "agent"}
    diagnoses = [incident_in().diagnoses.create(proposal=it, **common) for it in proposals]
    migration = import_module("runbooks.migrations.0005_verdicts_and_proposals")
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE runbooks_runbookversion SET reviewed_by = status_by, reviewed_at = status_at,"
            " review_note = status_note, status_by = '', status_at = NULL, status_note = '';"
        )
        cursor.execute(migration.READ_VERDICTS + migration.READ_PROPOSALS)

    assert list(map(fix_version_id, diagnoses)) == [second.pk, None]
    said = first.runbook.versions.order_by("number")
    assert list(said.values_list("reviewed_by", "review_note", "status_by", "status_note")) == [
        ("approver", "Good: tried it.", "system", "Back."),
        ("system", "", "system", "Version 1 took its place."),
    ]


def test_the_names_on_the_allow_list_become_keys_whether_or_not_the_runbook_exists():
    disk = versions.publish(definition("disk"), actor=SYSTEM).runbook
    with connection.cursor() as cursor:
        cursor.execute(
            "SET CONSTRAINTS ALL IMMEDIATE;"
            "ALTER TABLE remediation_allowedrunbook ADD name text, ALTER runbook_id DROP NOT NULL;"
            "INSERT INTO remediation_allowedrunbook (name, targets)"
            " VALUES ('disk', '[\"cart\"]'), (repeat('Not yet ', 20), '[]')"
        )
        cursor.execute(import_module("remediation.migrations.0006_allow_list_by_key").READ_NAMES)

    assert {str(entry) for entry in AllowedRunbook.objects.all()} == {"disk", "Not yet " * 20}
    assert disk.allowed.targets == ["cart"]
