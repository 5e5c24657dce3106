from django.utils.translation import gettext_lazy as _

from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.batches import read_each
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import ANY_JSON, Body, Many, Required, Text, Texts, Time, read

_SEVERITY_WORDS = {"1": "critical", "2": "warning", "3": "info", "4": "info"}


class Event(Body):
    hash: Required
    rule_name: Text
    rule_note: Text = ""
    severity: Text = ""
    is_recovered: bool
    target_ident: Text = ""
    tags: Many[str] = []
    tags_map: Texts = {}
    annotations: Texts = {}
    runbook_url: Text = ""
    trigger_value: Text = ""
    first_trigger_time: Time = None
    last_eval_time: Time = None

    def envelope(self, post: Post) -> Envelope:
        tags = dict(tag.partition("=")[::2] for tag in self.tags)
        labels = present(host=self.target_ident) | tags | self.tags_map
        word = _SEVERITY_WORDS.get(self.severity, "")
        return post.envelope(
            digest(self.hash),
            not self.is_recovered,
            self.rule_name,
            labels,
            severity=word,
            annotations={"description": self.rule_note, "value": self.trigger_value}
            | self.annotations,
            links={"Runbook": self.runbook_url},
            starts_at=self.first_trigger_time,
            ends_at=self.last_eval_time,
        )


class Nightingale(Sender):
    name = "nightingale"
    title = "Nightingale"
    # Its Callback channel records any other status as a failure.
    reply_status = 200
    instructions = _("Add a global webhook, or a Callback notification channel.")
    configuration = """
        URL: <URL>
        Header: Authorization = Bearer <TOKEN>
    """

    def parse(self, post: Post) -> Parsed:
        events = read(ANY_JSON, post.body)
        return read_each(post, events, Event, lambda event: event.envelope(post))
