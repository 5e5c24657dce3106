from typing import Any

from django import template

from aiops.console.oncall.days import when
from aiops.core.durations import format_duration
from aiops.core.roles import Actor
from aiops.queries.oncall import overview

register = template.Library()
register.filter(when)
register.filter("duration", format_duration)


@register.inclusion_tag("console/oncall/home_card.html")
def on_call_card(actor: Actor) -> dict[str, Any]:
    return {"overview": overview(actor)}
