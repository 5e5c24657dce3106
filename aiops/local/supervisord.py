"""supervisord, but a log that cannot be written is lost. It would end, and all programs with it."""

from contextlib import suppress
from typing import Any

from supervisor import loggers, supervisord

_emit = loggers.RotatingFileHandler.emit


def _emit_if_there_is_room(handler: Any, record: Any) -> None:
    with suppress(OSError):
        if handler.stream.closed:
            # The disk filled while the log was being rotated.
            handler.reopen()
        _emit(handler, record)


if __name__ == "__main__":
    loggers.RotatingFileHandler.emit = _emit_if_there_is_room
    supervisord.main()
