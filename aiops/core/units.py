"""Figures as people read them: with a unit where their name tells one, and never an exponent."""

import math
import re
from decimal import Decimal

from aiops.core.language import recorded

_SIZES = ("B", "kB", "MB", "GB", "TB", "PB")
_WORDS = re.compile(r"[a-z]+")


def plain(value: float, digits: int = 6) -> str:
    """All of its whole part, and decimals up to that many digits."""
    if not math.isfinite(value):
        return str(value)
    if abs(value) >= 10**digits:
        return f"{value:,.0f}"
    # What rounding leaves of nothing would be a long row of zeros.
    rounded = Decimal(f"{round(value, 12) + 0:.{digits}g}")
    return f"{rounded:,f}" if abs(value) >= 10_000 else f"{rounded:f}"


def roughly(value: float) -> str:
    """For a sentence, which needs fewer decimals than a table."""
    return plain(value if abs(value) >= 100 else round(value, 1 if abs(value) >= 1 else 2), 3)


def duration(seconds: float) -> str:
    if abs(seconds) < 1:
        return f"{roughly(seconds * 1000)} ms"
    if abs(seconds) < 120:
        return f"{roughly(seconds if abs(seconds) < 10 else round(seconds))} s"
    if abs(seconds) < 2 * 3600:
        return recorded("%(count)s minutes", count=round(seconds / 60))
    if abs(seconds) < 2 * 86400:
        return recorded("%(count)s hours", count=round(seconds / 3600))
    return recorded("%(count)s days", count=roughly(round(seconds / 86400)))


def is_round_binary(value: float) -> bool:
    """Somebody set it in powers of two, as `20mb` or `64k`, and knows it by that figure."""
    return value > 0 and value % (2**20 if value >= 2**20 else 2**10) == 0


def size(value: float, binary: bool) -> str:
    base, power = 1024 if binary else 1000, 0
    while abs(value) >= (base - 0.5) * base**power and power < len(_SIZES) - 1:
        power += 1
    scaled = value / base**power
    return f"{plain(scaled, 4 if power == 0 or abs(scaled) >= 999.5 else 3)} {_SIZES[power]}"


def figure(value: float, name: str, digits: int = 6) -> str:
    """`name` is a field's or a metric's, and ends in its unit as Prometheus's names do."""
    match _unit_of(name) if math.isfinite(value) else "":
        case "bytes":
            return size(value, is_round_binary(value))
        case "seconds" if 0 < abs(value) < 1:
            return f"{plain(value * 1000, 3)} ms"
        case "seconds":
            return f"{plain(value, min(digits, 4))} s"
        case "percent":
            return f"{plain(value, min(digits, 4))}%"
    return plain(value, digits)


def shown(value: object, name: str = "") -> str:
    """Any value that a probe gives."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # A whole number with no unit may be an id or a port.
    is_bare = isinstance(value, int) and _unit_of(name) not in ("bytes", "seconds", "percent")
    return str(value) if is_bare else figure(value, name)


def _unit_of(name: str) -> str:
    return next(reversed(_WORDS.findall(name.lower())), "")
