from datetime import timedelta

import pytest
from django.db.transaction import TransactionManagementError

from aiops.core import clock, rows
from aiops.jobs.models import Job
from incidents.evidence.models import CheckResult, Evidence
from incidents.models import Incident


def fields_of(row):
    values = {field.name: getattr(row, field.attname) for field in row._meta.concrete_fields}
    return {name: (type(value), value) for name, value in values.items()}


def incident(**fields):
    now = clock.now()
    return Incident.objects.create(title="Disk", created_at=now, status_since=now, **fields)


def test_locked_row_is_what_the_orm_reads(db):
    pk = incident(context={"why": ["磁盘", None]}, impact=0.5).pk

    assert fields_of(rows.locked(Incident, pk)) == fields_of(Incident.objects.get(pk=pk))
    with pytest.raises(Incident.DoesNotExist):
        rows.locked(Incident, pk + 1)


def test_lock_outside_a_transaction_is_refused(transactional_db):
    with pytest.raises(TransactionManagementError):
        rows.locked(Incident, incident().pk)


def test_update_writes_only_the_named_fields_of_its_row(db):
    changed, other = incident(), incident()
    changed.title, changed.status_reason = "Not written", "100% '; --"

    rows.update(changed, ("status_reason",))

    assert set(Incident.objects.values_list("pk", "title", "status_reason")) == {
        (changed.pk, "Disk", "100% '; --"),
        (other.pk, "Disk", ""),
    }


def test_inserted_rows_get_their_own_ids(db):
    now = clock.now()
    jobs = [Job(kind="k", key=f"%s{n}", queue="q", due_at=now + timedelta(n)) for n in range(3)]

    rows.insert(jobs, ("kind", "key", "queue", "due_at"))

    assert set(Job.objects.values_list("pk", "key", "due_at")) == {
        (job.pk, job.key, job.due_at) for job in jobs
    }


def test_rows_that_are_written_together_may_refer_to_each_other(db, django_assert_num_queries):
    now = clock.now()
    seen = [Evidence(at=now, probe=name) for name in ("first", "second")]
    checks = [CheckResult(evidence=it, definition={}, explanation=it.probe) for it in seen[::-1]]

    with django_assert_num_queries(1), rows.together():
        rows.insert(seen)
        rows.insert(checks)

    stored = set(CheckResult.objects.values_list("pk", "evidence", "evidence__probe"))
    assert stored == {(it.pk, it.evidence_id, it.explanation) for it in checks}


def test_a_reference_to_a_row_that_is_never_stored_does_not_become_null(db):
    with pytest.raises(AssertionError, match="never inserted"):
        rows.insert([Evidence(at=clock.now(), incident=Incident())])
