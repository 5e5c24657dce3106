"""JSON to a site's own endpoint, signed so that it can tell who sent it and when."""

import hmac
import json
import time

from pydantic import Field, HttpUrl

from aiops.connectors import sending
from aiops.core.types import Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update


class Secrets(Schema):
    url: HttpUrl
    signing_secret: str = Field(min_length=16)


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    incident = update.card.model_dump(mode="json", exclude={"buttons"})
    incident["sections"] = dict(update.card.sections)
    content = {"id": update.key, "page": update.rings, "news": update.news, "incident": incident}
    body, timestamp = json.dumps(content).encode(), str(int(time.time()))
    signature = hmac.digest(
        secrets.signing_secret.encode(), f"{timestamp}.".encode() + body, "sha256"
    )
    headers = {
        "Content-Type": "application/json",
        "X-AIOps-Timestamp": timestamp,
        "X-AIOps-Signature": f"sha256={signature.hex()}",
    }
    sending.send("POST", str(secrets.url), content=body, headers=headers)
    return ""
