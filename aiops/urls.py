from django.contrib import admin
from django.urls import include, path

handler404 = "aiops.api.errors.not_found"

urlpatterns = [
    path("", include("aiops.api.urls")),
    path("admin/", admin.site.urls),
    path("", include("aiops.console.urls")),
]
