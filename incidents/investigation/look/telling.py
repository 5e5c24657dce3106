"""What the responder reads of a look: the cause in a sentence or two, and then the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from aiops.core.language import clauses, recorded
from aiops.core.units import roughly
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import wording
from incidents.investigation.look.counters import Counted
from incidents.investigation.look.explanation import Explanation
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.question import Logged
from incidents.investigation.look.relations import (
    BAD_RELEASE,
    MOUNTPOINT,
    NEW_ERROR,
    ONE_FAILS,
    RECONFIGURED,
    RESTARTED,
    SURGE,
    bears_out,
    is_hint,
)
from incidents.investigation.look.sight import Sight
from incidents.investigation.look.signs import Harm, Tier

_MOST_NOTICED = 12


@dataclass(frozen=True)
class Note:
    # For those who may see only their own team's.
    component: str
    text: str


@dataclass(frozen=True)
class Account:
    summary: str
    advice: str
    effects: list[Note]
    also_noticed: list[Note]
    healthy: list[Note]
    unread: list[Note]


def tell(sight: Sight, found: Explanation) -> Account:
    context = _context(found) if found.cause else []
    noticed = [
        Note(it.component, sentence(it, sight.now)) for it in found.others if it not in context
    ]
    noticed += [
        Note(it.component, recorded("From before: %(finding)s", finding=sentence(it, sight.now)))
        for it in found.old
    ]
    counted = _counted(sight, found, context)
    told = [*filter(None, [found.cause]), *context]
    contents = [Note(it.component, it.contents) for it in told if it.contents][:1]
    if found.confirmed and any(it.logged for it in told):
        # The error says how it fails, and a page has room for little more.
        noticed, contents = [*contents, *noticed], []
    if _is_vague(found.cause):
        # Of a service with a finding that says how, a counter would only say it again.
        known = {it.component for it in sight.findings if not is_hint(it) and it not in found.old}
        rest = (it for it in sight.counted if it not in counted and it.component not in known)
        noticed[len(noticed) - len(found.old) : 0] = [
            Note(it.component, it.sentence) for it in rest
        ]
    return Account(
        summary=" ".join(
            [
                _summary(sight, found, context),
                *(it.text for it in contents),
                *(it.sentence for it in counted),
            ]
        ),
        advice=found.cause.advice if found.cause else "",
        effects=[
            Note(it.component, sentence(it, sight.now)) for it in found.effects if it not in context
        ][:_MOST_NOTICED],
        also_noticed=noticed[:_MOST_NOTICED],
        healthy=[Note(*pair) for pair in sight.healthy.items()],
        unread=[Note(*pair) for pair in sight.unread],
    )


def sentence(finding: Finding, now: float, witnesses: Sequence[Logged] = ()) -> str:
    """What is broken and where, since when, and who says so."""
    # It may end in a program's own words.
    said, every = finding.sentence.rstrip("."), [*finding.logged, *witnesses]
    if finding.signals == {Signal.LOG}:
        every = list(finding.logged)
    # A caller's word says more than the thing's own, which its state has said already.
    if logged := [it for it in every if it.by != finding.component] or finding.logged or witnesses:
        return clauses(said, logged_lines(logged, now))
    if finding.since is None or finding.harm == Harm.CHANGE:
        return clauses(said, "")
    since = wording.time_of(finding.since, now)
    return recorded("%(finding)s (since %(time)s).", finding=said, time=since)


def logged_lines(lines: Sequence[Logged], now: float) -> str:
    writer = max(lines, key=lambda it: it.count).by
    theirs = [it for it in lines if it.by == writer]
    # One failure writes lines of several kinds, which must not be counted again.
    clearest = max(theirs, key=lambda it: (it.count, it.last))
    count = sum(it.count for it in theirs if it.line[:40] == clearest.line[:40])
    values = {"writer": writer, "line": clearest.line.rstrip("."), "count": roughly(count)}
    values["time"] = wording.time_of(min(it.first for it in theirs), now)
    if count == 1:
        return recorded("%(writer)s logged at %(time)s: “%(line)s”.", **values)
    return recorded("%(writer)s has logged %(count)s errors since %(time)s: “%(line)s”.", **values)


def _is_vague(cause: Finding | None) -> bool:
    return cause is None or is_hint(cause) or cause.confirms == "never"


def _counted(sight: Sight, found: Explanation, context: list[Finding]) -> list[Counted]:
    """Where no finding says how it fails and no error is quoted, a metric's name may."""
    watched = [it for it in sight.counted if it.metric and not it.leapt][:1]
    if watched and found.cause and found.cause.harm == Harm.RISK and not found.traced:
        # It only began with the alert, which may be about something else.
        leapt = [it for it in sight.counted if it.leapt and it.replicas & watched[0].replicas]
        return watched + leapt[:1]
    told = [*filter(None, [found.cause]), *context]
    if any(it.logged or it.trace or (not is_hint(it) and it.depth > 1) for it in told):
        return []
    alerting = {key for it in sight.complaints for key in it.replicas}
    nearest = [*(it.replicas for it in told), alerting]
    near = [it for replicas in nearest for it in sight.counted if it.replicas & replicas]
    if found.cause:
        # That another service answers with errors is what the alert has said.
        near = [it for it in near if not it.of_failures or it.component == found.cause.component]
    said = sorted((it for it in near if not it.leapt), key=lambda it: not it.metric)
    if said and not said[0].metric:
        # A counter that is named for its trouble says enough.
        return said[:1]
    return said[:1] + [it for it in near if it.leapt][:1]


def _first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda it: (-it.depth, -(it.since or 0)))[:1]


