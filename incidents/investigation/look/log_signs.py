"""Which sign knows a line of a log."""

from dataclasses import dataclass
from functools import cache

import re2

from aiops.core.redaction import redact
from incidents.investigation.look.joining import Address
from incidents.investigation.look.lines import without_figures
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.signs import Sign, Tier, knowledge


@dataclass(frozen=True)
class LogSign:
    technology: str
    sign: Sign
    pattern: str
    own: bool


@cache
def _rules() -> tuple[list[LogSign], re2.Set]:
    """A technology's own wording goes before what any program may write."""
    rules = [
        LogSign(name, sign, pattern, own)
        for name, known in knowledge().items()
        for sign in known.signs
        for own, patterns in ((True, sign.own_log), (False, sign.callers_log))
        for pattern in patterns
    ]
    rules.sort(key=lambda rule: (bool(knowledge()[rule.technology].everywhere), -rule.sign.depth))
    patterns = re2.Set.SearchSet()
    for rule in rules:
        patterns.Add(rule.pattern)
    patterns.Compile()
    return rules, patterns


def sign_in(line: str, writer: Replica | None) -> LogSign | None:
    """With no `writer`, the line is an error that a client got."""
    rules, patterns = _rules()

    def fits(rule: LogSign) -> bool:
        if writer is None:
            return not rule.own
        if rule.technology in writer.technologies:
            return True
        if rule.own:
            return bool(knowledge()[rule.technology].everywhere)
        return writer.tier in (Tier.PROXY, Tier.SERVICE)

    found = [
        rules[n] for n in sorted(patterns.Match(without_figures(line)) or ()) if fits(rules[n])
    ]
    its_own = (rule for rule in found if writer and rule.technology in writer.technologies)
    return next(its_own, found[0] if found else None)


def captured(rule: LogSign, line: str) -> dict[str, str]:
    found = re2.search(rule.pattern, redact(line))
    return {name: text for name, text in found.groupdict().items() if text} if found else {}


def client_in(line: str, address: Address | None) -> str:
    """The technology that a client library's name, or else a well-known port, gives away."""
    signs = {name: known.recognised_by for name, known in knowledge().items()}
    named = (name for name, it in signs.items() if it.clients and re2.search(it.clients, line))
    usual = (name for name, it in signs.items() if address and address[1] in it.ports)
    return next(named, next(usual, ""))
