"""What a valid runbook names that this site does not have, or that would not parse.

These are warnings and no errors: a target may be registered after its runbook. No server is asked.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import promql_parser
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import read_connection
from aiops.connectors.promql_tokens import tokenize
from aiops.core.errors import RefusedError
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.targets import find_target
from incidents.evidence.binding import PARAMETERS, PLACEHOLDER, placeholders
from incidents.evidence.checks import Check
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.metrics import PrometheusProbe
from incidents.evidence.probes.targets import TargetProbe
from remediation.actions import catalogue
from remediation.actions.calls import load_action
from remediation.planning.proposals import FlowStep, every_step
from runbooks.schema import Definition

# What ends just before a duration.
_BEFORE_A_DURATION = re.compile(r"(\[[^\]\"']*|\boffset\s+)$")


def lint(definition: Definition) -> list[str]:
    definition = _with_constants(definition)
    found = [
        *((check.probe, _of_check(check)) for check in _checks(definition)),
        *((step.action, _of_step(step)) for step in _steps(definition) if step.action),
    ]
    told = [f"{name}: {problem}" for name, problem in found if problem]
    return list(dict.fromkeys([*told, *lint_queries(definition)]))


def lint_queries(definition: Definition) -> Iterator[str]:
    """This part needs no database."""
    for check in _checks(_with_constants(definition)):
        query = check.args.get("query")
        is_promql = issubclass(PROBES[check.probe], PrometheusProbe) and isinstance(query, str)
        if is_promql and (error := _syntax_error(str(query))):
            yield _("%(query)s is not valid PromQL: %(error)s") % {"query": query, "error": error}


def _steps(definition: Definition) -> Iterable[FlowStep]:
    return every_step([*definition.action, *definition.rollback])


def _checks(definition: Definition) -> list[Check]:
    conditions = (step.condition for step in _steps(definition) if step.condition)
    return [*definition.diagnose.checks, *conditions, *definition.verify]


def _with_constants(definition: Definition) -> Definition:
    """A parameter that no alert can set is its default."""
    constants = {
        PARAMETERS + name: parameter.default
        for name, parameter in definition.parameters.items()
        if not parameter.source
    }

    def fill(item: Any) -> Any:
        match item:
            case str():
                return PLACEHOLDER.sub(lambda found: str(constants.get(found[1], found[0])), item)
            case list():
                return [fill(each) for each in item]
            case dict():
                return {key: fill(each) for key, each in item.items()}
        return item

    with suppress(ValueError):
        return Definition.model_validate(fill(definition.compact())) if constants else definition
    return definition


def _of_check(check: Check) -> str:
    probe = PROBES[check.probe]
    try:
        if issubclass(probe, TargetProbe):
            _targets(check.args.get("target", ""), probe.target_kinds, probe.connection_kinds)
        elif issubclass(probe, PrometheusProbe):
            read_connection("prometheus", _literal(check.args.get("prometheus", "")))
        elif len(probe.connection_kinds) == 1:
            read_connection(probe.connection_kinds[0])
    except (RefusedError, ConnectorError) as error:
        return str(error)
    return ""


def _of_step(step: FlowStep) -> str:
    kind = catalogue()[step.action]
    try:
        targets = _targets(step.target, kind.target_kinds, kind.connection_kinds)
        if not (writable := [target for target in targets if target.write_connection_id]):
            targets[0].writer()
    except RefusedError as error:
        return str(error)
    # The schema has checked the arguments, so only a placeholder can be in the way here.
    with suppress(RefusedError):
        return load_action(step.action, step.args).lacks(writable)
    return ""


def _targets(name: str, kinds: tuple[str, ...], through: tuple[str, ...]) -> list[Target]:
    """The one that is named, or all that an incident could choose. Raises RefusedError for none."""
    if name := _literal(name):
        return [find_target(name, Resource(), kinds, through)]
    targets = Target.objects.filter(kind__in=kinds)
    if found := list(targets.filter(connection__kind__in=through) if through else targets):
        return found
    raise RefusedError(_("No %s target is registered.") % " or ".join(through or kinds))


def _literal(name: str) -> str:
    return "" if any(placeholders(name)) else name


def _syntax_error(query: str) -> str:
    """A placeholder may stand for a number or a name, so the query is tried with each."""

    def filled(stand_in: str) -> str:
        return PLACEHOLDER.sub(
            lambda it: (
                _duration(query[it.end() :])
                if _BEFORE_A_DURATION.search(query[: it.start()])
                else stand_in
            ),
            query,
        )

    errors = []
    for text in dict.fromkeys(map(filled, ("x", "1"))):
        try:
            # It refuses a query so deep that the parser would run out of stack.
            tokenize(text)
            promql_parser.parse(text)
        except (RefusedError, ValueError) as error:
            errors.append(str(error))
        else:
            return ""
    return errors[0]


def _duration(following: str) -> str:
    return "5" if following[:1].isalpha() else "5m"
