from aiops.integrations.kubernetes.client import MAX_LOG_BYTES, open_cluster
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
