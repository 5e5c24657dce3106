from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FollowUpsConfig(AppConfig):
    name = "incidents.followups"
    verbose_name = _("Follow-ups")
