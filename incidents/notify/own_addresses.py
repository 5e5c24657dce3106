"""Which Apprise addresses people may give to channels of their own.

Apprise can post to any host, write to the server's syslog or message bus, and read files that a
parameter names. An admin may use all of that; anybody else gets what is listed here.
"""

import re

import apprise
from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError

# These reach only their vendor's servers, whatever the address says.
_VENDORS = "dingtalk discord feishu join lark pbul pover prowl pushplus slack spush tgram wecombot"
# These reach the host that the address names. Each has a form with an s, for TLS.
_HOSTED = "bark gotify json mmost ntfy pushdeer"
_PARAMETERS = "call device expire group level priority retry sound volume"
# No space, comma or second scheme: Apprise would take that for a list of addresses.
_ADDRESS = re.compile(r"([a-z]+)://(?!.*://)[\w.~%+=:@#/-]+(?:\?([\w.=&-]*))?", re.ASCII)


def check_own_address(url: str, hosts: str) -> str:
    """Returns the scheme. `hosts` are those that an admin allows, with spaces between."""
    hosted = [f"{name}{tls}" for name in _HOSTED.split() for tls in ("", "s")]
    if not (found := _ADDRESS.fullmatch(url)):
        raise RefusedError(_("Give one Apprise address, such as ntfy://my-secret-topic."))
    scheme, query = found[1], found[2] or ""
    if scheme not in (*_VENDORS.split(), *hosted):
        raise RefusedError(
            _("Only an admin can add an address of this kind. You can add: %(schemes)s.")
            % {"schemes": ", ".join(sorted(f"{_VENDORS} {_HOSTED}".split()))}
        )
    if {pair.partition("=")[0] for pair in query.split("&") if pair} - set(_PARAMETERS.split()):
        raise RefusedError(
            _("Only an admin can add an address with other parameters than: %(names)s.")
            % {"names": ", ".join(_PARAMETERS.split())}
        )
    # Only now: making a service can already read a file.
    if (service := apprise.Apprise.instantiate(url)) is None:
        raise RefusedError(_("Apprise does not understand this address."))
    if scheme in hosted:
        host = f"{service.host}:{service.port}" if service.port else service.host
        if scheme.startswith("ntfy") and getattr(service, "mode", "") == "cloud":
            host = "ntfy.sh"
        if host.lower() not in hosts.lower().replace(",", " ").split():
            raise RefusedError(
                _("An admin must first add %(host)s to the personal hosts in the paging settings.")
                % {"host": host}
            )
    return scheme
