from django.contrib import admin
from django.urls import include, path

admin.autodiscover()

handler400 = "aiops.api.errors.bad_request"
handler404 = "aiops.api.errors.not_found"
handler500 = "aiops.api.errors.server_error"

urlpatterns = [
    path("", include("aiops.api.urls")),
    path("", include("aiops.sso.urls")),
    path("admin/", admin.site.urls),
    path("", include("aiops.console.urls")),
]
