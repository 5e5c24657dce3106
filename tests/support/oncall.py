"""People with channels of their own, schedules, and a server that answers as Twilio does."""

import base64
import json
import re
from datetime import timedelta
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest

from aiops.config.apply import apply_document
from aiops.core import clock, yamlfile
from aiops.core.roles import SYSTEM
from tests.support.people import make_user
from tests.support.webserver import web_server


def configure(**sections):
    """As `aiops apply` does."""
    content = json.dumps(sections, default=lambda moment: moment.isoformat()).encode()
    return apply_document(yamlfile.load(content, "site.yaml"), actor=SYSTEM)


def own_channel(phones, user, name, minutes=0):
    channel = phones.channel(name)
    channel.user, channel.after = user, timedelta(minutes=minutes)
    channel.save()
    return channel


def make_people(phones, *names, **options):
    """Each with one channel, which has their name."""
    people = [make_user(name, **options) for name in names]
    for user in people:
        own_channel(phones, user, user.username)
    return people


def rota(name, *users, began=timedelta(hours=1), shift="1d", **more):
    """A schedule with one rotation, whose first user is on call unless `began` says otherwise."""
    rotation = {"users": users, "starts_at": clock.now() - began, "shift": shift}
    return {"name": name, "rotations": [rotation]} | more


def route(name, *levels, **more):
    return {"name": name, "levels": levels} | more


class FakeTwilio:
    """The Account, Call and Message resources of the REST API, with their documented errors."""

    ACCOUNT, TOKEN, NUMBER = "AC" + "0123456789abcdef" * 2, "the-auth-token", "+15005550006"
    # Twilio's own test number for "invalid".
    INVALID = "+15005550001"

    def __init__(self):
        self.url, self.calls, self.texts = "", [], []

    def connection(self, token=TOKEN):
        config = {"account_sid": self.ACCOUNT, "from_number": self.NUMBER, "url": self.url}
        secrets = {"auth_token": token}
        return {"name": "twilio", "kind": "twilio", "config": config, "secrets": secrets}

    def answer(self, request):
        login = base64.b64encode(f"{self.ACCOUNT}:{self.TOKEN}".encode()).decode()
        if request.headers["Authorization"] != f"Basic {login}":
            return _error(401, 20003, "Authenticate")
        resource = request.method, request.path.removeprefix(f"/2010-04-01/Accounts/{self.ACCOUNT}")
        if resource == ("GET", ".json"):
            return 200, {"sid": self.ACCOUNT, "status": "active"}
        if resource not in (("POST", "/Calls.json"), ("POST", "/Messages.json")):
            return _error(404, 20404, "The requested resource was not found")
        is_form = request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(request.body.decode())) if is_form else {}
        if not re.fullmatch(r"\+[1-9]\d{1,14}", to := form.get("To", "")) or to == self.INVALID:
            return _error(400, 21211, "Invalid 'To' Phone Number")
        if form.get("From") != self.NUMBER:
            return _error(400, 21212, "Invalid 'From' Phone Number")
        if resource[1] == "/Messages.json":
            if len(form["Body"]) > 1600:
                return _error(400, 21617, "The message body exceeds the 1600 character limit")
            self.texts.append((to, form["Body"]))
            return 201, {"sid": f"SM{len(self.texts):032x}", "status": "queued"}
        if len(form["Twiml"]) > 4000:
            return _error(400, 32018, "Twiml size exceeded maximum allowed value")
        self.calls.append((to, ElementTree.fromstring(form["Twiml"])))
        return 201, {"sid": f"CA{len(self.calls):032x}", "status": "queued"}


def _error(status, code, message):
    return status, {"code": code, "message": message, "status": status}


@pytest.fixture
def twilio(db):
    fake = FakeTwilio()
    with web_server(fake.answer) as server:
        fake.url = server.url
        configure(connections=[fake.connection()])
        yield fake
