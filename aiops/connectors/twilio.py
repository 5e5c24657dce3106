"""Twilio's REST API, for calls and text messages."""

from typing import Annotated
from xml.etree.ElementTree import Element, SubElement, tostring

from django.utils.translation import gettext as _
from pydantic import BaseModel, BeforeValidator, Field, HttpUrl

from aiops.connectors import sending
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.core.types import Schema

# Even if every character needs escaping, a call's instructions stay under Twilio's 4,000.
_MOST_SPOKEN = 600


def phone_number(written: object) -> str:
    """In E.164 form."""
    number = "".join(part for part in str(written) if part not in " -.()")
    digits = number.removeprefix("+")
    if not (number[:1] == "+" and digits.isascii() and digits.isdecimal() and digits[0] != "0"):
        digits = ""
    if not 7 <= len(digits) <= 15:
        raise ValueError(_('write the number with its country code, as "+4915112345678"'))
    return number


class Config(Schema):
    account_sid: str = Field(pattern=r"^AC[0-9a-fA-F]{32}$")
    from_number: Annotated[str, BeforeValidator(phone_number)]
    url: HttpUrl = HttpUrl("https://api.twilio.com")


class Secrets(Schema):
    auth_token: str = Field(min_length=1)


class _Answer(BaseModel):
    sid: str = ""
    # A word for a resource, and the HTTP status for an error.
    status: str | int = ""
    code: int | None = None
    message: str | None = None


class Twilio:
    def __init__(self, connection: Connection) -> None:
        self._config = Config.model_validate(connection.config)
        self._token = Secrets.model_validate(connection.secrets()).auth_token

    def check(self) -> str:
        if (status := self._ask("GET", ".json").status) != "active":
            raise ConnectorError(_("The Twilio account is %(status)s.") % {"status": status})
        return _("Twilio accepts the account.")

    def call(self, number: str, text: str, language: str) -> str:
        """Says the text three times. Returns once Twilio has queued the call."""
        twiml = Element("Response")
        spoken = "".join(letter if letter.isprintable() else " " for letter in text[:_MOST_SPOKEN])
        SubElement(twiml, "Say", language=language, loop="3").text = spoken
        return self._create("Calls", To=number, Twiml=tostring(twiml, encoding="unicode"))

    def text(self, number: str, body: str) -> str:
        return self._create("Messages", To=number, Body=body)

    def _create(self, resource: str, **fields: str) -> str:
        form = {"From": self._config.from_number} | fields
        return self._ask("POST", f"/{resource}.json", form).sid

    def _ask(self, method: str, path: str, form: dict[str, str] | None = None) -> _Answer:
        account = self._config.account_sid
        url = f"{str(self._config.url).rstrip('/')}/2010-04-01/Accounts/{account}{path}"
        response = sending.request(method, url, data=form, auth=(account, self._token))
        answer = sending.read(response, _Answer)
        if not (response.is_success and answer.sid):
            raise ConnectorError(
                _("Twilio refused it: %(message)s (error %(code)s).")
                % {"message": answer.message, "code": answer.code or response.status_code}
            )
        return answer


KIND = ConnectionKind("twilio", Config, Secrets, lambda connection: Twilio(connection).check())
