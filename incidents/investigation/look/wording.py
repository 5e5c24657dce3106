"""Makes sentences of signs: figures with their units, and names as people say them."""

import math
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from aiops.connectors.prometheus_setup import LOOPBACK
from aiops.core import language, units
from aiops.core.language import recorded
from aiops.core.registry import integrations
from incidents.investigation.look import conditions
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.signs import COMMAND, OPTIONAL, PLACEHOLDER, Tier, unit_of

_MOST_NAMED = 3
LONGEST_WORDS = 240
# The functions whose result does not have the unit of their figure.
_OWN_UNITS = {"jumps": "count", "ago": "seconds"}


def time_of(at: float, now: float) -> str:
    moment = datetime.fromtimestamp(at, ZoneInfo(language.site.time_zone))
    return f"{moment:%H:%M %Z}" if abs(now - at) < 12 * 3600 else f"{moment:%Y-%m-%d %H:%M %Z}"


def with_unit(value: float, unit: str, now: float) -> str:
    match unit:
        case "bytes":
            return units.figure(value, "bytes")
        case "seconds":
            return units.duration(value)
        case "share":
            return f"{units.roughly(100 * value if value < 0.1 else round(100 * value))}%"
        case "cores":
            return recorded("%(percent)s%% of a core", percent=round(100 * value))
        case "per_second":
            return recorded("%(count)s a second", count=units.roughly(value))
        case "time":
            return time_of(value, now)
        case "plain":
            return f"{value:.0f}"
    return units.roughly(value if abs(value) < 1 else round(value))


def place_of(replica: Replica) -> str:
    """What tells it from its siblings."""
    shared = sum(other.host == replica.host for other in replica.family) > 1
    if replica.host and not shared and replica.host not in LOOPBACK:
        return replica.host
    if len(replica.family) < 2:
        return ""
    return replica.resource.instance or replica.targets.get("process") or replica.host


def called(replicas: Sequence[Replica], technology: str = "") -> str:
    """As "Redis (sessions) on cache1", or "shop on app2 (1 of 2 replicas)"."""
    first = replicas[0]
    if first.tier in (Tier.MACHINE, Tier.PROBER):
        return (
            first.instance if first.tier == Tier.PROBER and first.name != first.job else first.name
        )
    name = first.name
    if technology := first.technology or technology:
        with language.in_language():
            title = str(integrations()[technology].title)
        if name.casefold() in (technology, title.casefold()):
            name = title
        elif first.tier != Tier.MONITORING:
            name = f"{title} ({name})"
    places = [place for each in replicas if (place := place_of(each)) not in ("", first.name)]
    if len(places) > _MOST_NAMED:
        places = [*places[:_MOST_NAMED], "…"]
    if places and (technology or len(first.family) > 1):
        name = recorded("%(service)s on %(host)s", service=name, host=", ".join(places))
    if len(replicas) < len(first.family):
        counts = {"some": len(replicas), "all": len(first.family)}
        name = recorded("%(name)s (%(some)s of %(all)s replicas)", name=name, **counts)
    return name


def shortened(text: str, longest: int = LONGEST_WORDS) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def fill(template: str, part: Part, words: Mapping[str, str], technology: str) -> str:
    """In the site's language. Inside `backticks`, each value is one word for a shell."""
    known = {**part.replica.words, **dict(part.labels), **words}

    def read(found: re.Match[str]) -> tuple[float, str]:
        condition = conditions.parse(found[1])
        figure = float(condition.over(part, part.clock)[-1])
        unit = found[2] or _OWN_UNITS.get(found[1].partition("(")[0])
        return figure, unit or unit_of(condition.figures[0], technology)

    # Sizes that are compared with a limit such as 20mb are counted as it is.
    figures = (read(it) for it in PLACEHOLDER.finditer(template) if not known.get(it[1]))
    binary = any(unit == "bytes" and units.is_round_binary(it) for it, unit in figures)

    def value(found: re.Match[str]) -> str:
        if known.get(found[1]):
            return shortened(known[found[1]])
        figure, unit = read(found)
        if not math.isfinite(figure):
            return ""
        if unit == "bytes":
            return units.size(figure, binary)
        return with_unit(figure, unit, part.clock.times[-1])

    def filled(text: str, quote: Callable[[str], str]) -> str:
        return PLACEHOLDER.sub(lambda it: quote(value(it) or _blank(it[1])), text)

    def optional(found: re.Match[str]) -> str:
        return found[1] if all(map(value, PLACEHOLDER.finditer(found[1]))) else ""

    # An empty message stands for the catalogue's header.
    pieces = COMMAND.split(OPTIONAL.sub(optional, template and recorded(template)))
    return "".join(filled(text, _shell_word if i % 2 else str) for i, text in enumerate(pieces))


def _blank(asked: str) -> str:
    """What the reader has to fill in."""
    return "NUMBER" if "*" in asked else asked.upper()


def _shell_word(text: str) -> str:
    return shlex.quote(text.replace("`", ""))
