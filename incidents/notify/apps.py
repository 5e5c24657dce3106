from django.apps import AppConfig


class NotifyConfig(AppConfig):
    name = "incidents.notify"
    verbose_name = "Paging"
