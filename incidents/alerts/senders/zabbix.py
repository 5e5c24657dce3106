from datetime import datetime
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import BeforeValidator, Field, TypeAdapter

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.envelope import EVENT_ID
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import TEXTS, Body, Required, Text, Time, read, validate

_SEVERITY_WORDS = {
    "0": "info",
    "1": "info",
    "2": "warning",
    "3": "warning",
    "4": "critical",
    "5": "critical",
}
_UNEXPANDED = ("{EVENT.", "{TRIGGER.", "{HOST.", "*UNKNOWN*")


class Tag(Body):
    tag: Text
    value: Text = ""


class Event(Body):
    event_id: str = ""
    trigger_id: Required
    event_name: Required
    event_value: Literal["0", "1"]
    event_update_status: str = ""
    event_nseverity: str = ""
    event_date: str = ""
    event_time: str = ""
    recovery_date: str = ""
    recovery_time: str = ""
    utc_offset: Annotated[
        str, BeforeValidator(str.strip), Field(pattern=r"^(Z|[+-]\d\d:?\d\d)$")
    ] = "Z"
    host: str = ""
    tags: str = "[]"

    def time(self, day: str, clock: str) -> datetime | None:
        """Zabbix gives its server's local time, with no zone."""
        if not (day and clock):
            return None
        try:
            return validate(_TIME, f"{day.replace('.', '-')}T{clock}{self.utc_offset}")
        except RefusedError:
            raise RefusedError(
                _("A date and time must read like 2026.03.10 and 16:20:05.")
            ) from None


_TIME: TypeAdapter[Any] = TypeAdapter(Time)
_EVENT, _TAGS = TypeAdapter(Event), TypeAdapter(list[Tag])


class Zabbix(Sender):
    name = "zabbix"
    title = "Zabbix"
    instructions = gettext_lazy(
        "Add a media type of type Webhook, with message templates for problems and recoveries, and "
        "use it in an action's operations and recovery operations. Set utc_offset to the Zabbix "
        "server's."
    )
    configuration = """
        Parameters:
          url                  <URL>
          token                <TOKEN>
          utc_offset           +00:00
          event_id             {EVENT.ID}
          trigger_id           {TRIGGER.ID}
          event_name           {EVENT.NAME}
          event_value          {EVENT.VALUE}
          event_update_status  {EVENT.UPDATE.STATUS}
          event_nseverity      {EVENT.NSEVERITY}
          event_date           {EVENT.DATE}
          event_time           {EVENT.TIME}
          recovery_date        {EVENT.RECOVERY.DATE}
          recovery_time        {EVENT.RECOVERY.TIME}
          host                 {HOST.HOST}
          tags                 {EVENT.TAGSJSON}

        Script:
          var event = JSON.parse(value), url = event.url, request = new HttpRequest();
          request.addHeader('Content-Type: application/json');
          request.addHeader('Authorization: Bearer ' + event.token);
          delete event.url;
          delete event.token;
          var answer = request.post(url, JSON.stringify(event));
          if (request.getStatus() !== 202) {
              throw 'AIOps answered ' + request.getStatus() + ': ' + answer;
          }
          return 'OK';
    """

    def parse(self, post: Post) -> Parsed:
        parameters = read(TEXTS, post.body)
        if parameters.get("event_value", "").startswith(_UNEXPANDED):
            return SENDERS_TEST
        given = {k: v for k, v in parameters.items() if v and not v.startswith(_UNEXPANDED)}
        event = validate(_EVENT, given)
        if event.event_update_status == "1" and event.event_value == "1":
            return Parsed(note=recorded("An acknowledgement or a comment changes no alert."))
        try:
            tags = read(_TAGS, event.tags)
        except RefusedError as error:
            raise RefusedError(
                _("tags: set it to {EVENT.TAGSJSON}. %(error)s") % {"error": error}
            ) from None
        labels = present(host=event.host) | {tag.tag: tag.value for tag in tags}
        word = _SEVERITY_WORDS.get(event.event_nseverity, "")
        envelope = post.envelope(
            digest(event.trigger_id),
            event.event_value == "1",
            event.event_name,
            labels,
            severity=word,
            annotations={EVENT_ID: event.event_id},
            starts_at=event.time(event.event_date, event.event_time),
            ends_at=event.time(event.recovery_date, event.recovery_time),
        )
        envelope.is_event = bool(event.event_id)
        return Parsed([envelope])
