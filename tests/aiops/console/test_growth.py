"""No list asks the database more often for more rows. The rows are the benchmark's."""

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from bench import filling
from tests.support.console import ApiClient

API_LISTS = ["incidents", "alerts", "audit", "incidents/400/timeline", "incidents/400/evidence"]


def queries(client, url):
    with CaptureQueriesContext(connection) as asked:
        assert client.get(url, follow=True).status_code == 200, url
    return len(asked)


@pytest.mark.django_db
def test_one_row_and_fifty_take_as_many_queries(root, monkeypatch):
    filling.fill(scale=0)
    api, grown = ApiClient(), []
    api.get("/api/v1/incidents")

    for url in (f"/api/v1/{name}?page_size=" for name in API_LISTS):
        grown += [url] if queries(api, f"{url}50") > queries(api, f"{url}1") else []
    for model, page in admin.site._registry.items():
        if model._default_manager.count() < 2:
            continue
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        counts = []
        for size in (1, 20):
            monkeypatch.setattr(page, "list_per_page", size)
            counts.append(queries(root, url))
        grown += [url] if counts[1] > counts[0] else []

    assert grown == []
