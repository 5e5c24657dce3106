from django.utils.translation import gettext_lazy
from pydantic import Field

from aiops.connectors.http import UrlPath
from aiops.core.types import Schema
from incidents.catalog.target_kinds import TargetKind


class EndpointConfig(Schema):
    path: UrlPath = Field("", description="What the http probe gets, below the connection's URL.")
    other_paths: list[UrlPath] = Field([], description="What else the http probe may get.")
    webhook_path: UrlPath | None = Field(None, description="Where call_webhook posts.")
    operations: list[str] = Field([], description="What call_webhook may ask for.")


ENDPOINT = TargetKind("endpoint", gettext_lazy("HTTP endpoint"), EndpointConfig, ("http",))
