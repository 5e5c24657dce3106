from typing import Any

from django.db import models

from aiops.config.records import ItemError, Records, under
from aiops.config.values import ModelField, stored_value
from aiops.core.types import JsonObject
from runbooks.models import AllowedRunbook, Runbook

_NAME: Any = Runbook._meta.get_field("name")


class AllowedRunbooks(Records):
    """An item's `name` is its runbook's, which need not exist yet and may have been renamed."""

    extra_keys = ("name",)

    @property
    def fields(self) -> dict[str, ModelField]:
        return {name: field for name, field in super().fields.items() if name != "runbook"}

    def find(self, item: JsonObject) -> models.Model:
        with under("name"):
            name = stored_value(_NAME, item.get("name"))
        if not name:
            raise ItemError("required, but missing", "name")
        if len(name) > _NAME.max_length:
            raise ItemError(f"at most {_NAME.max_length} characters", "name")
        runbook = Runbook.objects.named(name) or Runbook(name=name)
        entry = AllowedRunbook.objects.filter(runbook=runbook.pk or 0).first()
        return entry or AllowedRunbook(runbook=runbook)

    def read(self, record: Any) -> JsonObject:
        values = super().read(record)
        return {"name": values.pop("runbook")} | values

    def write(self, record: Any, item: JsonObject) -> None:
        if record.runbook_id is None:
            record.runbook = Runbook.objects.create(name=record.runbook.name)
        super().write(record, item)
