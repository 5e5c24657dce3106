from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("", include("aiops.api.urls")),
    path("admin/", admin.site.urls),
    path("", include("aiops.console.urls")),
]
