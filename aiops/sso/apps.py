from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LoginConfig(AppConfig):
    name = "aiops.sso"
    # Its tables, its migrations and sealed audit entries go by this.
    label = "login"
    verbose_name = _("Single sign-on")
