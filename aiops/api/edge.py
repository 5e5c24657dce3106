"""The outermost middleware."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from aiops.core import logs

Respond = Callable[[HttpRequest], HttpResponse]

_MONITORING_PATHS = {"/healthz", "/readyz", "/metrics"}


def monitoring(get_response: Respond) -> Respond:
    """A kubelet, a load balancer and Prometheus call a process at its own address, without TLS.

    So they are answered before the host's name is checked, and are never redirected.
    """

    def respond(request: HttpRequest) -> HttpResponse:
        if request.path_info.removesuffix("/") not in _MONITORING_PATHS:
            return get_response(request)
        request.resolver_match = resolve(request.path_info)
        response = request.resolver_match.func(request)
        return response.render() if hasattr(response, "render") else response

    return respond


def log_subject(get_response: Respond) -> Respond:
    def respond(request: HttpRequest) -> HttpResponse:
        with logs.about(incident=logs.incident_in_path(request.path)):
            return get_response(request)

    return respond
