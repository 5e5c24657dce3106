"""Words that come from elsewhere than a template's own text."""

import re

import pytest

from aiops.audit.models import AuditEntry
from aiops.config.apply import apply_document
from aiops.core import yamlfile
from aiops.core.roles import SYSTEM, Role
from tests.support.alerts import fire
from tests.support.console import logged_in
from tests.support.jobs import run_jobs
from tests.support.people import make_user


@pytest.fixture
def reader(chinese_site):
    return logged_in(make_user("li", Role.ADMIN))


def test_an_alerts_runbook_and_dashboard_have_chinese_titles(reader, source):
    urls = {f"{it}_url": f"https://example.com/{it}" for it in ("runbook", "dashboard")}
    incident = fire(source, alertname="Down", service="cart", annotations=urls).incident

    page = reader.get(incident.get_absolute_url()).text

    links = set(re.findall(r'href="https://example.com/(\w+)"[^>]*>([^ <]+)', page))
    assert links == {("runbook", "预案"), ("dashboard", "仪表盘")}


def test_a_fact_names_triage_in_chinese(reader, source):
    incident = fire(source, alertname="Down", service="cart").incident
    run_jobs()

    page = reader.get(incident.get_absolute_url()).text

    assert "来自 收敛" in page and "来自 triage" not in page


def test_the_audit_log_says_in_chinese_that_a_secret_is_new(reader):
    text = "connections: [{name: feed, kind: icalendar, secrets: {url: 'https://example.com/a'}}]"
    apply_document(yamlfile.load(text.encode(), "site.yaml"), actor=SYSTEM, dry_run=False)
    entry = AuditEntry.objects.get(after__has_key="secrets")

    assert "新值，不予显示" in reader.get(f"/admin/core/auditentry/{entry.pk}/change/").text


def test_the_admin_labels_its_scrollable_regions_in_chinese(reader):
    assert 'data-scrollable="可滚动的内容"' in reader.get("/admin/").text
