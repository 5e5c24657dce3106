import tomllib

from django.apps import apps

from incidents.diagram import mermaid
from tests.support.paths import ROOT


def layer_of(model):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    for depth, layer in enumerate(layers):
        if any(f"{model.__module__}.".startswith(f"{name.strip()}.") for name in layer.split(":")):
            return depth
    assert model.__module__.split(".")[0] in ("django", "axes", "allauth"), model
    return len(layers)


def test_foreign_keys_point_only_down_the_layers():
    upwards = [
        f"{model._meta.label}.{field.name}"
        for model in apps.get_models()
        for field in (*model._meta.fields, *model._meta.many_to_many)
        if field.is_relation and layer_of(field.related_model) < layer_of(model)
    ]

    assert upwards == []


def test_the_documented_state_diagram_is_the_codes():
    assert f"```mermaid\n{mermaid()}\n```" in (ROOT / "docs/development.md").read_text()
