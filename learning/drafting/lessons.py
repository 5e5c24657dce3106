"""Writes an incident's decisive checks and its plan as a runbook for whatever alerts next."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext_noop

from aiops.connectors import quoting
from aiops.core.errors import RefusedError
from aiops.core.language import recorded, recorded_failure_mode
from aiops.core.types import JsonObject
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.catalog.resource import Resource
from incidents.catalog.targets import find_target
from incidents.evidence.binding import PLACEHOLDER
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Scope
from incidents.evidence.probes.targets import TargetProbe
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.looking import finding_of
from incidents.investigation.models import Diagnosis, Look
from incidents.models import Incident
from learning.findings import lasting_words, telling_look
from learning.proof import Proof
from learning.retargeting import retarget
from remediation.actions import catalogue
from remediation.actions.base import Action
from remediation.planning.proposals import Proposal
from runbooks.by_finding import matched_labels
from runbooks.per_replica import names_of, unaimed
from runbooks.schema import MAX_CHECKS, Definition

# These name something that an admin registered, even if it is spelt like the service.
_REGISTERED = ("target", "script", "operation", "tool", "server", "prometheus", "loki", "store")
_OF_ONE_DAY = ("session", "to_revision", "pod")
_LABEL_MATCH = re.compile(r'(\w+)(\s*=\s*)"([^"\\]+)"')


@dataclass(frozen=True)
class Lesson:
    incident: Incident
    cause: Diagnosis
    # None only where a finding detects the fault.
    alert: Alert | None
    # Its name is only a wish.
    definition: Definition
    # What the reviewer should look at.
    notes: list[str]
    # What its matchers would be held against.
    labels: dict[str, str]
    # The look that had confirmed the cause, if one had.
    look: Look | None = None


def lesson_of(incident: Incident, proof: Proof) -> Lesson:
    """Raises RefusedError, with the reason, if the incident has too little to make a runbook of."""
    cause, look = proof.diagnosis, telling_look(proof.diagnosis)
    held = list(
        cause.decisive_checks.filter(outcome=Outcome.HOLDS)
        .select_related("evidence")
        .order_by("pk")
    )
    if look and look.confirmed and look.component == cause.component:
        return _by_finding(incident, proof, look, [*look.checks.select_related("evidence"), *held])
    if not held:
        raise RefusedError(recorded("No check that holds backs the cause."))
    return _by_alert(incident, proof, held)


def _by_alert(incident: Incident, proof: Proof, held: list[CheckResult]) -> Lesson:
    cause = proof.diagnosis
    alert, scope = _telling_alert(incident, cause)
    elsewhere = cause.resource.service not in ("", scope.resource.service)
    blamed = scope.resource.beside(cause.resource.service) if elsewhere else scope.resource
    general = Generaliser(replace(scope, resource=blamed), moves=not elsewhere)
    body = _body(general, cause, held, proof.proposal or {})
    body["diagnose"]["failure_mode"] = cause.failure_mode or alert.name
    detect: JsonObject = {"alerts": [alert.name]}
    if elsewhere or general.is_tied(body):
        detect["matchers"] = _only_for(alert, scope.resource)
        general.notes.append(_kept_here())
    if cause.source == Diagnosis.Source.AGENT:
        # As the look's signs do, its checks run whatever the next alert there is called.
        with suppress(RefusedError):
            detect = {"matchers": _only_for(alert, scope.resource)}
    if elsewhere:
        body["diagnose"]["service"] = blamed.service
    title = f"{alert.name}: {cause.failure_mode}".removesuffix(": ")[:500]
    body |= {"name": _slug(cause.failure_mode, alert.name), "title": title, "detect": detect}
    definition = Definition.model_validate(body)
    return Lesson(incident, cause, alert, definition, general.notes, alert.matched_labels())


def _by_finding(incident: Incident, proof: Proof, look: Look, held: list[CheckResult]) -> Lesson:
    cause, found, scope = proof.diagnosis, finding_of(look), scope_for(incident)
    assert found
    blamed = replace(found.resource, environment=scope.resource.environment)
    scope = replace(scope, resource=blamed, labels=scope.labels | found.labels)
    general = Generaliser(scope, moves=True, of_replicas=names_of(found.targets))
    ran = proof.proposal or {}
    if ran:
        once = unaimed(Proposal.model_validate(ran), found.targets)
        ran = once.model_dump(mode="json")
    body, alert = _body(general, cause, held, ran), next(iter(leading_alerts(incident, 1)), None)
    body["diagnose"]["failure_mode"] = cause.failure_mode or found.failure_mode
    # What mends Redis does not mend PostgreSQL, though both can run out of connections.
    matchers = [f"technology={quoting.string(found.technology)}"]
    if general.is_tied(body):
        if blamed.service:
            matchers.append(f"service={quoting.string(blamed.service)}")
        else:
            matchers.append(_only_for(_telling_alert(incident, cause)[0], blamed))
        general.notes.append(_kept_here())
    detect = {"findings": [found.failure_mode], "matchers": ", ".join(matchers)}
    title = ": ".join(filter(None, [found.technology, recorded_failure_mode(found.failure_mode)]))
    body |= {
        "name": _slug(f"{found.technology} {found.failure_mode}"),
        "title": title,
        "detect": detect,
    }
    definition, labels = Definition.model_validate(body), matched_labels(found, scope.labels)
    return Lesson(incident, cause, alert, definition, general.notes, labels, look)


def _body(
    general: "Generaliser", cause: Diagnosis, held: list[CheckResult], ran: JsonObject
) -> JsonObject:
    checks = [general.check(each.definition, each.evidence.target) for each in held]
    words = lasting_words(cause).replace("${", "$ {")
    if general.moves:
        words = retarget(words, general.scope.resource, Resource())
    if not ran:
        general.notes.append(recorded("The fix was made by hand, so it only diagnoses."))
    return {
        "diagnose": {"cause": words, "checks": _distinct(checks)[:MAX_CHECKS]},
        "action": [general.step(step) for step in ran.get("steps", [])],
        "rollback": [general.step(step) for step in ran.get("rollback", [])],
        "verify": _distinct(map(general.check, ran.get("verify", [])))[:MAX_CHECKS],
    } | {key: ran[key] for key in ("soak", "cooldown") if key in ran}


def _kept_here() -> str:
    return recorded("It names a particular target, so it is kept to this resource.")


@dataclass
class Generaliser:
    """Puts placeholders where checks and steps name the alert's resource."""

    scope: Scope
    # False where the blame lies with one named service, whatever alerts.
    moves: bool
    notes: list[str] = field(default_factory=list)
    names_a_target: bool = False
    # The targets of the replicas that were unwell. Next time the look names them anew.
    of_replicas: Collection[str] = ()

    def check(self, check: JsonObject, target_read: str = "") -> JsonObject:
        if check["probe"] == FindingProbe.name:
            return check
        args, probe = self._args(check["args"]), PROBES[check["probe"]]
        target = args.pop("target", "") or target_read
        if issubclass(probe, TargetProbe) and self._must_name(target, probe):
            args["target"] = target
        return check | {"args": args}

    def step(self, step: JsonObject) -> JsonObject:
        if "action" in step:
            action = catalogue()[step["action"]]
            target = step["target"] if self._must_name(step["target"], action) else ""
            return step | {"target": target, "args": self._args(step["args"])}
        inner = {k: [self.step(s) for s in v] for k, v in step.items() if isinstance(v, list)}
        asked = {"condition": self.check(step["condition"])} if "condition" in step else {}
        return step | inner | asked

    def is_tied(self, parts: object) -> bool:
        """Whether it would read or change this incident's resource, whichever one alerted."""
        name = re.escape(str(self.scope.resource))
        text = PLACEHOLDER.sub("", " ".join(_argument_texts(parts)))
        return self.names_a_target or bool(name and re.search(rf"(?i)(?<![^\W_]){name}", text))

    def _must_name(self, target: str, user: type[TargetProbe] | type[Action]) -> bool:
        if target in self.of_replicas:
            return False
        kinds, through = user.target_kinds, user.connection_kinds
        with suppress(RefusedError):
            if not target or find_target("", self.scope.resource, kinds, through).name == target:
                return False
        self.names_a_target = True
        return True

    def _args(self, args: JsonObject) -> JsonObject:
        general = {name: self._value(name, value) for name, value in args.items()}
        for name in _OF_ONE_DAY:
            if general.get(name) and general[name] == args[name] and "${" not in str(args[name]):
                note = gettext_noop("The argument %(name)s may fit only this incident.")
                self.notes.append(recorded(note, name=name))
        return general

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._value(key, each) for key, each in value.items()}
        if not (self.moves and isinstance(value, str)) or name in _REGISTERED:
            return value
        if name in ("query", "selector"):
            return _LABEL_MATCH.sub(lambda m: f'{m[1]}{m[2]}"{self._stand_in(m[1], m[3])}"', value)
        return self._stand_in(name, value)

    def _stand_in(self, name: str, text: str) -> str:
        parts = self.scope.resource.named_parts()
        if parts.get(name) == text:
            return f"${{{name}}}"
        if self.scope.labels.get(name) == text:
            return f"${{labels.{name}}}"
        # Two kinds of thing are often named alike, so only the narrowest stand for a namesake.
        alike = (p for p in ("service", "instance", "node", "host") if parts.get(p) == text)
        return next((f"${{{part}}}" for part in alike), text)


