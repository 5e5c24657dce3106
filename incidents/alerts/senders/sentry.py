from typing import Any

from django.utils.translation import gettext_lazy as _

from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import Body, CamelBody, Many, Required, Text, Time, as_text

# Sentry says nothing more of an archived issue, unless that is unresolved again.
_ENDS_AN_ISSUE = ("resolved", "archived", "ignored")


class Rule(Body):
    id: Required
    name: Text
    environment: Text = ""


class MetricAlert(Body):
    alert_rule: Rule
    projects: Many[str] = []
    date_started: Time = None
    date_closed: Time = None


class Project(Body):
    slug: Text = ""


class Issue(CamelBody):
    id: Required
    title: Text
    level: Text = ""
    culprit: Text = ""
    permalink: Text = ""
    project: Project = Project()
    first_seen: Time = None


class Event(Body):
    issue_id: Required
    title: Text
    level: Text = ""
    culprit: Text = ""
    url: Text = ""
    web_url: Text = ""
    environment: Text = ""
    # Pairs of name and value.
    tags: Any = None

    def environment_name(self) -> str:
        tags = self.tags if isinstance(self.tags, list) else []
        tagged = (tag[1] for tag in tags if isinstance(tag, list) and tag[:-1] == ["environment"])
        return self.environment or as_text(next(tagged, ""))

    def issue(self) -> Issue:
        # The project's slug is only in the address: /api/0/projects/ORGANIZATION/PROJECT/events/
        slug = self.url.partition("/events/")[0].rpartition("/")[2]
        return Issue.model_validate(
            self.model_dump()
            | {"id": self.issue_id, "permalink": self.web_url, "project": {"slug": slug}}
        )


class Data(Body):
    metric_alert: MetricAlert | None = None
    issue: Issue | None = None
    event: Event | None = None
    description_text: Text = ""
    web_url: Text = ""


class Hook(Body):
    action: Required
    data: Data


class Sentry(Sender):
    name = "sentry"
    title = "Sentry"
    needs_url_token = True
    signature_header = "sentry-hook-signature"
    instructions = _(
        "Create an internal integration, then enter its client secret here as the signing secret."
    )
    configuration = """
        Webhook URL: <URL>?token=<TOKEN>
        Alert Rule Action: on
        Webhooks: issue (only if every new issue should be an alert)
    """

    def parse(self, post: Post) -> Parsed:
        hook = Hook.from_json(post.body)
        action, data = hook.action, hook.data
        if data.metric_alert and action in ("critical", "warning", "resolved"):
            return Parsed([_metric_alert(data.metric_alert, hook, post)])
        if data.issue and action in ("created", "unresolved", *_ENDS_AN_ISSUE):
            return Parsed([_issue(data.issue, action, post)])
        if data.event and action == "triggered":
            return Parsed([_issue(data.event.issue(), action, post, data.event.environment_name())])
        return Parsed(
            note=recorded("Sentry's %(action)r notice changes no alert.", action=action[:40])
        )


def _metric_alert(alert: MetricAlert, hook: Hook, post: Post) -> Envelope:
    rule, firing = alert.alert_rule, hook.action != "resolved"
    labels = present(service=next(iter(alert.projects), ""), environment=rule.environment)
    return post.envelope(
        digest("rule", rule.id),
        firing,
        rule.name,
        labels,
        severity=hook.action if firing else None,
        annotations={"summary": hook.data.description_text},
        links={"Source": hook.data.web_url},
        starts_at=alert.date_started,
        ends_at=alert.date_closed,
    )


def _issue(issue: Issue, action: str, post: Post, environment: str = "") -> Envelope:
    labels = present(service=issue.project.slug, level=issue.level, environment=environment)
    # Every exception has the level "error", so here the word says nothing of urgency.
    usual = issue.level == "error" and "error" not in post.label_mapping.severity_words
    return post.envelope(
        digest("issue", issue.id),
        action not in _ENDS_AN_ISSUE,
        issue.title,
        labels,
        severity="warning" if usual else issue.level,
        annotations={"description": issue.culprit},
        links={"Source": issue.permalink},
        # A regression dated from the first sighting would land in the episode that is over.
        starts_at=issue.first_seen if action == "created" else None,
    )
