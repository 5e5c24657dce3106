from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _

from aiops.operations import change_counter


class OperationsConfig(AppConfig):
    name = "aiops.operations"
    verbose_name = _("Operations")

    def ready(self) -> None:
        post_migrate.connect(change_counter.install, sender=self)
