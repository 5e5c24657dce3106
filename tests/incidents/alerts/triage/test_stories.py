"""Plays each file in wire/stories through the webhook and the API. Its README has the format."""

import json

import pytest

from aiops.config.apply import apply_document
from aiops.core import yamlfile
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents.alerts import sweeping
from incidents.alerts.models import Alert
from incidents.models import Incident
from tests.support.alerts import make_source, post
from tests.support.jobs import run_jobs
from tests.support.paging import make_route
from tests.support.paths import WIRE
from tests.support.webserver import web_server

STORIES = sorted((WIRE / "stories").glob("*.json"))
SWEEP_SECONDS = 15


class Player:
    def __init__(self, story, mock, phones, api, timeline):
        self.mock, self.phones, self.api, self.timeline = mock, phones, api, timeline
        self.story, self.statuses, self.rings_before = story, [], 0
        make_route(None, phones.channel("pager"))
        phones.channel("manager")
        self.apply(story.get("site", {}))
        [kind] = {step["source"] for step in story["posts"] if "source" in step}
        self.source = make_source(kind, kind)
        self.apply({"sources": [{"name": kind} | story.get("source_settings", {})]})

    def apply(self, site):
        text = json.dumps(site).replace("http://MOCK", self.mock.url)
        apply_document(yamlfile.load(text.encode(), "site.yaml"), actor=SYSTEM)

    def play(self, step):
        match step:
            case {"source": _, "body": body}:
                self.statuses.append(post(self.source, body).status_code)
            case {"wait": seconds}:
                self.wait(seconds)
            case {"until": status}:
                # Where the right result is that there is no incident, this only lets time pass.
                for _ in range(8):
                    if not Incident.objects.filter(status=status).exists():
                        self.wait(SWEEP_SECONDS)
                assert set(Incident.objects.values_list("status", flat=True)) <= {status}
            case {"do": action, "body": body}:
                incident = Incident.objects.latest("pk")
                answer = self.api.post(f"/api/v1/incidents/{incident.pk}/{action}", body)
                assert answer.status_code < 300, answer.content
            case {"apply": site}:
                self.apply(site)
            case {"mark": _}:
                self.rings_before = self.rings()
            case _:
                raise AssertionError(f"unknown step {step}")
        run_jobs()

    def wait(self, seconds):
        for passed in range(0, seconds, SWEEP_SECONDS):
            self.timeline.run_for(seconds=min(SWEEP_SECONDS, seconds - passed))
            queue.enqueue(sweeping.SWEEP)
            run_jobs()

    def rings(self):
        return sum(bool(sent.json["page"]) for each in self.phones.taken.values() for sent in each)

    def outcome(self):
        alerts = list(Alert.objects.all())
        return {
            "statuses": self.statuses,
            "alerts": len(alerts),
            "firing": sum(alert.firing for alert in alerts),
            "muted": sum(bool(alert.firing and alert.muted_by) for alert in alerts),
            "incidents": Incident.objects.count(),
            "rings": self.rings() - self.rings_before,
            "actions": sum(sent.path == self.story.get("ops_path") for sent in self.mock.requests),
            "services": sorted({alert.service for alert in alerts}),
            "hosts": sorted({alert.host for alert in alerts}),
            "severities": sorted({alert.severity for alert in alerts}),
        }


@pytest.mark.parametrize("path", STORIES, ids=lambda path: path.stem)
def test_story_ends_as_it_should(path, phones, api, timeline):
    story = json.loads(path.read_bytes())
    with web_server(lambda request: (200, {})) as mock:
        player = Player(story, mock, phones, api, timeline)
        for step in story["posts"]:
            player.play(step)
    outcome = player.outcome()

    for key, expected in story["expect"].items():
        if key.endswith("_at_least"):
            assert outcome[key.removesuffix("_at_least")] >= expected, outcome
        elif key.endswith("_exclude"):
            assert expected not in outcome[key.removesuffix("_exclude")], outcome
        else:
            assert outcome[key] == expected, (key, outcome)
