"""Argument lists with typed parameters, written {name}."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import re2
from django.utils.translation import gettext as _
from pydantic import Field, TypeAdapter, field_validator

from aiops.core.errors import RefusedError
from aiops.core.types import Schema
from remediation.scripts import gate

# No leading "-", "+" or "@", which programs read as an option or as a file of options.
PLAIN_WORD = r"[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,199}"

_NAME = r"[a-z][a-z0-9_]*"
_PLACEHOLDER = re.compile(rf"\{{({_NAME})\}}")


class Integer(Schema):
    type: Literal["integer"]
    min: int = Field(0, ge=0)
    max: int

    def text(self, value: str) -> str:
        if not re.fullmatch(r"[0-9]{1,18}", value) or not self.min <= int(value) <= self.max:
            raise ValueError(
                _("a whole number from %(min)s to %(max)s") % {"min": self.min, "max": self.max}
            )
        return str(int(value))


class Choice(Schema):
    type: Literal["choice"]
    choices: list[Annotated[str, Field(pattern=r"^[\w/][\w/.:@-]*$")]] = Field(min_length=1)

    def text(self, value: str) -> str:
        if value not in self.choices:
            raise ValueError(_("one of %(choices)s") % {"choices": ", ".join(self.choices)})
        return value


class Word(Schema):
    type: Literal["word"]
    pattern: str = Field(".*", description="A regular expression for the whole value.")

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re2.compile(pattern)
        except re2.error:
            raise ValueError(_("it is not a regular expression")) from None
        return pattern

    def text(self, value: str) -> str:
        if not re.fullmatch(PLAIN_WORD, value) or ".." in value:
            raise ValueError(
                _("one word of letters, digits and _.:@- that starts with none of .:@-")
            )
        if not re2.fullmatch(self.pattern, value):
            raise ValueError(_("a word that matches %(pattern)s") % {"pattern": self.pattern})
        return value


Parameter = Annotated[Integer | Choice | Word, Field(discriminator="type")]
PARAMETERS: TypeAdapter[dict[str, Parameter]] = TypeAdapter(
    dict[Annotated[str, Field(pattern=f"^{_NAME}$")], Parameter]
)


def check_template(template: Sequence[str], parameters: Mapping[str, Parameter]) -> None:
    gate.check(template)
    for position, word in enumerate(template):
        names = _PLACEHOLDER.findall(word)
        if unknown := [name for name in names if name not in parameters]:
            raise RefusedError(
                _("{%(unknown)s} is not one of the parameters.") % {"unknown": unknown[0]}
            )
        if names and position < gate.fixed_words(template):
            raise RefusedError(
                _("A parameter cannot choose what runs, as in %(word)r.") % {"word": word}
            )
        if word.startswith("-") and _PLACEHOLDER.search(word.partition("=")[0]):
            raise RefusedError(
                _(
                    "A parameter cannot be part of an option's name, as in %(word)r. Write "
                    "--option={name}, or give the value as an argument of its own."
                )
                % {"word": word}
            )


def fill(
    template: Sequence[str], parameters: Mapping[str, Parameter], values: Mapping[str, str | int]
) -> list[str]:
    """Each word of the template stays one argument, and the result passes the gate again."""
    check_template(template, parameters)
    if values.keys() != parameters.keys():
        raise RefusedError(
            _("The script takes exactly: %(parameters)s.")
            % {"parameters": ", ".join(parameters) or _("no parameters")}
        )
    texts = {}
    for name, parameter in parameters.items():
        try:
            texts[name] = parameter.text(str(values[name]))
        except ValueError as wanted:
            raise RefusedError(
                _("The parameter %(name)s must be %(wanted)s.") % {"name": name, "wanted": wanted}
            ) from None
    argv = [_PLACEHOLDER.sub(lambda found: texts[found[1]], word) for word in template]
    gate.check(argv)
    return argv
