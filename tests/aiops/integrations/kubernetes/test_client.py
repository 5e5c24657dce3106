import time

import httpx2
import pytest

from aiops.connectors.errors import TooSlowError
from aiops.integrations.kubernetes.client import MAX_LOG_BYTES, Cluster, open_cluster
from tests.support.probing import discovered, make_connection
from tests.support.webserver import web_server


def test_a_web_page_in_place_of_the_api_server_is_named_as_the_cause(db):
    with web_server(lambda _: (200, "<title>Dashboard</title>")) as server:
        cluster = make_connection("cluster", "kubernetes", {"url": server.url})
        discovered()

    cluster.refresh_from_db()
    assert "Expected JSON, got HTTP 200: <title>Dashboard" in cluster.last_error


def test_of_a_long_log_the_newest_whole_lines_are_kept(db):
    lines = [f"line {number} {'x' * 1000}" for number in range(2000)]

    def kubelet(request):
        return 200, "".join(f"{it}\n" for it in lines)[: int(request.query.get("limitBytes", 1e9))]

    with web_server(kubelet) as server:
        connection = make_connection("cluster", "kubernetes", {"url": server.url})
        with open_cluster(connection) as cluster:
            read = [text for _at, text in cluster.log("shop", "cart-0", tailLines=2000)]

    assert read == lines[-len(read) :]
    assert MAX_LOG_BYTES * 0.99 < len("".join(read)) < MAX_LOG_BYTES


@pytest.mark.parametrize("ask", [Cluster.version, lambda it: it.log("shop", "cart-0")])
def test_an_answer_that_trickles_for_ever_is_given_up(ask):
    def trickle():
        while True:
            time.sleep(0.01)
            yield b" "

    transport = httpx2.MockTransport(lambda _: httpx2.Response(200, content=trickle()))
    client = httpx2.Client(base_url="https://cluster.test", transport=transport)
    with pytest.raises(TooSlowError):
        ask(Cluster("slow", client, seconds=0.05))
