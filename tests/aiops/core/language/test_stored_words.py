"""Words that are stored in English, because code reads them, and are shown translated."""

import os
import re

import pytest
from django.utils import translation
from pydantic import ValidationError
from pydantic_core._pydantic_core import list_all_errors

from aiops.connectors.cards import Card
from aiops.core.errors import describe
from aiops.core.field_errors import SENTENCE_OF, cause
from aiops.core.roles import Role
from aiops.core.types import Schema
from incidents.evidence.probes.base import reading_of
from incidents.facts.rules import Field
from tests.support.console import logged_in
from tests.support.people import make_user


@pytest.fixture
def reader(chinese_site):
    return logged_in(make_user("li", Role.ADMIN))


@pytest.fixture
def old_log(old_log):
    """It fills its folder's quota to the last byte."""
    written = old_log.stat()
    os.truncate(old_log, 1_000_000)
    os.utime(old_log, (written.st_atime, written.st_mtime))
    return old_log


def test_an_incident_s_failure_mode_actors_and_columns(reader, awaiting_approval):
    incident = awaiting_approval
    url, usage = incident.get_absolute_url(), incident.evidence.filter(probe="disk_usage").first()

    page = reader.get(url).text

    assert "<strong>磁盘已满</strong>" in page
    assert "· 系统</small>" in page
    assert "<th>最大的条目</th>" in reader.get(f"{url}evidence/{usage.pk}/").text
    assert incident.diagnoses.get().failure_mode == "disk full"
    assert usage.data["columns"][0] == "largest entries"


def test_a_probe_s_own_fields_are_shown_with_their_meaning(reader, awaiting_approval):
    data = reading_of("", {"open": True, "seconds": 0.25}, "").data
    port = awaiting_approval.evidence.create(
        at=awaiting_approval.created_at, probe="tcp", data=data
    )

    page = reader.get(f"{awaiting_approval.get_absolute_url()}evidence/{port.pk}/").text

    assert re.search(r'seconds</code></th><td>250 ms</td><td class="quiet">[^<a-z]+</td>', page)


@pytest.mark.parametrize(("mode", "shown"), [("disk full", "磁盘已满"), ("Status", "Status")])
def test_a_card_translates_only_the_starter_runbooks_failure_modes(mode, shown):
    facts = {str(Field.FAILURE_MODE.label): mode}
    card = Card(title="", url="", severity="info", status="", facts=facts)

    with translation.override("zh-hans"):
        assert list(card.shown_facts().values()) == [shown]


def test_a_starter_runbook_is_found_by_the_title_that_is_shown(reader, awaiting_approval):
    link = 'href="/runbooks/disk-full/"'

    assert link in reader.get("/runbooks/", {"q": "磁盘"}).text
    assert link not in reader.get("/runbooks/", {"q": "证书"}).text


class Order(Schema):
    count: int


def test_a_field_s_error_follows_the_reader():
    with pytest.raises(ValidationError) as raised:
        Order.model_validate({"count": "many", "colour": "red"})

    with translation.override("zh-hans"):
        assert re.findall("[a-z]+", describe(raised.value)) == ["count", "colour"]
    assert "count: Input should be a valid integer" in describe(raised.value)


def test_each_translated_error_is_one_of_pydantic_s_and_finds_its_placeholders():
    contexts = {kind["type"]: kind["example_context"] or {} for kind in list_all_errors()}

    with translation.override("zh-hans"):
        said = [cause({"type": kind, "ctx": contexts[kind]}) for kind in SENTENCE_OF]

    assert [text for text in said if text.isascii()] == []
