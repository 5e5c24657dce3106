from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from unfold.sites import UnfoldAdminSite

from aiops.console.backends import is_admin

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
