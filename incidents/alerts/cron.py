"""Cron schedules in a time zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

# What cronsim says, which has no catalogue.
MISTAKES = [
    gettext_noop("Wrong number of fields"),
    gettext_noop("Bad second"),
    gettext_noop("Bad minute"),
    gettext_noop("Bad hour"),
    gettext_noop("Bad day-of-month"),
    gettext_noop("Bad month"),
    gettext_noop("Bad day-of-week"),
]


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            _("%(name)r is not a time zone; write it as Europe/Berlin.") % {"name": name}
        ) from None


def next_time(schedule: str, time_zone: str, after: datetime) -> datetime:
    try:
        times = (at.astimezone(UTC) for at in CronSim(schedule, after.astimezone(zone(time_zone))))
        # In the hour that the clocks repeat, the next time by the wall may have been already.
        return next(at for at in times if at > after)
    except CronSimError as error:
        raise ValueError(
            _("%(error)s: write a cron schedule, such as '0 2 * * sat'.") % {"error": _(str(error))}
        ) from None
    except StopIteration:
        raise ValueError(_("This schedule never comes due.")) from None
