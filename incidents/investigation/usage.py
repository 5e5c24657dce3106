"""What the models have been asked, and the limits on it that all workers share."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Count, F, QuerySet, Sum
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.llm import ModelBusyError, ModelError
from aiops.core import clock
from aiops.core.compiled import compiled
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM
from incidents.investigation.models import Exchange, ModelLimits

_MINUTE = timedelta(minutes=1)
_TOKENS = F("input_tokens") + F("output_tokens")


@dataclass(frozen=True)
class Usage:
    calls: int
    tokens: int
    cost: Decimal


def usage(incident_id: int) -> Usage:
    totals = Exchange.objects.filter(incident=incident_id).aggregate(
        calls=Count("pk"), tokens=Sum(_TOKENS, default=0), cost=Sum("cost", default=0)
    )
    return Usage(**totals)


def model_calls(incident_id: int) -> int:
    return len(_exchanges(incident_id))


@compiled
def _exchanges(incident_id: int) -> QuerySet[Exchange, int]:
    return Exchange.objects.filter(incident=incident_id).values_list("pk", flat=True)


@transaction.atomic
def admit(exchange: Exchange, limits: ModelLimits, *, audited: bool = True) -> None:
    """Store a request that is about to be sent, or raise if a limit stands in its way."""
    lock_name("model limits")
    now, wanted = clock.now(), exchange.input_tokens + exchange.output_tokens
    today = Exchange.objects.filter(at__gte=now.replace(hour=0, minute=0, second=0, microsecond=0))
    if today.aggregate(used=Sum(_TOKENS, default=0))["used"] + wanted > limits.tokens_per_day:
        raise ModelError(
            _("The daily budget of %(tokens_per_day)s tokens is spent.")
            % {"tokens_per_day": limits.tokens_per_day}
        )
    if wanted > limits.tokens_per_minute:
        raise ModelError(
            _("One request of %(wanted)s tokens is over the limit for a minute.")
            % {"wanted": wanted}
        )
    recent = Exchange.objects.filter(at__gt=now - _MINUTE).order_by("-at")
    if free_at := _free_at(list(recent.values_list("at", _TOKENS)), wanted, limits):
        wait = (free_at - now).total_seconds()
        raise ModelBusyError(_("The site's limit on model calls in a minute is reached."), wait)
    exchange.at = now
    exchange.save()
    if not audited:
        return
    trail.record(
        trail.Kind.MODEL_CALL,
        "model_asked",
        SYSTEM,
        recorded("Asked %(model)s: %(purpose)s", model=exchange.model, purpose=exchange.purpose),
        incident_id=exchange.incident_id,
        subject=exchange,
    )


def _free_at(
    newest_first: list[tuple[datetime, int]], wanted: int, limits: ModelLimits
) -> datetime | None:
    """When enough of the last minute's calls will have aged out; None if there is room now."""
    for calls, (at, tokens) in enumerate(newest_first, start=2):
        wanted += tokens
        if calls > limits.requests_per_minute or wanted > limits.tokens_per_minute:
            return at + _MINUTE
    return None
