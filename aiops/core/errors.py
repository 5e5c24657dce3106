from collections.abc import Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.core.field_errors import cause, translating


class RefusedError(Exception):
    """A request that was understood and turned down. The message is written for the user."""

    http_status = 400


class ForbiddenError(RefusedError):
    """The actor's role or teams do not allow it."""

    http_status = 403


class NotFoundError(RefusedError):
    """It does not exist, or the actor may not know that it does."""

    http_status = 404


class ConflictError(RefusedError):
    """The present state does not allow it, often because someone else was first."""

    http_status = 409


def describe(error: ValidationError, most: int = 3, under: tuple[str | int, ...] = ()) -> str:
    """Name the fields and causes, never the values: a value may be a secret."""
    problems = [
        f"{'.'.join(map(str, under + problem['loc']))}: {cause(problem)}".removeprefix(": ")
        for problem in error.errors(include_input=False, include_url=False)[:most]
    ]
    if error.error_count() > most:
        more = _("and %(count)s more") if translating() else "and %(count)s more"
        problems.append(more % {"count": error.error_count() - most})
    return "; ".join(problems)


@contextmanager
def refusing_invalid() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise RefusedError(describe(error)) from None
