from itertools import chain, islice
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from unfold.sites import UnfoldAdminSite

from aiops.console.backends import is_admin
from aiops.core import audit_chain
from incidents.integrity import state_problems

MOST_PROBLEMS = 100

# Each section lists apps, or single models that are taken out of their app.
SECTIONS = {
    "Alerts": ["alerts"],
    "Paging": ["notify"],
    "Catalogue": ["connectors", "catalog"],
    "Investigation": ["runbooks", "investigation", "learning"],
    "Remediation": ["remediation", "commands"],
    "Access": ["auth", "core.apitoken"],
    "Records": ["incidents", "core"],
}
_SECTION_OF = {label: section for section, labels in SECTIONS.items() for label in labels}


class GovernanceSite(UnfoldAdminSite):
    index_title = "Governance"

    def has_permission(self, request: HttpRequest) -> bool:
        return is_admin(request.user)

    def extra_urls(self) -> list[URLPattern]:
        return [path("verify-audit/", self.admin_view(self.verify_audit), name="verify_audit")]

    def verify_audit(self, request: HttpRequest) -> HttpResponse:
        problems = None
        if request.method == "POST":
            found = chain(
                audit_chain.problems(request.POST.get("head", "").strip()), state_problems()
            )
            problems = list(islice(found, MOST_PROBLEMS))
        context = {
            "title": "Verify the audit log",
            "problems": problems,
            "head": audit_chain.head(),
        }
        return TemplateResponse(
            request, "admin/core/verify.html", self.each_context(request) | context
        )

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Grouped by what an admin has come to do. A plug-in's app keeps its own name."""
        apps = super().get_app_list(request, app_label)
        if app_label:
            return apps
        sections: dict[str, Any] = dict.fromkeys(SECTIONS)
        for app in apps:
            for entry in app["models"]:
                own = _SECTION_OF.get(app["app_label"], app["name"])
                name = _SECTION_OF.get(entry["model"]._meta.label_lower, own)
                sections[name] = sections.get(name) or app | {"name": name, "models": []}
                sections[name]["models"].append(entry)
        if records := sections["Records"]:
            verify = {"name": "Verify the audit log", "admin_url": reverse("admin:verify_audit")}
            records["models"].append(verify)
        return list(filter(None, sections.values()))

    def get_sidebar_list(self, request: HttpRequest) -> list[Any]:
        def link(title: str, url: str) -> dict[str, Any]:
            active = url != "/" and request.path.startswith(url)
            return {"title": title, "link": url, "active": active, "has_permission": True}

        return [{"items": [link("Back to the console", "/")]}] + [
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
            raise PermissionDenied("The admin pages need the admin role.")
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
