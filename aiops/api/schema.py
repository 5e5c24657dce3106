"""The OpenAPI description, and the page on which to browse and try it."""

from typing import Any

from csp.decorators import csp_update
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from aiops.api.authentication import scope_for

_ERROR = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}


def add_errors_and_scopes(result: dict[str, Any], **_: Any) -> dict[str, Any]:
    for path, operations in result["paths"].items():
        for method, operation in operations.items():
            operation["responses"]["4XX"] = {"description": "A refusal", "content": _ERROR}
            scope = f"Scope: `{scope_for(method.upper(), path)}`."
            operation["description"] = f"{operation.get('description', '')}\n\n{scope}".strip()
    return result


# Swagger UI's icons are data: addresses.
@csp_update({"img-src": ["'self'", "data:"]})
@require_safe
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
