from collections.abc import Callable
from functools import wraps
from typing import Any

from csp.decorators import csp_update
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from unfold.sites import UnfoldAdminSite

from aiops.accounts.access import is_admin
from aiops.audit import chain
from aiops.audit.models import AuditEntry
from aiops.console.what_if import what_if_context
from aiops.core.errors import RefusedError
from aiops.queries import cut_offs
from incidents.integrity import verify

# Each section lists apps, or single models that are taken out of their app.
SECTIONS = {
    gettext_noop("Records"): ["incidents", "operations", "core"],
    gettext_noop("Alerts"): ["alerts"],
    gettext_noop("Paging"): ["notify"],
    gettext_noop("Catalogue"): ["connectors", "catalog"],
    gettext_noop("Investigation"): ["runbooks", "investigation", "learning"],
    gettext_noop("Remediation"): ["remediation", "commands"],
    gettext_noop("Access"): ["auth", "core.apitoken", "login"],
    gettext_noop("Site"): ["core.localesettings", "incidents.lifecyclesettings"],
}
_SECTION_OF = {label: section for section, labels in SECTIONS.items() for label in labels}
# django-unfold's Alpine.js evaluates its attributes as code, and its icons are data: addresses.
_LOOSENED = {"script-src": ["'self'", "'unsafe-eval'"], "img-src": ["'self'", "data:"]}


class GovernanceSite(UnfoldAdminSite):
    # The admin classes lie below what knows this, so they ask their site.
    cut_off_by_change = staticmethod(cut_offs.by_change)
    cut_off_by_deletion = staticmethod(cut_offs.by_deletion)

    def has_permission(self, request: HttpRequest) -> bool:
        return is_admin(request.user)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            if "%00" in request.get_full_path():
                raise BadRequest("An address cannot hold a NUL character.")
            return view(request, *args, **kwargs)

        return csp_update(_LOOSENED)(super().admin_view(checked, cacheable))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        """The colours come as a style sheet, since no inline style is allowed."""
        context = super().each_context(request)
        del context["colors"]
        context["styles"] = [reverse("admin:theme"), *context["styles"]]
        return context

    def extra_urls(self) -> list[URLPattern]:
        return [
            path("verify-audit/", self.admin_view(self.verify_audit), name="verify_audit"),
            path(
                "remediation/policysettings/what-if/",
                self.admin_view(self.what_if),
                name="remediation_what_if",
            ),
            path("theme.css", self.admin_view(self.theme, cacheable=True), name="theme"),
        ]

    def theme(self, request: HttpRequest) -> HttpResponse:
        colours = "".join(
            f"--color-{name}-{shade}: {value};"
            for name, shades in super().each_context(request)["colors"].items()
            for shade, value in shades.items()
        )
        headers = {"Cache-Control": "private, max-age=3600"}
        return HttpResponse(f":root {{{colours}}}", "text/css", headers=headers)

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        changes = AuditEntry.objects.filter(kind=AuditEntry.Kind.CONFIGURATION).order_by("-at")
        return super().index(request, {"title": _("Governance"), "entries": changes[:5]})

    def what_if(self, request: HttpRequest) -> HttpResponse:
        context = self.each_context(request) | what_if_context(request)
        return TemplateResponse(request, "admin/remediation/what_if.html", context)

    def verify_audit(self, request: HttpRequest) -> HttpResponse:
        context: dict[str, Any] = {"title": _("Verify the audit log")}
        if request.method == "POST":
            try:
                problems = verify(request.POST.get("head", ""))
            except RefusedError as error:
                problems = [str(error)]
            context |= {"problems": problems, "whole": not problems}
        context |= self.each_context(request) | {"head": chain.head()}
        return TemplateResponse(request, "admin/core/verify.html", context)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("console:password")

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Grouped by what an admin has come to do. A plug-in's app keeps its own name."""
        if app_label:
            return super().get_app_list(request, app_label)
        if not hasattr(request, "admin_sections"):
            # A page asks for it several times.
            request.admin_sections = self._sections(super().get_app_list(request))  # type: ignore[attr-defined]
        return request.admin_sections  # type: ignore[attr-defined]

    def _sections(self, apps: list[Any]) -> list[Any]:
        sections: dict[str, Any] = dict.fromkeys(SECTIONS)
        for app in apps:
            for entry in app["models"]:
                own = _SECTION_OF.get(app["app_label"], str(app["name"]))
                name = _SECTION_OF.get(entry["model"]._meta.label_lower, own)
                sections[name] = sections.get(name) or app | {"name": _(name), "models": []}
                sections[name]["models"].append(entry)
        if records := sections["Records"]:
            check = {"name": _("Verify the audit log"), "admin_url": reverse("admin:verify_audit")}
            records["models"].insert(1, check)
        if access := sections["Access"]:
            access["models"].append({"name": _("API docs"), "admin_url": reverse("api-docs")})
        return list(filter(None, sections.values()))

    def get_sidebar_list(self, request: HttpRequest) -> list[Any]:
        def link(title: str, url: str) -> dict[str, Any]:
            active = url != "/" and request.path.startswith(url)
            return {"title": title, "link": url, "active": active, "has_permission": True}

        return [{"items": [link(_("Back to the console"), "/")]}] + [
            {
                "title": section["name"],
                "collapsible": True,
                "items": [link(entry["name"], entry["admin_url"]) for entry in section["models"]],
            }
            for section in self.get_app_list(request)
        ]

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one login page, the console's."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied(_("The admin pages need the admin role."))
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
