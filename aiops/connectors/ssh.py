"""Another machine, over SSH. Its host key must be the configured one."""

import base64
import io
import logging
import shlex
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import timedelta
from itertools import pairwise
from typing import TYPE_CHECKING, Self

from django.utils.translation import gettext as _
from pydantic import Field, field_validator, model_validator

from aiops.connectors import breaker, deadlines
from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.connectors.http import Timeout
from aiops.connectors.machines import PYTHON_OPTIONS, MachineConfig, Streams
from aiops.connectors.models import Connection
from aiops.core.types import Schema

if TYPE_CHECKING:
    import paramiko

# It logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").setLevel(logging.CRITICAL)


class SshConfig(MachineConfig):
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int = Field(22, ge=1, le=65535)
    username: str = Field(min_length=1)
    host_key: str = Field(description="A line of the host's .pub file, or of ssh-keyscan.")
    python: str = Field("python3", pattern=r"^[\w/].*$", description="3.8 or later.")
    timeout: Timeout = timedelta(seconds=10)

    @field_validator("host_key")
    @classmethod
    def _is_a_key(cls, text: str) -> str:
        _host_key(text)
        return text


class SshSecrets(Schema):
    private_key: str = ""
    passphrase: str = ""
    password: str = ""

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if not self.private_key and not self.password:
            raise ValueError(_("give a private_key or a password"))
        return self

    def key(self) -> "paramiko.PKey | None":
        import paramiko

        if not self.private_key:
            return None
        for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
            with suppress(paramiko.SSHException, ValueError):
                text = io.StringIO(self.private_key.strip() + "\n", newline=None)
                return kind.from_private_key(text, self.passphrase or None)
        raise ConnectorError(_("The private key cannot be read, or its passphrase is wrong."))


@contextmanager
def start_python(connection: Connection) -> Iterator[Streams]:
    """The command line is always the same; all that varies travels on its input."""
    import paramiko

    config = SshConfig.model_validate(connection.config)
    limit = config.timeout.total_seconds()
    with closing(paramiko.SSHClient()) as client, ExitStack() as closers:
        with breaker.calling(connection, limit):
            # Its own copy, since paramiko closes the socket when the server leaves.
            link = closers.enter_context(_log_in(client, connection, config).dup())
            transport = client.get_transport()
            assert transport
            try:
                with deadlines.deadline(limit, link.fileno()):
                    channel = transport.open_session()
                    channel.set_combine_stderr(True)
                    channel.exec_command(shlex.join([config.python, *PYTHON_OPTIONS]))
            except (paramiko.SSHException, OSError, EOFError) as error:
                raise UnreachableError(
                    _("The connection %(connection)s was lost: %(error)r")
                    % {"connection": connection, "error": error}
                ) from None
        yield Streams(channel.sendall, channel.recv, link.fileno())


def _log_in(
    client: "paramiko.SSHClient", connection: Connection, config: SshConfig
) -> socket.socket:
    import paramiko

    key, limit = _host_key(config.host_key), config.timeout.total_seconds()
    name = config.host if config.port == 22 else f"[{config.host}]:{config.port}"
    client.get_host_keys().add(name, key.get_name(), key)
    try:
        secrets = SshSecrets.model_validate(connection.secrets())
        own_key = secrets.key()
        with deadlines.deadline(limit):
            link = deadlines.connect_watched(config.host, config.port)
            client.connect(
                config.host,
                config.port,
                config.username,
                password=secrets.password or None,
                pkey=own_key,
                allow_agent=False,
                look_for_keys=False,
                sock=link,
                timeout=limit,
                banner_timeout=limit,
                auth_timeout=limit,
            )
        return link
    except paramiko.BadHostKeyException as error:
        raise UnreachableError(
            _(
                "%(host)s shows the host key %(fingerprint)s, not the configured "
                "%(expected)s. If the machine was reinstalled, update host_key in "
                "%(connection)s."
            )
            % {
                "host": config.host,
                "fingerprint": error.key.fingerprint,
                "expected": key.fingerprint,
                "connection": connection,
            }
        ) from None
    except paramiko.AuthenticationException:
        raise UnreachableError(
            _("%(host)s refused the login as %(username)s.")
            % {"host": config.host, "username": config.username}
        ) from None
    except (paramiko.SSHException, OSError, EOFError, ConnectorError) as error:
        raise UnreachableError(
            _("Cannot reach %(connection)s at %(name)s: %(error)s")
            % {"connection": connection, "name": name, "error": error}
        ) from None


def _host_key(line: str) -> "paramiko.PKey":
    import paramiko

    for kind, blob in pairwise(line.split()):
        if kind.startswith(("ssh-", "ecdsa-")):
            with suppress(ValueError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
                return paramiko.PKey.from_type_string(kind, base64.b64decode(blob))
    raise ValueError(_("give the host's public key, as 'ssh-ed25519 AAAA...'"))
