"""Schemathesis makes valid and invalid requests from the OpenAPI description.

FUZZ_EXAMPLES=200 makes a long run of it.
"""

import os

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance

from aiops.accounts.tokens import issue_token
from aiops.core.roles import SYSTEM, Role
from learning.golden.runs import open_run
from learning.knowledge import add_document
from tests.support.oncall import configure, rota
from tests.support.people import make_user
from tests.support.runbook_pages import draft

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))


@pytest.fixture
def application():
    """Like Django's test client, it keeps the test's connection open."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def only_query_and_body(operation):
    """A made-up token or id would be refused before anything else is read."""
    query = [each for each in operation.get("parameters", []) if each["in"] == "query"]
    query = [each for each in query if each["name"] != "token"]
    return operation | {"parameters": query, "security": []}


def test_no_request_gets_a_server_error_or_an_undescribed_answer(application, awaiting_approval):
    token = issue_token("fuzz", Role.ADMIN, actor=SYSTEM, user=make_user("root", Role.ADMIN))
    ids = {
        "approvals": awaiting_approval.plans.get().request.pk,
        "evaluations": open_run("manual").pk,
        "knowledge": add_document("notes.md", b"Some notes", actor=SYSTEM).pk,
        "runbook-versions": draft().pk,
    }
    real = {"runbook": "disk-full", "evidence_id": awaiting_approval.evidence.first().pk}
    configure(schedules=[rota("primary", "root")])
    real |= {"schedule": "primary", "route": "fallback"}
    schema = schemathesis.openapi.from_wsgi("/api/schema?format=json", application)
    paths = schema.raw_schema["paths"]
    # These would send requests to whatever address is made up.
    for path in ("connections", "coverage/hosts", "coverage/services/{id}/accounts"):
        del paths[f"/api/v1/{path}/"]
    for path in list(paths):
        part = path.removeprefix("/api/v1").split("/")[1]
        known = real | {"id": ids.get(part, awaiting_approval.pk), "suffix": "csv"}
        paths[path.format(**known)] = {
            method: only_query_and_body(operation) for method, operation in paths.pop(path).items()
        }
    statuses, failures = [], {}
    checks = [not_a_server_error, response_schema_conformance]

    def send(case):
        with transaction.atomic():
            response = case.call(headers={"Authorization": f"Bearer {token}"})
            transaction.set_rollback(True)
        statuses.append(response.status_code)
        try:
            case.validate_response(response, checks=checks)
        except FailureGroup as found:
            failures.setdefault(case.operation.label, found.message)

    limits = settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    for operation in (found.ok() for found in schema.get_all_operations()):
        takes_input = operation.body or operation.query
        for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:
            cases = operation.as_strategy(generation_mode=mode)
            try:
                limits(given(cases)(lambda case: send(case)))()
            except Unsatisfiable:
                # Any text is a valid filter.
                assert mode is GenerationMode.NEGATIVE

    assert not failures, "\n".join([*failures, *failures.values()])
    assert {200, 201, 400, 409} <= set(statuses)
    assert 401 not in statuses