def _telling_alert(incident: Incident, cause: Diagnosis) -> tuple[Alert, Scope]:
    """The first that is about what was blamed, or else the leading one."""
    alerts = [a for a in leading_alerts(incident) if a.source.kind != Incident.Origin.MANUAL]
    scoped = [(alert, scope_for(incident, alert)) for alert in alerts]
    if not scoped:
        raise RefusedError(recorded("The incident has no alert to detect the fault by."))
    alert, scope = next((p for p in scoped if str(p[1].resource) == cause.component), scoped[0])
    if not cause.resource.service and str(scope.resource) != cause.component:
        raise RefusedError(recorded("No alert is about the machine that was blamed."))
    return alert, scope


def _only_for(alert: Alert, resource: Resource) -> str:
    """Matchers for the labels that say what the alert is about."""
    names = {str(resource), resource.cluster, resource.namespace}
    if not resource.service:
        names.add(resource.instance)
    found = {k: v for k, v in sorted(alert.labels.items()) if v and v in names}
    if not names.intersection(found.values()) - {resource.cluster, resource.namespace}:
        raise RefusedError(recorded("No label of the alert names the resource that it is about."))
    return ", ".join(f"{label}={quoting.string(value)}" for label, value in found.items())


def _argument_texts(item: object, inside: bool = False) -> Iterable[str]:
    if isinstance(item, dict) and item.get("probe") == FindingProbe.name:
        # A failure mode names no resource, even where a service is called "disk".
        return
    if isinstance(item, dict):
        for key, each in item.items():
            yield from _argument_texts(each, inside or key == "args")
    elif isinstance(item, list):
        for each in item:
            yield from _argument_texts(each, inside)
    elif inside:
        yield str(item)


def _distinct(checks: Iterable[JsonObject]) -> list[JsonObject]:
    return list({json.dumps(c | {"name": ""}, sort_keys=True): c for c in checks}.values())


def _slug(*wishes: str) -> str:
    """From the first wish that has Latin letters or digits. HighLoad becomes high-load."""
    split = (re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", wish) for wish in wishes)
    return "-".join(next(filter(None, split), ["runbook"])).lower()[:80]
