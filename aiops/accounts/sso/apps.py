from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class LoginConfig(AppConfig):
    name = "aiops.accounts.sso"
    verbose_name = _("Single sign-on")
