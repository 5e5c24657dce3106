from tests.support.probing import discovered, make_connection
from tests.support.webserver import web_server


def test_a_web_page_in_place_of_the_api_server_is_named_as_the_cause(db):
    with web_server(lambda _: (200, "<title>Dashboard</title>")) as server:
        cluster = make_connection("cluster", "kubernetes", {"url": server.url})
        discovered()

    cluster.refresh_from_db()
    assert "Expected JSON, got HTTP 200: <title>Dashboard" in cluster.last_error