def _context(found: Explanation) -> list[Finding]:
    """The findings without which the cause is only half told."""
    cause = found.cause
    assert cause
    near = [it for it in (*found.effects, *found.others) if it.component == cause.component]
    vague, context = _is_vague(cause), _change_behind(cause, near, found.others)
    if is_hint(cause) and cause.harm != Harm.SYMPTOM:
        symptoms = [it for it in found.effects if it.harm == Harm.SYMPTOM]
        context += sorted(symptoms, key=lambda it: (it not in near, it.tier == Tier.PROBER))[:1]
    if cause.harm == Harm.CHANGE:
        # What a change does is the other half of it.
        told = [it for it in found.effects if it.confirms != "never" or it.depth > 1]
        told = [it for it in told if it.harm == Harm.BREAKS and not is_hint(it)] or told
        # A risk with no time may have been there for months.
        risks = (it for it in near if it.harm == Harm.RISK and it.since)
        risks = (it for it in risks if it.replicas & cause.replicas)
        context += _first(it for it in told if not is_hint(it)) or _first(risks)
    elif cause.failure_mode == SURGE:
        context += _first(it for it in found.effects if it.by_clients)
    if cause.tier == Tier.BACKEND and not cause.logged and not vague:
        # With no log to quote, this says which of its callers it is.
        context += _first(it for it in found.effects if it.failure_mode == ONE_FAILS)
    if cause.tier == Tier.MACHINE and MOUNTPOINT in cause.labels:
        context += _first(it for it in found.others if it.fills_disk and it.hosts & cause.hosts)
    context += filter(None, [found.suspect])
    context += _beside_a_vague(found, context, near) if vague else []
    if cause.quotes and cause.harm == Harm.RISK:
        # A job in the background fails, and the same log says on what.
        logged = (it for it in near if it.signals == {Signal.LOG} and not is_hint(it))
        context += _first(it for it in logged if it.replicas & cause.replicas)
    if (vague or cause.quotes) and not any(it.logged for it in (cause, *context)):
        context += _first(it for it in near if it.failure_mode == NEW_ERROR)
    return context


def _beside_a_vague(found: Explanation, told: list[Finding], near: list[Finding]) -> list[Finding]:
    cause, more = found.cause, list[Finding]()
    assert cause
    if not any(it.harm == Harm.CHANGE for it in (cause, *told)):
        # What suffers from it may as well have brought it about.
        suffering = {it.component for it in found.effects} | {it.by for it in cause.logged}
        changes = (it for it in found.others if it.failure_mode in (BAD_RELEASE, RECONFIGURED))
        more += _first(it for it in changes if it.component in suffering)
    if not is_hint(cause):
        # Those who wait may have given up just now, while what held them up is still there.
        slow = (it for it in found.others if it.harm == Harm.SLOWS and Signal.STATE in it.signals)
        more += _first(it for it in slow if it.replicas & cause.replicas)
    return more + _first(it for it in near if it.trace and it not in (*told, *more))


def _change_behind(cause: Finding, near: list[Finding], others: list[Finding]) -> list[Finding]:
    """`near` are the findings of the cause's own service or machine."""
    # With those that it reaches, as a primary's change reaches its replica.
    unwell = cause.replicas.union(
        *(it.replicas for it in near if it not in others and not is_hint(it))
    )
    changes = [
        it for it in (*near, *others) if it.harm == Harm.CHANGE and it.failure_mode != RESTARTED
    ]
    own = (it for it in changes if it in near)
    if found := _first(it for it in own if it.replicas & unwell or cause.tier == Tier.PROBER):
        return found
    if _is_vague(cause) and cause.harm != Harm.CHANGE:
        # A release on one replica can break its siblings, through what they share.
        for mode in BAD_RELEASE, RESTARTED:
            if found := _first(it for it in near if it.failure_mode == mode):
                return found
    there = [it for it in changes if cause.tier == Tier.MACHINE and it.hosts & cause.hosts - {""}]
    # Of several programs that changed, nothing tells which uses the machine up.
    return _first(there) if len({it.component for it in there}) == 1 else []


def _summary(sight: Sight, found: Explanation, context: list[Finding]) -> str:
    if (cause := found.cause) is None:
        errors = [it for it in found.others if it.failure_mode == NEW_ERROR]
        if not errors:
            return recorded("No sign explains it.")
        newest = max(errors, key=lambda it: it.logged[0].last)
        return recorded(
            "No sign explains it. %(error)s", error=logged_lines(newest.logged, sight.now)
        )
    witnesses = [
        logged
        for effect in found.effects
        if effect.component == cause.component or effect.failure_mode == cause.failure_mode
        if effect.failure_mode != NEW_ERROR
        for logged in effect.logged
    ]
    quoted = any(it.failure_mode == NEW_ERROR for it in context)
    # A service's own folder was looked into, where the machine's figures only count its bytes.
    inside = [it.sentence for it in found.effects if bears_out(it, cause) and it.target]
    cause = replace(cause, sentence=max([cause.sentence, *inside], key=len))
    is_deploy = cause.failure_mode == BAD_RELEASE and cause.harm == Harm.CHANGE
    if is_deploy and (cause.since or 0) <= sight.onset + sight.lead / 3:
        blamed = recorded(
            "%(release)s, and the trouble began with that deploy", release=cause.sentence
        )
        cause = replace(cause, sentence=blamed)
    told = [sentence(cause, sight.now, () if quoted or is_hint(cause) else witnesses)]
    for finding in context:
        quote = finding.failure_mode == NEW_ERROR
        told.append(
            logged_lines(finding.logged, sight.now) if quote else sentence(finding, sight.now)
        )
    if found.second:
        told.append(
            recorded("A second fault: %(finding)s", finding=sentence(found.second, sight.now))
        )
    return " ".join(told)
