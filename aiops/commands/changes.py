"""Deploy pipelines report what they have changed."""

from pydantic import AwareDatetime, Field

from aiops.commands.base import Command, Line, Text
from aiops.core.roles import Actor
from incidents.catalog.changes import record_change
from incidents.catalog.models import Change
from incidents.catalog.resource import RESOURCE_PARTS, Resource


class ChangeReport(Command):
    """Name at least one of `service`, `node` and `host`."""

    summary: Text
    service: Line = ""
    node: Line = ""
    host: Line = ""
    cluster: Line = ""
    namespace: Line = ""
    environment: Line = Field("", description="By default, it counts in every environment.")
    at: AwareDatetime | None = Field(None, description="By default, now.")
    kind: Line = "deploy"
    author: Line = ""
    url: Text = ""
    key: Line = Field("", description="Your id for it. A repeat is stored once, and answers 200.")

    def run(self, actor: Actor) -> tuple[Change, bool]:
        """The change, and whether it is new."""
        fields = self.model_dump()
        resource = Resource(*(fields.pop(part, "") for part in (*RESOURCE_PARTS, "environment")))
        return record_change(resource=resource, actor=actor, **fields)
