import re
from io import BytesIO
from typing import Literal

from django.core.exceptions import SuspiciousOperation
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.envelope import Envelope
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import Body, Many, Required, Text, Time

DOWN, UP = 0, 1
LONGEST_NOTICE = 2000

_OF_MONITOR = re.compile(r"\[(?P<name>.*?)\] ?\[(?P<url>[^ ]*)\] (?P<text>.*)", re.DOTALL)
_EXPIRY = re.compile(r"(?P<what>.*?) (?:will (?:be )?)?expire[ds]? in -?\d+ days?", re.IGNORECASE)


class Heartbeat(Body):
    status: Literal[0, 1, 2, 3]
    time: Time = None
    msg: Text = ""


class Tag(Body):
    name: Text
    value: Text = ""


class Monitor(Body):
    """Only these fields are read: the others can hold the monitor's passwords and headers."""

    id: Required
    name: Text
    type: Text = ""
    url: Text = ""
    hostname: Text = ""
    tags: Many[Tag] = []


class Notification(Body):
    heartbeat: Heartbeat | None
    monitor: Monitor | None
    msg: Text = ""


class UptimeKuma(Sender):
    name = "uptime_kuma"
    title = "Uptime Kuma"
    instructions = gettext_lazy("Set up a notification of type Webhook.")
    configuration = """
        Post URL: <URL>
        Request Body: Preset - application/json
        Additional Headers: {"Authorization": "Bearer <TOKEN>"}
    """

    def parse(self, post: Post) -> Parsed:
        body = Notification.from_json(_json_of(post))
        beat, monitor = body.heartbeat, body.monitor
        if not (beat and monitor):
            is_test = not body.msg or body.msg.endswith("Testing")
            return SENDERS_TEST if is_test else Parsed([_notice(body.msg[:LONGEST_NOTICE], post)])
        if beat.status not in (DOWN, UP):
            return Parsed(note=recorded("The monitor is pending or in maintenance."))
        address = _address(monitor.url)
        labels = present(type=monitor.type, host=monitor.hostname, instance=address)
        labels |= {tag.name: tag.value or "true" for tag in monitor.tags}
        envelope = post.envelope(
            digest(monitor.id),
            beat.status == DOWN,
            monitor.name,
            labels,
            severity="critical",
            annotations={"summary": beat.msg},
            links={"Monitored address": address},
            sent_at=beat.time,
            ends_at=beat.time,
        )
        return Parsed([envelope])


def _address(url: str) -> str:
    """Without credentials. A monitor that has no address keeps the form's "https://"."""
    scheme, _, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}" if host else ""


def _notice(message: str, post: Post) -> Envelope:
    """A certificate or a domain nears its end. Only a sentence says so, and nothing resolves it."""
    monitor = address = ""
    if found := _OF_MONITOR.fullmatch(message):
        monitor, address, message = found["name"], _address(found["url"]), found["text"]
    name = what = message
    if expiry := _EXPIRY.match(message):
        what = expiry["what"]
        name = "CertificateExpiresSoon" if "certificate" in what.lower() else "DomainExpiresSoon"
    labels = present(monitor=monitor, instance=address)
    return post.envelope(
        digest("notice", monitor, address, what),
        True,
        name,
        labels,
        annotations={"summary": message},
        links={"Monitored address": address},
    )


def _json_of(post: Post) -> bytes:
    content_type = post.headers.get("content-type", "")
    if not content_type.startswith("multipart/"):
        return post.body
    meta = {"CONTENT_TYPE": content_type, "CONTENT_LENGTH": len(post.body)}
    try:
        form, _files = MultiPartParser(meta, BytesIO(post.body), []).parse()
    except (MultiPartParserError, SuspiciousOperation) as error:
        raise RefusedError(_("The form cannot be read: %(error)s") % {"error": error}) from None
    return form.get("data", "").encode()
