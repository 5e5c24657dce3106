from typing import Self

from django.utils.translation import gettext as _


class ConnectorError(Exception):
    """An outside system could not be reached, or refused. The message says what to mend."""

    @classmethod
    def answered(cls, connection: object, error: object) -> Self:
        values = {"connection": connection, "error": error}
        return cls(_("%(connection)s answered: %(error)s") % values)


class UnreachableError(ConnectorError):
    """The request was never delivered, so it changed nothing."""

    @classmethod
    def connecting(cls, connection: object, error: object) -> Self:
        values = {"connection": connection, "error": error}
        return cls(_("Cannot connect to %(connection)s: %(error)s") % values)


class RejectedError(ConnectorError):
    """The server turned the request down, so it changed nothing."""


class TooSlowError(ConnectorError):
    """The request was delivered, and no complete answer came in time."""

    @classmethod
    def after(cls, connection: object, seconds: float) -> Self:
        values = {"connection": connection, "seconds": seconds}
        return cls(_("%(connection)s did not answer in %(seconds)g s.") % values)


class TooLargeError(ConnectorError):
    """The answer was dropped unread. The message says how to ask for less."""


class PartialAnswerError(ConnectorError):
    """Some of the servers behind it were not heard, so what is missing proves nothing."""
