"""The editor's fields. Those for arguments come from the schema of the probe or the action."""

from dataclasses import dataclass, field
from typing import Any, get_args

from django import forms
from django.utils.translation import gettext as _
from pydantic import BaseModel

from aiops.console.runbooks.edits import EMPTY_TEXT, InputKind
from aiops.console.runbooks.flow import Flow, Node, as_mapping, as_text
from aiops.console.schema_forms import LinesField, fields_for
from aiops.core import yamlfile
from aiops.core.registry import integrations
from aiops.core.types import JsonObject
from incidents.evidence.checks import Operator
from incidents.evidence.probes import PROBES
from incidents.investigation.look.signs import knowledge
from remediation.actions import catalogue
from runbooks.parameters import Parameter


@dataclass
class Input:
    path: str
    label: str
    value: Any
    help: str = ""
    kind: InputKind = "text"
    required: bool = False
    placeholder: str = ""
    long: bool = False
    # Values and their labels.
    choices: dict[str, str] = field(default_factory=dict)
    # The other fields depend on it.
    redraws: bool = False
    # Registered targets of these kinds are suggested.
    target_kinds: tuple[str, ...] = ()
    # For a list: what can be added to it from a picker, by group.
    picks: dict[str, list[str]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        if isinstance(self.value, list):
            return "\n".join(map(as_text, self.value))
        if isinstance(self.value, dict):
            return yamlfile.dump(self.value).strip() if self.value else ""
        return EMPTY_TEXT if (self.kind, self.value) == ("scalar", "") else as_text(self.value)

    @property
    def rows(self) -> int:
        return min(max(len(self.text.splitlines()), 2), 8)

    @property
    def options(self) -> list[tuple[str, str]]:
        """What the YAML says is always among them."""
        return list((self.choices | {self.text: self.choices.get(self.text, self.text)}).items())


class _Inputs(list[Input]):
    def __init__(self, path: str, data: Any) -> None:
        self.prefix, self.data = path and f"{path}.", as_mapping(data)

    def add(self, key: str, label: str, help: str = "", **options: Any) -> None:
        self.append(Input(self.prefix + key, label, self.data.get(key), help, **options))


def section_inputs(flow: Flow) -> dict[str, list[Input]]:
    about, verify, escalate = (_Inputs("", flow.data) for _each in range(3))
    detect, diagnose = _Inputs("detect", flow.detect), _Inputs("diagnose", flow.diagnose)
    about.add("title", _("Title"), required=True)
    about.add("name", _("Name"), _("Lower-case letters, digits, - and _."), required=True)
    detect.add(
        "findings",
        _("Findings"),
        _("Failure modes that the look may confirm, one a line. The alert can have any name."),
        kind="lines",
        picks=_failure_modes(),
    )
    detect.add("alerts", _("Alert names"), _("One a line, in any letter case."), kind="lines")
    detect.add(
        "matchers",
        _("Label matchers"),
        _("In Alertmanager's syntax. They narrow the findings and the alert names above."),
        placeholder='env="prod", service=~"cart|checkout"',
    )
    diagnose.add(
        "cause",
        _("Cause"),
        _("What is true if all the checks hold. ${service} stands for the alert's service."),
        required=True,
        long=True,
    )
    diagnose.add("failure_mode", _("Failure mode"), _("In a few words."), required=True)
    diagnose.add("service", _("Service to blame"), _("If it is not the alert's own."))
    verify.add("soak", _("Soak"), _("How long the fix must keep holding, as 10m."))
    verify.add("cooldown", _("Cooldown"), _("For this long afterwards, a person is asked first."))
    escalate.add("escalate", _("Advice for the person who takes over"), long=True)
    return {
        "about": about,
        "detect": detect,
        "diagnose": diagnose,
        "verify": verify,
        "escalate": escalate,
    }


def _failure_modes() -> dict[str, list[str]]:
    """By technology."""
    modes = {
        str(integrations()[name].title): sorted({sign.failure_mode for sign in known.signs})
        for name, known in knowledge().items()
    }
    return {title: modes[title] for title in sorted(modes, key=str.casefold) if modes[title]}


def node_inputs(node: Node) -> list[Input]:
    match node.kind:
        case "check":
            return _check(node.path, node.data)
        case "condition":
            return _check(f"{node.path}.condition", as_mapping(node.data["condition"]))
        case "action":
            return _action(node.path, node.data)
        case "parameter":
            use = _("Other fields use it as ${params.NAME}.")
            name = Input(node.path, _("Name"), node.title, use, kind="name", required=True)
            return [name, *_from_schema(Parameter, node.path, node.data, scalars=("default",))]
        case "human":
            inputs = _Inputs(node.path, node.data)
            inputs.add("human", _("What the person is asked to do"), required=True, long=True)
            inputs.add(
                "timeout", _("Time limit"), _("After it, the step has failed."), placeholder="30m"
            )
            return inputs
    return []


def _check(path: str, check: JsonObject) -> list[Input]:
    inputs = _Inputs(path, check)
    if not (probe := _choose(inputs, "probe", _("Probe"), PROBES)):
        return inputs
    inputs += _from_schema(probe, f"{path}.args", check.get("args"))
    readings = {name: f"{name}: {_(meaning)}" for name, meaning in probe.gives.items()}
    inputs.add("field", _("Reading"), choices=_with_default(readings, check.get("field")))
    comparisons = {it: it for it in get_args(Operator)}
    inputs.add("op", _("Comparison"), choices=_with_default(comparisons, check.get("op")))
    inputs.add(
        "value", _("Value"), _("A number, true, false or text."), kind="scalar", required=True
    )
    inputs.add("name", _("What it means if the check holds"))
    return inputs


def _action(path: str, step: JsonObject) -> list[Input]:
    inputs = _Inputs(path, step)
    if action := _choose(inputs, "action", _("Action"), catalogue()):
        hint = _("By default, the one that fits the blamed resource.")
        inputs.add("target", _("Target"), hint, target_kinds=action.target_kinds)
        inputs += _from_schema(action, f"{path}.args", step.get("args"))
    return inputs


def _choose(inputs: _Inputs, key: str, label: str, options: dict[str, Any]) -> Any:
    """Add a list of probes or actions, and return the one that is chosen."""
    chosen = options.get(as_text(inputs.data.get(key)).strip().lower())
    about = _(" ".join((chosen.__doc__ or "").split())) if chosen else ""
    choices = {"": ""} | {name: name for name in options}
    inputs.add(key, label, about, choices=choices, required=True, redraws=True)
    return chosen


def _with_default(choices: dict[str, str], given: Any) -> dict[str, str]:
    """The first is the default, for which the YAML need say nothing."""
    first = next(iter(choices))
    return {"" if key == first != given else key: label for key, label in choices.items()}


def _from_schema(
    schema: type[BaseModel], path: str, values: Any, scalars: tuple[str, ...] = ()
) -> list[Input]:
    inputs = _Inputs(path, values)
    for name, spec in fields_for(schema).items():
        default = as_text(spec.initial)
        choices = {}
        if isinstance(spec, forms.ChoiceField):
            listed: Any = spec.choices
            choices = {default: default} | {str(key): str(label) for key, label in listed}
        elif isinstance(spec, forms.BooleanField):
            choices = {default: default, "true": "true", "false": "false"}
        inputs.add(
            name,
            str(spec.label),
            str(spec.help_text),
            kind="scalar" if name in scalars else _kind_of(spec),
            required=spec.required,
            placeholder="name: value" if isinstance(spec, forms.JSONField) else default,
            long=isinstance(spec.widget, forms.Textarea),
            choices=choices and _with_default(choices, as_text(inputs.data.get(name))),
            target_kinds=getattr(schema, "target_kinds", ()) if name == "target" else (),
        )
    return inputs


def _kind_of(spec: forms.Field) -> InputKind:
    if isinstance(spec, forms.IntegerField | forms.BooleanField):
        return "scalar"
    if isinstance(spec, forms.JSONField):
        return "mapping"
    return "lines" if isinstance(spec, LinesField) else "text"
