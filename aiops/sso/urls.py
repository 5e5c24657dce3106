from django.urls import re_path

from aiops.sso.views import through_provider

# django-allauth looks its callback up by this name. None of its other routes exists.
urlpatterns = [
    re_path(f"^login/(?P<provider_id>oidc)/{path}$", through_provider, {"step": step}, name=name)
    for path, step, name in (
        ("", "login", "openid_connect_login"),
        ("callback/", "callback", "openid_connect_callback"),
    )
]
