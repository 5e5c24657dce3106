import json

import pytest

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.integrations.http.call_webhook import CallWebhook
from remediation.actions.base import Effect, NotAppliedError
from tests.support.probing import approved, make_connection, make_target
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

flush = CallWebhook(operation="flush", arguments={"region": "eu-1"})


def automation(url):
    reader = make_connection("read", "http", {"url": url}, {"token": "reading"})
    writer = make_connection("write", "http", {"url": url}, {"token": "writing"}, "write")
    config = {"webhook_path": "/run", "operations": ["flush"]}
    return make_target("automation", "endpoint", reader, writer, config)


def test_one_call_carries_the_steps_key_and_the_write_credentials():
    with web_server(lambda _: (202, "queued")) as server:
        attempt = approved(flush, automation(server.url))
        assert server.requests == []
        assert flush.apply(attempt).summary == "automation answered HTTP 202. queued"

    [request] = server.requests
    assert (request.method, request.path) == ("POST", "/run")
    assert request.headers["Idempotency-Key"] == attempt.key
    assert request.headers["Authorization"] == "Bearer writing"
    assert json.loads(request.body)["arguments"] == {"region": "eu-1"}


@pytest.mark.parametrize(
    ("answer", "raised"),
    [
        ((403, ""), NotAppliedError),
        ((500, ""), ConnectorError),
        ((307, "", {"Location": "/other"}), ConnectorError),
        (None, ConnectorError),
    ],
)
def test_only_a_refusal_proves_that_nothing_happened_and_no_call_is_repeated(answer, raised):
    with web_server(lambda _: answer) as server:
        attempt = approved(flush, automation(server.url))
        with pytest.raises(raised):
            flush.apply(attempt)
        assert flush.effect(attempt)[0] is Effect.UNKNOWN

    assert len(server.requests) == 1


def test_only_listed_operations_and_plain_words_can_be_asked_for():
    with web_server(lambda _: (200, "")) as server, pytest.raises(RefusedError, match="has: flush"):
        CallWebhook(operation="wipe").snapshot(automation(server.url))
    with pytest.raises(ValueError, match="region"):
        CallWebhook(operation="flush", arguments={"region": "eu; id"})
