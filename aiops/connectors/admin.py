from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters
from unfold.decorators import action

from aiops.audit import trail
from aiops.audit.admin_base import AuditedAdmin, admin_actor
from aiops.connectors import health
from aiops.connectors.forms import ConnectionForm
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.core.language import recorded

# Their names go into an address.
_MOST_SHOWN = 100
_TEST_BUTTON = "connectors_connection_save_and_test"


@admin.register(Connection)
@method_decorator(sensitive_post_parameters("new_secrets"), name="changeform_view")
class ConnectionAdmin(AuditedAdmin):
    form = ConnectionForm
    list_display = ["name", "kind", "access", "works", "checked_at", "last_error"]
    list_filter = ["kind", "access"]
    search_fields = ["name"]
    actions = ["test_selected"]
    actions_submit_line = ["save_and_test"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        stored = ["kind", "access", "accepts", "has_stored_secrets", "checked_at", "last_error"]
        return stored if obj else []

    @admin.display(boolean=True, description=_("Works"))
    def works(self, connection: Connection) -> bool | None:
        return not connection.last_error if connection.checked_at else None

    @admin.display(boolean=True, description=_("Has stored secrets"))
    def has_stored_secrets(self, connection: Connection) -> bool:
        return bool(connection.encrypted_secrets)

    @admin.display(description=_("Accepts"))
    def accepts(self, connection: Connection) -> str:
        kind = connection_kind(connection.kind)
        config, secrets = (", ".join(s.model_fields) or "-" for s in (kind.config, kind.secrets))
        return _("Config: %(config)s. Secrets: %(secrets)s.") % {
            "config": config,
            "secrets": secrets,
        }

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if {"new_secrets", "remove_secrets"} & set(form.changed_data):
            summary = recorded("Changed the secrets of %(name)s", name=obj)
            actor = admin_actor(request)
            trail.record(trail.Kind.CONFIGURATION, "secrets_changed", actor, summary, subject=obj)

    @action(description=_("Save and test"))
    def save_and_test(self, request: HttpRequest, connection: Connection) -> None:
        health.request_check(connection, actor=admin_actor(request))

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        response = super().response_change(request, obj)
        return _to_results([obj]) if _TEST_BUTTON in request.POST else response

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        response = super().response_add(request, obj, post_url_continue)
        return _to_results([obj]) if _TEST_BUTTON in request.POST else response

    @admin.action(description=_("Test the selected connections"))
    def test_selected(
        self, request: HttpRequest, connections: QuerySet[Connection]
    ) -> HttpResponse:
        for connection in connections:
            health.request_check(connection, actor=admin_actor(request))
        return _to_results(connections)


def _to_results(connections: Iterable[Connection]) -> HttpResponse:
    names = [connection.name for connection in connections][:_MOST_SHOWN]
    return redirect(reverse("console:connection_tests", query={"of": names}))
