from django.apps import AppConfig
from django.db.models.signals import class_prepared, post_migrate
from django.utils.translation import gettext_lazy as _

from aiops.core.configuration import install_triggers
from aiops.core.labels import translate_labels

# Here, because `ready` comes after the models and the admin's forms are made.
class_prepared.connect(translate_labels)


class CoreConfig(AppConfig):
    name = "aiops.core"
    verbose_name = _("Audit and access")

    def ready(self) -> None:
        post_migrate.connect(install_triggers, sender=self)
