from collections.abc import Sequence
from typing import Annotated

from django.utils.translation import gettext as _
from pydantic import Field, StrictBool, StrictInt

from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.connectors.http import HttpClient, HttpConfig
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.http.targets import EndpointConfig
from incidents.catalog.models import Target
from incidents.evidence.binding import placeholders
from incidents.evidence.probes.targets import lacking
from remediation.actions.base import (
    Action,
    Attempt,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)
from remediation.scripts.templates import PLAIN_WORD

# The automation may well hand an argument to a shell.
_Word = Annotated[str, Field(pattern=f"^{PLAIN_WORD}$")]
# Answers that refuse a request outright. Any other may come after the work has begun.
_REFUSALS = {400, 401, 403, 404, 405, 410, 413, 415, 422, 429}


class CallWebhook(Action):
    """Asks a registered automation endpoint for one of its operations. It cannot be undone."""

    name = "call_webhook"
    target_kinds = (Target.Kind.ENDPOINT,)
    base_risk = Risk.MEDIUM

    operation: str = Field(max_length=200, description="One that the target lists.")
    arguments: dict[_Word, StrictBool | StrictInt | _Word] = Field({}, max_length=20)

    @classmethod
    def suits(cls, target: Target) -> bool:
        config = EndpointConfig.model_validate(target.config)
        return config.webhook_path is not None and bool(config.operations)

    def lacks(self, targets: Sequence[Target]) -> str:
        configs = (EndpointConfig.model_validate(target.config) for target in targets)
        if any(placeholders(self.operation)) or any(
            self.operation in c.operations for c in configs
        ):
            return ""
        return _("No target that it could run on has the operation %r.") % self.operation

    def snapshot(self, target: Target) -> Snapshot:
        config = EndpointConfig.model_validate(target.config)
        if config.webhook_path is None:
            raise lacking(target, "webhook_path")
        if self.operation not in config.operations:
            offered = ", ".join(config.operations) or "none"
            raise RefusedError(
                _("%(target)s has no operation %(operation)r. It has: %(offered)s.")
                % {"target": target, "operation": self.operation, "offered": offered}
            )
        server = HttpConfig.model_validate(target.writer().config).url
        return Snapshot({"server": server, "path": config.webhook_path})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return Preview(
            recorded(
                "Ask %(server)s%(path)s for %(operation)s.",
                server=snapshot.bound["server"],
                path=snapshot.bound["path"],
                operation=self.operation,
            ),
            items=[f"{name} = {value}" for name, value in self.arguments.items()],
        )

    def apply(self, attempt: Attempt) -> Result:
        target = attempt.target
        body = self.model_dump() | {"target": target.name, "idempotency_key": attempt.key}
        with NotAppliedError.instead_of(ConnectorError, RefusedError):
            client = HttpClient(target.writer())
        with NotAppliedError.instead_of(UnreachableError):
            reply = client.request(
                "POST",
                attempt.approved.bound["path"],
                headers={"Idempotency-Key": attempt.key},
                json=body,
                max_bytes=500,
            )
        answer = recorded(
            "%(target)s answered HTTP %(status)s. %(text)s",
            target=target,
            status=reply.status,
            text=reply.text,
        ).strip()
        if reply.status in _REFUSALS:
            raise NotAppliedError(answer)
        if not 200 <= reply.status < 300:
            raise ConnectorError(answer)
        return Result(answer)
