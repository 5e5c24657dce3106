"""Local servers that take pages, and short ways to set up channels and routes."""

from collections import defaultdict
from datetime import timedelta

import pytest

from incidents.notify.models import Channel, Route
from tests.support.webserver import web_server

SIGNING_SECRET = "sixteen-characters-or-more"


def make_channel(name, kind, connection=None, address="", **secrets):
    channel = Channel(name=name, kind=kind, connection=connection, address=address)
    channel.set_secrets(secrets)
    channel.full_clean()
    channel.save()
    return channel


def make_route(team, *levels, severity="critical"):
    """Each level is a channel or a list of them, and waits ten minutes."""
    route = Route.objects.create(
        name=f"{team or 'fallback'}-{severity}", team=team, min_severity=severity
    )
    for number, channels in enumerate(levels, 1):
        level = route.levels.create(number=number, wait=timedelta(minutes=10))
        level.channels.set(channels if isinstance(channels, list) else [channels])
    return route


class Phones:
    """Webhook channels that end at one local server, each under its own name."""

    def __init__(self):
        self.url = ""
        self.taken = defaultdict(list)
        # name -> the answer that it gives instead of taking a request
        self.refusing = {}
        self.refused = []

    def answer(self, request):
        name = request.path.split("/")[1]
        if name in self.refusing:
            self.refused.append(request)
            return self.refusing[name]
        self.taken[name].append(request)
        return 202, {"status": "success"}

    def channel(self, name):
        url = f"{self.url}/{name}"
        return make_channel(name, "webhook", url=url, signing_secret=SIGNING_SECRET)

    def route_to(self, team, severity="critical"):
        """A route of one level, to a channel named for the team, or "fallback"."""
        return make_route(team, self.channel(str(team or "fallback")), severity=severity)

    def news(self, name):
        """Every line of news that has arrived, in order."""
        return [line for sent in self.taken[str(name)] for line in sent.json["news"].splitlines()]

    def rings(self, name):
        """The news of each request that asked somebody to act."""
        return [sent.json["news"] for sent in self.taken[str(name)] if sent.json["page"]]

    def pages_to(self, name):
        """How often it was told of a new incident."""
        return sum(line.startswith("New incident") for line in self.news(name))


@pytest.fixture
def phones(db):
    phones = Phones()
    with web_server(phones.answer) as server:
        phones.url = server.url
        yield phones
