from collections.abc import Iterator

from django.utils.translation import gettext_lazy
from pydantic import Field

from aiops.connectors.http import UrlPath
from aiops.core.types import Schema
from incidents.catalog.models import Target
from incidents.catalog.target_identity import address_of
from incidents.catalog.target_kinds import TargetKind


class EndpointConfig(Schema):
    path: UrlPath = Field("", description="What the http probe gets, below the connection's URL.")
    other_paths: list[UrlPath] = Field([], description="What else the http probe may get.")
    webhook_path: UrlPath | None = Field(None, description="Where call_webhook posts.")
    operations: list[str] = Field([], description="What call_webhook may ask for.")


def _identity(target: Target) -> Iterator[tuple[str, ...]]:
    """One gateway or one webhook may serve many services, so an address alone says too little."""
    config = EndpointConfig.model_validate(target.config)
    hook = (config.webhook_path or "").rstrip("/")
    yield "endpoint", address_of(target.connection) + config.path.rstrip("/"), hook
    if hook and target.write_connection and target.component:
        served = target.component, target.host, target.instance, *target.resource.place
        yield "webhook", address_of(target.write_connection) + hook, *served


ENDPOINT = TargetKind(
    "endpoint", gettext_lazy("HTTP endpoint"), EndpointConfig, ("http",), identity=_identity
)
