"""The OpenAPI description, and the page on which to browse and try it."""

from functools import cache
from typing import Any

from csp.decorators import csp_update
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator

from aiops.api.authentication import scope_for

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}


def add_errors_and_scopes(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            operation["responses"]["4XX"] = {"description": "A refusal", "content": _ERROR}
            about = operation.get("description", "")
            if "summary" not in operation:
                # The docs list each operation by its summary: a docstring's first sentence.
                first, _stop, about = " ".join(about.split()).partition(". ")
                operation["summary"] = first.removesuffix(".")
            scope = f"Scope: `{scope_for(method.upper(), path)}`."
            operation["description"] = f"{about}\n\n{scope}".strip()
    for component in result["components"]["schemas"].values():
        for field in component.get("properties", {}).values():
            if {} in field.get("oneOf", []):
                # Any JSON, or null: but null would be both, and so not "one of" them.
                del field["oneOf"]
    # The insights give seconds, which pydantic's description does not follow.
    result["components"]["schemas"]["Timing"]["properties"]["median"] = {"type": ["number", "null"]}
    return result


class MadeOnce(SchemaGenerator):
    """Making the description takes a second, and anyone may ask for it."""

    def get_schema(self, request: Any = None, public: bool = False) -> dict[str, Any]:
        return _description()


@cache
def _description() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


# Swagger UI's icons are data: addresses.
@csp_update({"img-src": ["'self'", "data:"]})
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
