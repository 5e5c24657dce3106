"""The texts that carry no mark, so `makemessages` cannot find them. Django has to be set up."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import yaml
from django.apps import apps
from django.utils import translation

from aiops.commands.base import Command
from aiops.console.schema_forms import fields_for
from aiops.core.labels import is_ours, labels_of
from aiops.core.language import ACTOR, BUILT_IN_ACTORS, FAILURE_MODE
from incidents.evidence.columns import COLUMN, COLUMNS
from incidents.evidence.probes import PROBES
from incidents.investigation.look.signs import knowledge
from remediation.actions import catalogue
from runbooks.wording import reworded

ROOT = Path(__file__).resolve().parents[1]


class Text(NamedTuple):
    message: str
    context: str = ""


def unmarked_texts() -> dict[Text, str]:
    """Each with one place where it is used."""
    with translation.override(None):
        found = [
            *_in_library(),
            *_in_signs(),
            *_in_schemas(),
            *_in_models(),
            *_stored_words(),
        ]
    return {text: place for text, place in found if text.message}


def _stored_words() -> Iterator[tuple[Text, str]]:
    yield from ((Text(name, context=ACTOR), "actors") for name in BUILT_IN_ACTORS)
    yield from ((Text(name, context=COLUMN), "evidence tables") for name in COLUMNS)


def _in_models() -> Iterator[tuple[Text, str]]:
    for model in filter(is_ours, apps.get_models()):
        for owner, name in labels_of(model):
            yield Text(str(getattr(owner, name))), model._meta.label


def _in_library() -> Iterator[tuple[Text, str]]:
    for path in ROOT.glob("aiops/integrations/*/runbooks/*.yaml"):
        prose: list[str] = []
        body, place = yaml.safe_load(path.read_bytes()), str(path.relative_to(ROOT))
        reworded(body, prose.append)
        yield from ((Text(words.strip()), place) for words in prose)
        yield Text(body["diagnose"]["failure_mode"], context=FAILURE_MODE), place


def _in_signs() -> Iterator[tuple[Text, str]]:
    for name, known in knowledge().items():
        place = f"aiops/integrations/{name}/signs.yaml"
        yield from ((Text(words), place) for words in (known.when_well, known.to_see_more))
        for sign in known.signs:
            yield from ((Text(words), place) for words in (sign.says, sign.advice))
            yield Text(sign.failure_mode, context=FAILURE_MODE), place


def _descendants(base: type[Command]) -> Iterator[type[Command]]:
    for child in base.__subclasses__():
        yield child
        yield from _descendants(child)


def _place(schema: type) -> str:
    own = schema.__module__.startswith("aiops.integrations.")
    return f"{schema.__module__.replace('.', '/')}.py" if own else schema.__name__


def _in_schemas() -> Iterator[tuple[Text, str]]:
    # It imports every command.
    import_module("aiops.urls")
    for probe in filter(is_ours, PROBES.values()):
        yield from ((Text(meaning), _place(probe)) for meaning in probe.gives.values())
    described = [*PROBES.values(), *catalogue().values()]
    for schema in filter(is_ours, described):
        yield Text(" ".join((schema.__doc__ or "").split())), _place(schema)
    for schema in filter(is_ours, [*described, *_descendants(Command)]):
        for field in fields_for(schema).values():
            options = [label for _value, label in getattr(field, "choices", [])]
            for words in (field.label, field.help_text, *options):
                yield Text(str(words)), _place(schema)
