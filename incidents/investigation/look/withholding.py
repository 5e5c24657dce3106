"""What is left of a look for somebody who may not read every team's services. Pure."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from aiops.core.language import recorded
from incidents.catalog.places import Place
from incidents.investigation.look.explanation import Explanation
from incidents.investigation.look.findings import Finding
from incidents.investigation.look.relations import NEW_ERROR
from incidents.investigation.look.sight import Sight

# Takes the name of a service or a machine, and where it is.
Readable = Callable[[str, Place], bool]


def readable_findings(findings: Iterable[Finding], readable: Readable) -> list[Finding]:
    own = [_own_lines(it, readable) for it in findings if readable(it.component, it.resource.place)]
    return [it for it in own if it.logged or it.failure_mode != NEW_ERROR]


def readable_explanation(found: Explanation, readable: Readable) -> Explanation:
    """Of a cause in another team's service only the name stays, so that they can be asked."""

    def one(finding: Finding | None) -> Finding | None:
        return next(iter(readable_findings(filter(None, [finding]), readable)), None)

    cause = one(found.cause)
    if found.cause and not cause:
        sentence = recorded(
            "The look points to %(component)s, whose readings are another team's",
            component=found.cause.component,
        )
        cause = Finding(found.cause.resource, "", sentence)
    return replace(
        found,
        cause=cause,
        second=one(found.second),
        suspect=one(found.suspect),
        effects=readable_findings(found.effects, readable),
        others=readable_findings(found.others, readable),
        old=readable_findings(found.old, readable),
    )


def readable_sight(sight: Sight, readable: Readable, place: Place) -> Sight:
    """To be told, and not explained again: the cause may be among what is left out."""
    return replace(
        sight,
        findings=readable_findings(sight.findings, readable),
        tried={name: it for name, it in sight.tried.items() if readable(name, place)},
        healthy={name: it for name, it in sight.healthy.items() if readable(name, place)},
        unread=[(name, why) for name, why in sight.unread if not name or readable(name, place)],
        counted=[it for it in sight.counted if readable(it.component, place)],
        left_out=[name for name in sight.left_out if readable(name, place)],
    )


def _own_lines(finding: Finding, readable: Readable) -> Finding:
    place = finding.resource.place
    return replace(finding, logged=tuple(it for it in finding.logged if readable(it.by, place)))
