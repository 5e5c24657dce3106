from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from unfold.sites import UnfoldAdminSite

from aiops.console.backends import is_admin


class GovernanceSite(UnfoldAdminSite):
    index_title = "Governance"

    def has_permission(self, request: HttpRequest) -> bool:
        return is_admin(request.user)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """There is one login page, the console's."""
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied("The admin pages need the admin role.")
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
