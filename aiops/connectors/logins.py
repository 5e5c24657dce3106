from collections.abc import Callable
from dataclasses import dataclass

from aiops.connectors.models import Connection


@dataclass(frozen=True)
class Login:
    """What a file of a platform's own client gives: a person's credentials, as a rule."""

    # Not stored.
    connection: Connection
    # False if a program issues the credentials afresh each time, so that they cannot be stored.
    lasting: bool
    # Asks the platform why a connection's credentials had better not be stored. By kind of reason.
    objections: Callable[[Connection], dict[str, str]]
    # What `make_account` would do, as a question.
    offer: str
    # Makes an account that can only read, and gives its secrets. Both raise ConnectorError.
    make_account: Callable[[], dict[str, str]]
