"""Calls into an action. Whatever it raises or says comes back without secrets in it."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from traceback import format_exc

from django.core.serializers.json import DjangoJSONEncoder
from django.utils.translation import gettext as _
from pydantic import ValidationError

from aiops.connectors import breaker
from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.connectors.guard import guarded
from aiops.core.errors import RefusedError, describe
from aiops.core.redaction import redact
from aiops.core.types import JsonObject
from incidents.catalog.models import Target
from remediation.actions import catalogue
from remediation.actions.base import Action, FailedError, NotAppliedError, Snapshot

logger = logging.getLogger(__name__)


def load_action(name: str, args: JsonObject) -> Action:
    if name not in catalogue():
        raise RefusedError(
            _("%(name)r is not an action; choose from %(catalogue)s.")
            % {"name": name, "catalogue": ", ".join(catalogue())}
        )
    try:
        return catalogue()[name].model_validate(args)
    except ValidationError as error:
        raise RefusedError(
            _("The arguments of %(name)s are wrong: %(error)s.")
            % {"name": name, "error": describe(error)}
        ) from None


@contextmanager
def calling(*, writes: bool = False) -> Iterator[Callable[[str], str]]:
    """Yields what makes a text safe to show. Only our own kinds of error leave."""
    with guarded(read_only=not writes) as guard, breaker.insisting():

        def safe(text: str) -> str:
            return redact(guard.scrub(text))

        try:
            yield safe
        except NotAppliedError as error:
            raise (NotAppliedError if writes else RefusedError)(safe(str(error))) from None
        except FailedError as error:
            raise FailedError(safe(str(error)), as_stored(error.after)) from None
        except RefusedError as error:
            raise RefusedError(safe(str(error))) from None
        except TooSlowError as error:
            raise TooSlowError(safe(str(error))) from None
        except ConnectorError as error:
            raise ConnectorError(safe(str(error))) from None
        except Exception as error:  # noqa: BLE001 - a broken action must still be settled
            logger.error("An action failed: %s", safe(format_exc()))
            raise ConnectorError(
                safe(_("The action failed: %(error)r") % {"error": error})
            ) from None


def take_snapshot(action: Action, target: Target) -> Snapshot:
    with calling():
        return Snapshot(**as_stored(asdict(action.snapshot(target))))


def as_stored(values: JsonObject) -> JsonObject:
    """As it will read back from the database, so that a tuple or a time is never seen as drift."""
    return json.loads(json.dumps(values, cls=DjangoJSONEncoder, allow_nan=False))


def registration(target: Target) -> str:
    """Changes when an admin points the target at something else."""
    connections = [(c.pk, c.config) for c in (target.connection, target.write_connection) if c]
    return digest([target.environment, target.resource.parts(), target.config, connections])


def digest(value: object) -> str:
    canonical = json.dumps(value, sort_keys=True, cls=DjangoJSONEncoder)
    return hashlib.sha256(canonical.encode()).hexdigest()
