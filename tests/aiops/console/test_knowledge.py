import re
from importlib import import_module

import pytest
from django.db import connection

from aiops.core.roles import SYSTEM
from incidents.catalog.models import Team
from learning.knowledge import add_document
from learning.models import Citation, KnowledgeDocument
from tests.support.console import ApiClient, logged_in
from tests.support.people import make_user

POOL = """---
title: Orders database
---
Owned by the data team. See [the gateway](../edge/gateway.md#bad-gateway) and [gone](gone.md).

## Connection pool
When the pool is **exhausted**, look for idle transactions.

| Setting | Value |
|---|--:|
| max | 20 |

## Backups
<script>alert(1)</script> ![graph](https://e.example/x.png) [click](javascript:alert(1))
"""
DOCUMENTS = {
    "wiki/db/orders db.md": POOL,
    "wiki/edge/gateway.md": "# Bad gateway\nA 502 means that the connection was refused.",
    "备份.txt": "# 不是标题\n备份失败时，先检查磁盘空间。",
}


@pytest.fixture
def documents(db):
    return [add_document(name, text.encode(), actor=SYSTEM) for name, text in DOCUMENTS.items()]


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("connection pool exhausted", [0, 1]),
        ("refused connection", [1, 0]),
        ("transactions", [0]),
        ("502", [1]),
        ("磁盘", [2]),
        ("certificate", []),
        ("%\0", []),
        (" ", [2, 1, 0]),
    ],
)
def test_a_search_gives_the_best_document_first(documents, api, console, asked, found):
    results = api.get("/api/v1/knowledge", {"q": asked}).json()["results"]
    page = console.get("/knowledge/", {"q": asked}).text

    expected = [documents[at].pk for at in found]
    assert [row["id"] for row in results] == expected
    assert list(map(int, re.findall(r'href="/knowledge/(\d+)/', page))) == expected
    assert all(("passage" in row) == bool(asked.strip()) for row in results)


def test_a_long_document_does_not_crowd_out_the_others(documents, api):
    long = "".join(f"# Pool {n}\nconnection pool\n\n" for n in range(60))
    add_document("long.md", long.encode(), actor=SYSTEM)

    assert len(api.get("/api/v1/knowledge?q=connection+pool").json()["results"]) == 3
    assert len(api.get("/api/v1/knowledge?q=connection+pool&page_size=2").json()["results"]) == 2


@pytest.mark.parametrize("only_passages_were_kept", [False, True])
def test_a_document_is_rendered_with_nothing_active(documents, console, only_passages_were_kept):
    if only_passages_were_kept:
        KnowledgeDocument.objects.update(text="")

    body = console.get(documents[0].get_absolute_url()).context["body"]

    assert "Orders database</h2>" in body and "<strong>exhausted</strong>" in body
    assert '<td class="right">20</td>' in body
    assert re.search(r'id="passage-2"[^>]*></span><h3[^>]*>Connection pool', body)
    assert re.findall('href="([^"]+)"', body) == [
        f"{documents[1].get_absolute_url()}#heading-bad-gateway",
        "https://e.example/x.png",
    ]
    assert not re.search("<script|<img|style=|title:", body)
    assert "# 不是标题" in console.get(documents[2].get_absolute_url()).context["body"]


def test_an_incident_and_a_document_link_to_each_other_with_no_model(
    documents, estate, api, console
):
    incident, document = estate.alert("ConnectionPoolExhausted", "orders"), documents[0]
    other = estate.alert("CertificateExpiring", "edge")
    later = add_document("later.md", b"# Orders\nRaise the pool.", actor=SYSTEM)
    link, url = (
        f'href="{incident.get_absolute_url()}"',
        f"/api/v1/incidents/{incident.pk}/knowledge",
    )

    page = console.get(incident.get_absolute_url()).text

    assert f'(<a href="{document.get_absolute_url()}#passage-2">{document}#2</a>)' in page
    assert f'href="{later.get_absolute_url()}#passage-1"' in page
    assert [row["id"] for row in api.get(url).json()["results"]] == [document.pk, later.pk]
    assert ApiClient(scopes=["incidents:read"]).get(url).status_code == 403
    assert "Documents that fit" not in console.get(other.get_absolute_url()).text
    assert document.name in api.get(f"/api/v1/incidents/{incident.pk}/report/markdown").text
    assert api.get(f"/api/v1/knowledge/{document.pk}").json()["incidents"] == [incident.pk]
    outsider = logged_in(make_user("sam", teams=[Team.objects.create(name="hr")]))
    for each in (document, later):
        assert link in console.get(each.get_absolute_url()).text
        assert other.get_absolute_url() not in console.get(each.get_absolute_url()).text
        assert link not in outsider.get(each.get_absolute_url()).text

    Citation.objects.all().delete()
    migration = import_module("learning.migrations.0005_postmortems_and_citations")
    connection.cursor().execute(migration.LINK_CITATIONS)
    assert list(Citation.objects.values_list("incident", "document")) == [
        (incident.pk, document.pk)
    ]

    api.delete(f"/api/v1/knowledge/{document.pk}")
    assert f"({document}#2)" in console.get(incident.get_absolute_url()).text
