import json

import pytest

from tests.release.compatibility import breaking_changes
from tests.release.files import RELEASES, openapi_of


def released(release="0.1.0"):
    return json.loads(openapi_of(release).read_text())


@pytest.mark.parametrize("release", RELEASES)
def test_the_api_still_keeps_each_releases_promises(client, release):
    assert breaking_changes(released(release), client.get("/api/schema?format=json").json()) == []


class Parts:
    def __init__(self, document):
        def schema(content):
            name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
            return document["components"]["schemas"][name]

        self.paths = document["paths"]
        self.filters = self.paths["/api/v1/alerts/"]["get"]["parameters"]
        changes = self.paths["/api/v1/changes/"]["post"]
        self.sent = schema(changes["requestBody"]["content"])
        self.given = schema(changes["responses"]["201"]["content"])


def after(change):
    document = released()
    change(Parts(document))
    return " ".join(breaking_changes(released(), document))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda api: api.paths.pop("/api/v1/alerts/"), "no longer GET /api/v1/alerts"),
        (lambda api: api.filters.clear(), "?status"),
        (lambda api: api.filters.append({"name": "x", "required": True}), "requires x"),
        (lambda api: api.sent["properties"].pop("author"), ".author"),
        (lambda api: api.sent["required"].append("author"), "requires author"),
        (lambda api: api.sent["properties"]["author"].update(type="integer"), "as string"),
        (lambda api: api.given["properties"].pop("id"), ".id"),
        (lambda api: api.given["required"].remove("id"), ".id always"),
        (lambda api: api.given["properties"]["id"].update(type=["integer", "null"]), "be null"),
    ],
)
def test_a_breaking_change_is_seen(change, complaint):
    assert complaint in after(change)


def test_an_addition_breaks_nothing():
    def add(api):
        api.paths["/api/v1/more"] = api.paths["/api/v1/changes/"]
        api.filters.append({"name": "x", "schema": {"type": "string"}})
        api.sent["properties"]["x"] = api.given["properties"]["x"] = {"type": "string"}
        api.given["required"].append("x")

    assert after(add) == ""
