from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from aiops.accounts.models import ApiToken
from aiops.accounts.scopes import TokenScope
from aiops.accounts.tokens import issue_token
from aiops.audit.admin_base import AuditedAdmin, admin_actor
from aiops.core import clock
from aiops.core.roles import Role


class ApiTokenForm(forms.ModelForm[ApiToken]):
    scopes = forms.MultipleChoiceField(
        label=gettext_lazy("Scopes"),
        choices=TokenScope,
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
        help_text=gettext_lazy("With none ticked, it can do all that its role allows."),
    )

    def clean_expires_at(self) -> Any:
        if (at := self.cleaned_data["expires_at"]) and at <= clock.now():
            raise forms.ValidationError(_("This time has passed."))
        return at


@admin.register(ApiToken)
class ApiTokenAdmin(AuditedAdmin):
    """A token is made and deleted, never changed: its holder's rights stay what was agreed."""

    form = ApiTokenForm
    list_display = ["name", "role", "user", "scopes", "last_used_at", "expires_at"]
    list_select_related = ["user"]
    search_fields = ["name"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.secret = issue_token(
            obj.name,
            Role(obj.role),
            actor=admin_actor(request),
            user=obj.user,
            expires_at=obj.expires_at,
            scopes=obj.scopes,
        )
        obj.pk = ApiToken.objects.get(name=obj.name).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """Issuing has written the audit entry."""

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        context = self.admin_site.each_context(request) | {"title": obj.name, "token": obj}
        return TemplateResponse(request, "admin/core/token_issued.html", context)
