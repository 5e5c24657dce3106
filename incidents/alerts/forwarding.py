"""Makes, extends and ends a silence in each Alertmanager that has a write connection."""

import re
from datetime import timedelta

from django.conf import settings

from aiops.connectors.alertmanager import Alertmanager, LiveSilence
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.redaction import redact
from aiops.core.types import JsonObject
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.matchers import Matcher, parse_matchers
from incidents.alerts.models import Silence, Source
from incidents.states import Severity

# Keyed by silence. Only this queue's workers can use write credentials.
FORWARD = JobKind("silences.forward", Queue.REMEDIATION)
RETRY_AFTER = timedelta(minutes=1)
# Matchers see these here even where no label has them, or has them in other words.
_DERIVED = ("environment", "host", "service", "severity")


def writers_for(source: Source | None) -> list[Connection]:
    """A silence of one source must not reach another's Alertmanager."""
    writers = list(Connection.objects.filter(kind="alertmanager", access=Connection.Access.WRITE))
    if source is None:
        return writers
    if source.alertmanager:
        return [each for each in writers if _url(each) == _url(source.alertmanager)]
    senders = list(Source.objects.filter(kind="alertmanager")[:2])
    return writers if len(writers) == 1 and senders == [source] else []


def request(silence: Silence) -> None:
    """Call it in the transaction that saves the silence."""
    if writers_for(silence.source):
        silence.forwarding = Silence.Forwarding.PENDING
        silence.save(update_fields=["forwarding"])
        queue.enqueue(FORWARD, silence.pk)


def forward(silence_id: int) -> None:
    pending = Silence.objects.filter(pk=silence_id, forwarding=Silence.Forwarding.PENDING)
    if (silence := pending.first()) is None:
        return
    errors, writers = [], writers_for(silence.source)
    for writer in writers:
        with guarded(read_only=False) as guard:
            try:
                _bring_up_to_date(Alertmanager(writer), silence)
            except ConnectorError as error:
                errors.append(redact(guard.scrub(str(error))))
    if errors:
        pending.update(forwarding_error=" ".join(errors))
        queue.enqueue(FORWARD, silence_id, due_at=clock.now() + RETRY_AFTER)
    else:
        # If it has changed meanwhile, it stays pending for the job that came with the change.
        unchanged = pending.filter(ends_at=silence.ends_at, matchers=silence.matchers)
        unchanged.update(forwarding=Silence.Forwarding.DONE if writers else "", forwarding_error="")


def origin_of(live: LiveSilence) -> int | None:
    """The id of the silence here that it was made from. Its comment ends with that one's link."""
    link = rf"{re.escape(settings.PUBLIC_URL)}/silences/([0-9]{{1,18}})/\Z"
    return int(found[1]) if (found := re.search(link, live.comment)) else None


def _bring_up_to_date(server: Alertmanager, silence: Silence) -> None:
    """It looks first, so a try whose answer was lost makes no second silence."""
    there = [
        live
        for live in server.silences()
        if live.id == silence.external_id or origin_of(live) == silence.pk
    ]
    if silence.state == "ended":
        for live in there:
            server.expire_silence(live.id)
    elif not silence.external_id:
        same = {"id": there[0].id, "startsAt": there[0].starts_at.isoformat()} if there else {}
        server.put_silence(_body(silence) | same)
    elif there:
        theirs = there[0].model_dump(mode="json", by_alias=True, exclude={"status"})
        server.put_silence(theirs | {"endsAt": silence.ends_at.isoformat()})


def _body(silence: Silence) -> JsonObject:
    return {
        "matchers": [
            {
                "name": matcher.name,
                "value": matcher.value,
                "isRegex": "~" in matcher.operator,
                "isEqual": not matcher.operator.startswith("!"),
            }
            for matcher in _matchers_there(silence)
        ],
        "startsAt": silence.starts_at.isoformat(),
        "endsAt": silence.ends_at.isoformat(),
        "createdBy": silence.created_by or "AIOps",
        "comment": f"{silence.comment} {settings.PUBLIC_URL}{silence.get_absolute_url()}".strip(),
    }


def _matchers_there(silence: Silence) -> list[Matcher]:
    """They must silence no more than here: `severity!="critical"` would take `severity="page"`."""
    if silence.forwarded_matchers:
        return list(parse_matchers(silence.forwarded_matchers))
    matchers = list(parse_matchers(silence.matchers))
    wide = {each.name for each in matchers if each.matches({})}
    narrowing = [Matcher(name, "=~", ".+") for name in _DERIVED if name in wide]
    if "severity" in wide:
        narrowing.append(Matcher("severity", "=~", "|".join(Severity.values)))
    return matchers + narrowing


def _url(connection: Connection) -> str:
    return str(connection.config["url"]).strip().rstrip("/")
