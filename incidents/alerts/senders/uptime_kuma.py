from io import BytesIO
from typing import Annotated, Literal

from django.core.exceptions import SuspiciousOperation
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import TypeAdapter

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import Body, OrEmpty, Required, Text, Time, read

DOWN, UP = 0, 1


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
    tags: Annotated[list[Tag], OrEmpty] = []

    def address(self) -> str:
        """Without credentials. A monitor that has no address keeps the form's "https://"."""
        scheme, _, rest = self.url.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}" if host else ""


class Notification(Body):
    heartbeat: Heartbeat | None
    monitor: Monitor | None


_BODY = TypeAdapter(Notification)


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
        body = read(_BODY, _json_of(post))
        beat, monitor = body.heartbeat, body.monitor
        if not (beat and monitor):
            return Parsed(
                note=recorded("A test or a certificate notice arrived. It opens no alert.")
            )
        if beat.status not in (DOWN, UP):
            return Parsed(note=recorded("The monitor is pending or in maintenance."))
        labels = present(type=monitor.type, host=monitor.hostname, instance=monitor.address())
        labels |= {tag.name: tag.value or "true" for tag in monitor.tags}
        envelope = post.envelope(
            digest(monitor.id),
            beat.status == DOWN,
            monitor.name,
            labels,
            severity=post.label_mapping.severity_of(labels, otherwise="critical"),
            annotations={"summary": beat.msg},
            links={"Monitored address": monitor.address()},
            sent_at=beat.time,
            ends_at=beat.time,
        )
        return Parsed([envelope])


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
