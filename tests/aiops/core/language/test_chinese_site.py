"""An incident from its alert to its end, on a site whose language is Chinese."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils.html import strip_tags
from pydantic import BaseModel

from aiops.audit.models import AuditEntry
from aiops.core import language
from aiops.core.roles import Role
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.investigation.gateway import Gateway
from incidents.notify.models import Channel
from remediation.approvals import approve, pending_request
from tests.support.alerts import resolve
from tests.support.chats import FakeFeishu, FakeSlack
from tests.support.console import logged_in
from tests.support.fixes import skip_the_watch
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import open_incident, settle, team
from tests.support.paging import make_channel, make_route
from tests.support.people import make_user

_NOT_PROSE = re.compile(r"<(script|style|svg|code|pre)\b.*?</\1>", re.DOTALL)
# Three words in a row. Names, paths and queries do not come like that.
_ENGLISH = re.compile(r"\b[A-Za-z]+,? [a-z]+,? [a-z]+\b")


def english_in(text):
    return _ENGLISH.findall(text)


def words_on(page):
    assert page.status_code == 200
    return unescape(strip_tags(_NOT_PROSE.sub("", page.text).replace("<", "\n<")))


@pytest.fixture
def chats():
    with FakeFeishu().running() as feishu, FakeSlack().running() as slack:
        yield feishu, slack


@pytest.fixture
def room(chinese_site, chats, phones):
    channels = [
        make_channel(f"room-{number}", "chat", chat.connect(), chat.chat)
        for number, chat in enumerate(chats)
    ]
    make_route(None, [*channels, phones.channel("phone")], severity="info")


def test_no_english_sentence_is_left(
    room, chats, phones, awaiting_approval, source, approver, timeline
):
    incident, client = awaiting_approval, logged_in(make_user("li", Role.ADMIN))
    paths = ["/", "/incidents/", "/insights/", "/admin/", incident.get_absolute_url()]

    def everything_shown():
        pages = [words_on(client.get(path)) for path in paths]
        return "\n".join([*pages, *(chat.text() for chat in chats), *phones.news("phone")])

    request = pending_request(incident.pk)
    assert english_in(everything_shown()) == []
    for chat in chats:
        assert list(chat.buttons())[:3] == ["批准", "拒绝", "认领"]
        assert f"{request.expires_at + timedelta(hours=8):%Y-%m-%d %H:%M} CST" in chat.text()

    skip_the_watch()
    approve(request.pk, actor=approver)
    run_jobs()
    resolve(source, incident.alerts.get())
    timeline.run_for(seconds=5)

    incident.refresh_from_db()
    assert incident.last_event == "verify_passed"
    assert english_in(everything_shown()) == []
    summaries = AuditEntry.objects.filter(incident_id=incident.pk).values_list("summary", flat=True)
    assert english_in("\n".join(summaries)) == []


def test_each_channel_has_its_own_language_and_changing_it_corrects_nothing(phones, responder):
    make_route(team(), [phones.channel("berlin"), phones.channel("beijing")])
    Channel.objects.filter(name="beijing").update(language="zh-hans")
    incident = open_incident()
    assert (phones.news("berlin"), phones.news("beijing")) == (["New incident"], ["新故障"])

    Channel.objects.update(language="zh-hans")
    corrections.correct(incident.pk, Field.SEVERITY, "warning", actor=responder)
    settle()

    assert phones.news("berlin")[1:] == ["更正：级别此前通报为 严重，现更正为 警告。"]
    assert phones.taken["berlin"][-1].json["incident"]["facts"]["Severity"] == "warning"


class Verdict(BaseModel):
    text: str


def test_a_model_is_asked_to_write_in_the_sites_language(chinese_site, model):
    model.will({"text": "好"}, {"text": "Good"})

    Gateway(None).ask(Verdict, "test", "Judge it.", {})
    language.adopt("en", "UTC")
    Gateway(None).ask(Verdict, "test", "Judge it.", {})

    asked = ["in Simplified Chinese" in str(request["messages"]) for request in model.requests]
    assert asked == [True, False]
