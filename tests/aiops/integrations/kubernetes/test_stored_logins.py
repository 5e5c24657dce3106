"""Which credentials `aiops connect --kubeconfig` stores in a script, and what they then can do."""

import base64
import json

import pytest
import yaml

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.integrations.kubernetes.client import open_cluster
from tests.support.sites import aiops
from tests.support.webserver import web_server


def expiring(at):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': at}).encode()).decode()}.x"


def api_server(request):
    token = request.headers["Authorization"].removeprefix("Bearer ")
    if not request.path.endswith("reviews"):
        return 200, json.dumps({"gitVersion": "v1.34.1", "items": [], "metadata": {}})
    if token == "proxied":
        return 405, "Only GET is passed on."
    return 201, json.dumps({"status": {"allowed": token == "admin"}})


@pytest.fixture
def connect(db, tmp_path):
    def run(token):
        config = {
            "current-context": "prod",
            "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
            "clusters": [{"name": "prod", "cluster": {"server": server.url}}],
            "users": [{"name": "me", "user": {"token": token}}],
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        return " ".join(aiops("connect", "--kubeconfig", str(tmp_path / "config")).split())

    with web_server(api_server) as server:
        yield run


@pytest.mark.parametrize(
    ("first", "second", "replaces"),
    [
        (expiring(4_000_000_000), expiring(4_000_086_400), True),
        (expiring(4_000_000_000), "admin", False),
        ("reader", expiring(4_000_000_000), False),
        ("admin", "reader", True),
    ],
)
def test_credentials_give_way_only_to_those_that_are_no_worse(connect, first, second, replaces):
    connect(first)
    connect(second)
    assert Connection.objects.get().secrets()["token"] == (second if replaces else first)


def test_a_cluster_that_does_not_say_what_a_login_can_do_is_still_connected(connect):
    assert "does not say" in connect("proxied")
    assert Connection.objects.get().secrets()["token"] == "proxied"


def test_an_admins_login_is_objected_to_each_time_and_nothing_is_changed_through_it(connect):
    for _ in range(2):
        assert "can change the cluster" in connect("admin")
    with (
        open_cluster(Connection.objects.get()) as cluster,
        pytest.raises(ConnectorError, match="read connection"),
    ):
        cluster.delete("Job", "shop", "backup", "0b6f")
