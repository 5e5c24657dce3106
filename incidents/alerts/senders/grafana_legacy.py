from typing import Annotated, Literal

from django.utils.translation import gettext_lazy as _

from aiops.core.language import recorded
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import AnyCase, CamelBody, Many, Required, Text, Texts


class Match(CamelBody):
    metric: Text = ""
    value: Text = ""
    tags: Texts = {}


class Notification(CamelBody):
    rule_id: Required
    rule_name: Text
    state: Annotated[Literal["alerting", "no_data", "ok", "paused", "pending"], AnyCase]
    message: Text = ""
    rule_url: Text = ""
    tags: Texts = {}
    eval_matches: Many[Match] = []

    def labels(self) -> dict[str, str]:
        """The rule's tags, and those that all its alerting series share."""
        first, *others = [match.tags for match in self.eval_matches] or [{}]
        shared = {k: v for k, v in first.items() if all(tags.get(k) == v for tags in others)}
        return shared | self.tags


class GrafanaLegacy(Sender):
    name = "grafana_legacy"
    title = _("Grafana dashboard alerts (before version 11)")
    instructions = _("Add a notification channel of type webhook.")
    configuration = """
        Url: <URL>
        Http Method: POST
        Username: aiops
        Password: <TOKEN>
    """

    def parse(self, post: Post) -> Parsed:
        rule = Notification.from_json(post.body)
        if rule.rule_name == "Test notification":
            return SENDERS_TEST
        if rule.state in ("paused", "pending"):
            return Parsed(
                note=recorded(
                    "The rule is %(state)s, which is neither firing nor resolved.", state=rule.state
                )
            )
        series = ", ".join(f"{match.metric}={match.value}" for match in rule.eval_matches)
        # The rule is the identity, since a recovery does not say which series recovered.
        envelope = post.envelope(
            digest(rule.rule_id),
            rule.state != "ok",
            rule.rule_name,
            rule.labels(),
            annotations={"description": rule.message, "value": series},
            links={"Source": rule.rule_url},
            about_monitoring=rule.state == "no_data",
        )
        return Parsed([envelope])
