"""A runbook's parameters: typed values, read from the alert."""

from typing import Annotated, Any, Literal, Self

import re2
from django.utils.translation import gettext as _
from pydantic import AfterValidator, Field, FiniteFloat, TypeAdapter, model_validator

from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject, Schema
from incidents.catalog.resource import RESOURCE_PARTS
from incidents.evidence.binding import PARAMETERS, PLACEHOLDER, values_of
from incidents.evidence.probes.base import Scope

Value = bool | int | float | str

_TYPES: dict[str, TypeAdapter[Any]] = {
    "string": TypeAdapter(str, config={"coerce_numbers_to_str": True}),
    "integer": TypeAdapter(int),
    "number": TypeAdapter(FiniteFloat),
    "boolean": TypeAdapter(bool),
}
_QUIET = re2.Options()
_QUIET.log_errors = False


def _known_source(source: str) -> str:
    if source and source not in RESOURCE_PARTS and not re2.fullmatch(r"labels\.[^{}\s]+", source):
        raise ValueError(
            _("use %(resource_parts)s or labels.NAME")
            % {"resource_parts": ", ".join(RESOURCE_PARTS)}
        )
    return source


def _compilable(pattern: str) -> str:
    try:
        re2.compile(pattern, _QUIET)
    except re2.error:
        raise ValueError(_("not a regular expression in RE2's syntax")) from None
    return pattern


class Parameter(Schema):
    """A value that the runbook reads from the alert, and uses as ${params.NAME}."""

    source: Annotated[str, AfterValidator(_known_source)] = Field(
        "", description="A part of the alert's resource, as service, or labels.NAME."
    )
    type: Literal["string", "integer", "number", "boolean"] = "string"
    default: Value | None = Field(None, description="For an alert that gives no value.")
    pattern: Annotated[str, AfterValidator(_compilable)] = Field(
        "", max_length=500, description="A regular expression that the whole value must match."
    )
    minimum: FiniteFloat | None = None
    maximum: FiniteFloat | None = None

    @model_validator(mode="after")
    def _can_have_a_value(self) -> Self:
        if not self.source and self.default is None:
            raise ValueError(_("give a source, a default or both"))
        if (self.minimum, self.maximum) != (None, None) and self.type in ("string", "boolean"):
            raise ValueError(_("minimum and maximum need the type integer or number"))
        if self.default is not None and self.read(self.default) is None:
            raise ValueError(_("the default does not fit the type, the pattern or the range"))
        return self

    def read(self, given: Value) -> Value | None:
        """None if it is of another type, or out of bounds."""
        try:
            value = _TYPES[self.type].validate_python(given)
        except ValueError:
            return None
        unfit = (
            (self.pattern and not re2.fullmatch(self.pattern, str(given)))
            or (self.minimum is not None and value < self.minimum)
            or (self.maximum is not None and value > self.maximum)
        )
        return None if unfit else value


def fill_parameters(body: JsonObject, parameters: dict[str, Parameter], scope: Scope) -> JsonObject:
    """Raises RefusedError if the alert gives a parameter no fitting value.

    Text from the alert becomes the placeholder of its source, so that each probe still escapes it.
    """
    known, values, spellings = values_of(scope), {}, {}
    for name, parameter in parameters.items():
        given = known.get(parameter.source) or parameter.default
        if given is None:
            raise RefusedError(_("The alert gives no value for the parameter %s.") % name)
        if (value := parameter.read(given)) is None:
            raise RefusedError(
                _("The alert's %(source)s does not fit the parameter %(name)s.")
                % {"source": parameter.source, "name": name}
            )
        from_alert = isinstance(value, str) and known.get(parameter.source)
        values[PARAMETERS + name] = value
        spellings[PARAMETERS + name] = f"${{{parameter.source}}}" if from_alert else value

    def fill(item: Any, by: JsonObject, typed: bool) -> Any:
        match item:
            case str():
                if typed and (whole := PLACEHOLDER.fullmatch(item)):
                    return by.get(whole[1], item)
                return PLACEHOLDER.sub(lambda found: str(by.get(found[1], found[0])), item)
            case list():
                return [fill(each, by, typed) for each in item]
            case dict():
                return {
                    # What a check compares with is no query, and nothing fills it later.
                    key: fill(each, values, typed=True)
                    if key == "value" and not typed
                    else fill(each, by, typed or key == "args")
                    for key, each in item.items()
                }
        return item

    return fill(body, spellings, typed=False)
