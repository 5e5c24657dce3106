from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin as DjangoUserAdmin
from django.contrib.auth.models import Group, User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import (
    UnfoldAdminCheckboxSelectMultipleWidget,
    UnfoldAdminSelectWidget,
    UnfoldBooleanSwitchWidget,
)

from aiops.accounts.access import access_of, end_access, set_access
from aiops.accounts.logins import record_new_password
from aiops.audit.admin_base import AuditedAdmin, admin_actor
from aiops.core.roles import Role
from incidents.catalog.models import Team

admin.site.unregister([Group, User])


class AccessFields(forms.ModelForm[User]):
    role = forms.ChoiceField(
        label=_("Role"),
        choices=Role,
        widget=UnfoldAdminSelectWidget,
        help_text=_(
            "A viewer reads, a responder works on incidents, an approver also approves "
            "fixes, and an admin also configures."
        ),
    )
    teams = forms.ModelMultipleChoiceField(
        Team.objects.all(),
        label=_("Teams"),
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
    )
    confined = forms.BooleanField(
        label=_("Confined to these teams"),
        required=False,
        widget=UnfoldBooleanSwitchWidget,
        help_text=_("Sees only their incidents. Never applies to an admin."),
    )


class AddForm(AccessFields, UserCreationForm):
    pass


class ChangeForm(AccessFields, UserChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update(access_of(self.instance), teams=list(self.instance.teams.all()))
        if hasattr(self.instance, "identity"):
            self.fields["role"].help_text = _("Their groups set the role and teams at each login.")

    def clean(self) -> None:
        super().clean()
        stays_admin = self.cleaned_data.get("role") == Role.ADMIN and self.cleaned_data["is_active"]
        if self.instance == self.editor and not stays_admin:
            raise forms.ValidationError(
                _("You would lock yourself out. Ask another admin to do it.")
            )


@admin.register(User)
class UserAdmin(DjangoUserAdmin, AuditedAdmin):  # type: ignore[misc]
    add_form, form, change_password_form = AddForm, ChangeForm, AdminPasswordChangeForm
    add_fieldsets = (
        (None, {"fields": ["username", "password1", "password2"]}),
        (_("Access"), {"fields": ["role", "teams", "confined"]}),
    )
    fieldsets = (
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        (_("Access"), {"fields": ["role", "teams", "confined", "is_active"]}),
    )
    list_display = ["username", "email", "role", "single_sign_on", "is_active", "last_login"]
    list_filter = ["profile__role", "teams", "is_active"]
    list_select_related = ["profile", "identity"]

    @admin.display(boolean=True, description=_("Single sign-on"))
    def single_sign_on(self, user: User) -> bool:
        return hasattr(user, "identity")

    @admin.display(description=_("Role"))
    def role(self, user: User) -> StrOrPromise:
        if user.is_superuser:
            return Role.ADMIN.label
        return Role(user.profile.role if hasattr(user, "profile") else Role.VIEWER).label

    def get_form(self, request: HttpRequest, obj: Any = None, **options: Any) -> Any:  # type: ignore[override]
        form: Any = super().get_form(request, obj, **options)
        form.editor = request.user
        return form

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Approvals, reviews and the audit trail go by name, so a used name is never freed."""
        return obj is None or (obj != request.user and obj.last_login is None)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["username"] if obj else []

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        data = form.cleaned_data
        # In either direction: the user may have been deactivated by other means.
        if "is_active" in form.changed_data:
            end_access(form.instance, actor=admin_actor(request))
        set_access(
            form.instance,
            Role(data["role"]),
            data["teams"],
            confined=data["confined"],
            actor=admin_actor(request),
        )

    @transaction.atomic
    def user_change_password(
        self, request: HttpRequest, id: str, form_url: str = ""
    ) -> HttpResponse:
        if hasattr(user := self.get_object(request, id), "identity"):
            # It would still let them in after the provider has dropped them.
            raise PermissionDenied(_("A user of single sign-on has no password here."))
        response = super().user_change_password(request, id, form_url)
        if response.status_code == 302:
            record_new_password(user, by=admin_actor(request).name)
        return response
