"""Who gets which language and time zone."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from aiops.accounts.models import Preferences
from aiops.audit.models import AuditEntry
from aiops.config.apply import apply_document
from aiops.core import language, yamlfile
from aiops.core.errors import RefusedError
from aiops.core.models import LocaleSettings
from aiops.core.roles import SYSTEM, Role
from incidents import lifecycle
from tests.support.console import logged_in
from tests.support.people import make_user


def reader(**chosen):
    user = make_user("li", Role.ADMIN)
    Preferences.objects.create(user=user, **chosen)
    return logged_in(user)


@pytest.mark.parametrize("path", ["/", "/admin/"])
@pytest.mark.parametrize(
    ("chosen", "browser", "expected"),
    [
        ("en", "zh-CN", "en"),
        ("zh-hans", "en", "zh-hans"),
        ("", "en-GB,zh;q=0.5", "en"),
        ("", "fr,zh-CN;q=0.8,en;q=0.5", "zh-hans"),
        ("", "fr", "zh-hans"),
        ("", ";;;", "zh-hans"),
    ],
)
def test_the_users_language_comes_before_the_browsers_and_the_sites(
    chinese_site, path, chosen, browser, expected
):
    page = reader(language=chosen).get(path, headers={"Accept-Language": browser})

    assert f'lang="{expected}"' in page.text


@pytest.mark.parametrize(
    ("chosen", "browser", "expected"),
    [
        ("America/New_York", "Asia%2FTokyo", "2030-01-01 07:00"),
        ("", "Asia%2FTokyo", "2030-01-01 21:00"),
        ("", "Mars%2FOlympus", "2030-01-01 20:00"),
    ],
)
def test_times_follow_the_users_zone_then_the_browsers_then_the_sites(
    chinese_site, chosen, browser, expected
):
    incident = lifecycle.open_incident("Down")
    entry = AuditEntry.objects.create(
        at="2030-01-01T12:00Z", kind="response", event="commented", incident_id=incident.pk
    )
    client = reader(time_zone=chosen)
    client.cookies["time_zone"] = browser

    for path in (incident.get_absolute_url(), f"/admin/core/auditentry/{entry.pk}/change/"):
        assert expected in client.get(path).text


def test_the_record_is_in_the_sites_language_and_a_refusal_in_the_readers(db):
    incident, client = lifecycle.open_incident("Down"), reader(language="zh-hans")

    client.post(f"/incidents/{incident.pk}/acknowledge/")
    refused = client.post(f"/incidents/{incident.pk}/reopen/", {"reason": "Again"}, follow=True)

    assert AuditEntry.objects.get(event="acknowledged").summary == "Acknowledged"
    assert "当前状态为“已发现”" in refused.text


def test_the_api_answers_in_english_and_records_in_the_sites_language(chinese_site, api):
    incident = lifecycle.open_incident("Down")
    # As in a process that has only just started.
    language.site.language, language.site.fresh_until = "en", 0

    with CaptureQueriesContext(connection) as queries:
        api.get("/api/v1/incidents")
    assert not [query for query in queries if "locale" in query["sql"]]
    api.post(f"/api/v1/incidents/{incident.pk}/acknowledge")
    refused = api.post(f"/api/v1/incidents/{incident.pk}/reopen", {"reason": "Again"})

    assert AuditEntry.objects.get(event="acknowledged").summary == "已认领"
    assert "is detected, so this cannot be done now" in refused.text


def test_a_file_sets_the_sites_language_and_zone(db):
    def apply(locale):
        document = yamlfile.load(f"settings:\n  locale: {locale}".encode(), "site.yaml")
        apply_document(document, actor=SYSTEM, dry_run=False)

    apply("{language: zh-Hans, time_zone: Asia/Shanghai}")
    with pytest.raises(RefusedError, match="'Beijing' is not a time zone"):
        apply("{time_zone: Beijing}")

    stored = LocaleSettings.load()
    assert (stored.language, stored.time_zone) == ("zh-hans", "Asia/Shanghai")
