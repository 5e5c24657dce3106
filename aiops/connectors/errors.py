class ConnectorError(Exception):
    """An outside system could not be reached, or refused. The message says what to mend."""


class UnreachableError(ConnectorError):
    """The request was never delivered, so it changed nothing."""


class RejectedError(ConnectorError):
    """The server turned the request down, so it changed nothing."""


class TooSlowError(ConnectorError):
    """The request was delivered, and no complete answer came in time."""


class TooLargeError(ConnectorError):
    """The answer was dropped unread. The message says how to ask for less."""


class PartialAnswerError(ConnectorError):
    """Some of the servers behind it were not heard, so what is missing proves nothing."""
