"""What would stop working if a setting were renamed, changed or deleted."""

from collections.abc import Collection, Iterator
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Model, Q
from django.utils.translation import gettext as _

from aiops.connectors.models import Connection
from incidents.alerts.models import Inspection, Source
from incidents.catalog.models import DiscoverySettings, Host, Service, Target, Team
from incidents.models import Incident
from incidents.notify.models import Channel, Level, Route
from incidents.notify.routing import route_for, usable_routes
from incidents.oncall.models import Member
from incidents.states import Severity
from remediation.scripts.models import Command
from runbooks.models import AllowedRunbook
from runbooks.versions import active_versions


def by_change(stored: Any, edited: Any) -> list[str]:
    found: list[str] = []
    if getattr(stored, "name", "") != getattr(edited, "name", ""):
        found += [*_known_outside_by_name(stored, edited), *_named_in_settings(stored)]
    if isinstance(stored, User) and stored.is_active and not edited.is_active:
        found += _unreached([*Channel.objects.filter(user=stored)], leaving=stored)
    if isinstance(stored, Channel):
        if edited.kind == Channel.Kind.HEARTBEAT != stored.kind:
            found += _unreached([stored])
        elif edited.user_id != stored.user_id:
            found += _without_a_channel([stored], None)
    if isinstance(stored, Route):
        routes = usable_routes()
        found += _unrouted(routes, [edited if it == stored else it for it in routes], ())
    return found


def by_deletion(rows: Collection[Model]) -> list[str]:
    """`rows` include all that would go with them."""
    found = [warning for row in rows for warning in _named_in_settings(row)]
    users = [row for row in rows if isinstance(row, User)]
    if (channels := [row for row in rows if isinstance(row, Channel)]) or users:
        found += _unreached(channels, leaving=users[0] if users else None)
    if any(isinstance(row, Route) for row in rows):
        routes = usable_routes()
        found += _unrouted(routes, [it for it in routes if it not in rows], rows)
    return found


def _known_outside_by_name(stored: Any, edited: Any) -> Iterator[str]:
    names = {"old": stored.name, "new": edited.name}
    if isinstance(stored, Source):
        yield _(
            "Its address would change from %(old)s to %(new)s. Its sender's alerts are refused "
            "until you give it the new address."
        ) % {"old": stored.webhook_path, "new": edited.webhook_path}
    elif isinstance(stored, Channel) and "webhook_secret" in stored.secrets():
        yield (
            _(
                "The address of PagerDuty's webhook ends in %(old)s. Acknowledgements are lost "
                "until you change that to %(new)s."
            )
            % names
        )
    elif isinstance(stored, Service | Host):
        alerted = Incident.objects.filter(**{str(stored._meta.model_name): stored.name})
        if stored.name not in getattr(edited, "aliases", ()) and alerted.exists():
            yield _("Alerts call it %(old)s, and would no longer be tied to it.") % names
    elif isinstance(stored, Team):
        labelled = Service.objects.filter(team=stored, discovered__team_id=stored.pk)
        if DiscoverySettings.load().owner_label and labelled.exists():
            yield (
                _(
                    "A label gives services to %(old)s. Discovery would make that team again, "
                    "with no route and no members."
                )
                % names
            )


def _named_in_settings(row: Model) -> Iterator[str]:
    """Runbooks, inspections and the allow-list hold names, which do not follow a renaming."""
    if not isinstance(row, Target | Connection | Command):
        return
    holders: list[Model] = [it for it in active_versions() if _names(it.body, row)]
    holders += [it for it in Inspection.objects.all() if _names(it.definition, row)]
    if isinstance(row, Target):
        holders += AllowedRunbook.objects.filter(targets__contains=[row.name])
    if holders:
        yield _("These name %(name)s, and would no longer find it: %(holders)s.") % {
            "name": row.name,
            "holders": ", ".join(f"{it._meta.verbose_name} {it}" for it in holders),
        }


def _names(data: Any, row: Target | Connection | Command, key: str = "") -> bool:
    if isinstance(data, dict):
        return any(_names(value, row, name) for name, value in data.items())
    if isinstance(data, list):
        return any(_names(value, row, key) for value in data)
    if isinstance(row, Connection):
        return data == row.name and key in (row.kind, "connection", "server")
    return data == row.name and key in (("target",) if isinstance(row, Target) else ("script",))


def _unreached(channels: list[Channel], leaving: User | None = None) -> Iterator[str]:
    left = Channel.objects.in_service().exclude(pk__in=[it.pk for it in channels])
    owners = [it.user_id for it in channels if it.user_id]
    touched = Q(channels__in=channels) | Q(users__in=[*owners, *([leaving.pk] if leaving else [])])
    for level in Level.objects.filter(touched).distinct():
        reached = left.filter(Q(levels=level) | Q(user__levels=level))
        if not (reached.exists() or level.schedules.exists()):
            yield _("Nobody would be paged by the route %(level)s.") % {"level": level}
    if leaving:
        turns = Member.objects.filter(user=leaving)
        if names := sorted(set(turns.values_list("rotation__schedule__name", flat=True))):
            yield _("%(user)s has turns on call in: %(schedules)s.") % {
                "user": leaving,
                "schedules": ", ".join(names),
            }
    yield from _without_a_channel(channels, leaving)


def _without_a_channel(channels: list[Channel], leaving: User | None) -> Iterator[str]:
    left = Channel.objects.exclude(pk__in=[it.pk for it in channels])
    for user in {it.user for it in channels if it.user and it.user.is_active} - {leaving}:
        if not left.filter(user=user).exists():
            yield _("%(user)s would have no channel, and could not be paged.") % {"user": user}


def _unrouted(before: list[Route], after: list[Route], gone: Collection[Model]) -> Iterator[str]:
    teams = [(it.pk, it.name) for it in Team.objects.all() if it not in gone]
    for severity in sorted(Severity, key=lambda it: -it.rank):
        lost = [
            name
            for team_id, name in [*teams, (None, _("no team"))]
            if route_for(before, team_id, severity) and not route_for(after, team_id, severity)
        ]
        if lost:
            yield _("Nobody would be paged for incidents (%(severity)s) of: %(whose)s.") % {
                "severity": severity.label,
                "whose": ", ".join(lost),
            }
            return
