"""Scrape targets and exporters: what tells a dead service from a dead exporter."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration

integration = Integration(name="exporters", title=gettext_lazy("Scrape targets and exporters"))
