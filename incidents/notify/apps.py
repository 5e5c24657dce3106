from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class NotifyConfig(AppConfig):
    name = "incidents.notify"
    verbose_name = _("Paging")

    def ready(self) -> None:
        # These need the app registry, which is not ready when this module is loaded.
        from incidents.notify import models, transports

        models.Channel.validators.append(transports.validate)
