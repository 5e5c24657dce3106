import ast
import tomllib

from django.apps import apps

from aiops.core.labels import PACKAGES
from incidents.diagram import mermaid
from tests.support.paths import ROOT


def layer_of(model):
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    for depth, layer in enumerate(layers):
        if any(f"{model.__module__}.".startswith(f"{name.strip()}.") for name in layer.split("|")):
            return depth
    assert model.__module__.split(".")[0] in ("django", "axes", "allauth"), model
    return len(layers)


def imported_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_foreign_keys_point_only_down_the_layers():
    upwards = [
        f"{model._meta.label}.{field.name}"
        for model in apps.get_models()
        for field in (*model._meta.fields, *model._meta.many_to_many)
        if field.is_relation and layer_of(field.related_model) < layer_of(model)
    ]

    assert upwards == []


def test_commands_and_queries_know_nothing_of_http():
    """import-linter cannot tell one part of Django from another."""
    web = ("django.http", "django.shortcuts", "django.views", "django_filters.rest_framework")
    files = [*ROOT.glob("aiops/commands/**/*.py"), *ROOT.glob("aiops/queries/**/*.py")]

    found = [
        (path.name, name)
        for path in files
        for name in imported_in(ast.parse(path.read_text()))
        if name.startswith(web)
    ]

    assert files and found == []


def test_no_function_imports_our_own_code():
    """But for the command line and `AppConfig.ready`, which have to wait for `django.setup`."""
    found = [
        (str(path.relative_to(ROOT)), name)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        if path.name != "apps.py" and not path.is_relative_to(ROOT / "aiops/cli")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        for name in imported_in(node)
        # The MCP server brings its slow SDK.
        if name.partition(".")[0] in PACKAGES and name != "aiops.api.mcp_server"
    ]

    assert found == []


def test_the_documented_state_diagram_is_the_codes():
    assert f"```mermaid\n{mermaid()}\n```" in (ROOT / "docs/development.md").read_text()
