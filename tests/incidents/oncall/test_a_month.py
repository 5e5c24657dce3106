"""March 2031 for two teams in three time zones. New York's clocks change on the 9th, and
Berlin's on the 30th. Who should be woken is written out here, and owes nothing to the resolver.
"""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from django.contrib.auth.models import User

from aiops.commands.oncall import AddOverride, SwapShifts
from aiops.core import clock
from aiops.core.roles import SYSTEM
from incidents import actions
from tests.support.alerts import resolve
from tests.support.oncall import configure, make_people, own_channel, route
from tests.support.paged_incidents import PAGING, alerting, settle, team

BERLIN, NEW_YORK, KOLKATA = map(ZoneInfo, ["Europe/Berlin", "America/New_York", "Asia/Kolkata"])
SCHEDULES = [
    {
        "name": "shop",
        "time_zone": "Europe/Berlin",
        "rotations": [
            {"users": ["ada", "bo"], "starts_at": "2031-02-24 09:00", "shift": "7d"},
            {
                "users": ["dev"],
                "starts_at": "2031-02-24 00:00",
                "time_zone": "Asia/Kolkata",
                "restrictions": ["mon-fri 06:00-12:00"],
            },
        ],
    },
    {
        "name": "bank",
        "time_zone": "America/New_York",
        "rotations": [
            {
                "users": ["eve", "fay", "gus"],
                "starts_at": "2031-02-28 08:00",
                "shift": "1d",
                "ends_at": "2031-03-31 08:00",
            }
        ],
    },
]


def march(day, hour, minute=0, zone=BERLIN):
    return datetime(2031, 3, day, hour, minute, tzinfo=zone).astimezone(UTC)


# When an alert fires, whose it is, and the phones that ring at once.
MONTH = [
    (march(1, 3), "shop", "ada"),
    (march(1, 7, 45, NEW_YORK), "bank", "eve"),
    (march(1, 8, 1, NEW_YORK), "bank", "fay"),
    (march(3, 5, 45, KOLKATA), "shop", "ada"),
    (march(3, 6, 1, KOLKATA), "shop", "dev"),
    (march(3, 8, 45), "shop", "ada"),
    (march(3, 9, 1), "shop", "bo"),
    (march(5, 12, 0, NEW_YORK), "bank", "gus"),
    # Ada covers an evening for Bo.
    (march(6, 17, 59), "shop", "bo"),
    (march(6, 20), "shop", "ada"),
    (march(6, 23, 1), "shop", "bo"),
    # A Saturday in Kolkata.
    (march(8, 8, 0, KOLKATA), "shop", "bo"),
    (march(9, 7, 45, NEW_YORK), "bank", "gus"),
    (march(9, 8, 1, NEW_YORK), "bank", "eve"),
    # Fay has swapped the 10th for Eve's 12th.
    (march(10, 23, 0, NEW_YORK), "bank", "eve"),
    (march(11, 9, 0, NEW_YORK), "bank", "gus"),
    (march(13, 7, 0, NEW_YORK), "bank", "fay"),
    (march(14, 22), "shop", "ada"),
    # Gus leaves on the 15th: his turns fall to the lead, and the others keep theirs.
    (march(17, 9, 0, NEW_YORK), "bank", "bank-lead"),
    (march(18, 9, 0, NEW_YORK), "bank", "eve"),
    # From the 19th to the 25th, Bo's push service and Dev's only channel fail.
    (march(19, 23), "shop", "bo-sms"),
    (march(20, 9, 0, KOLKATA), "shop", "shop-lead"),
    (march(22, 9, 0, NEW_YORK), "bank", "fay"),
    (march(24, 9, 1), "shop", "ada"),
    (march(26, 9, 0, KOLKATA), "shop", "dev"),
    (march(29, 9, 0, NEW_YORK), "bank", "bank-lead"),
    (march(30, 3, 30), "shop", "ada"),
    (march(31, 8, 15), "shop", "dev"),
    (march(31, 8, 45), "shop", "ada"),
    (march(31, 9, 1), "shop", "bo"),
    # The rotation has ended, and nobody has made the next.
    (march(31, 7, 45, NEW_YORK), "bank", "eve"),
    (march(31, 8, 1, NEW_YORK), "bank", "bank-lead"),
]


def test_every_critical_incident_reaches_the_right_person_and_nobody_else(phones, source, timeline):
    timeline.offset += march(1, 0) - clock.now()
    names = ["ada", "bo", "dev", "eve", "fay", "gus", "shop-lead", "bank-lead"]
    own_channel(phones, make_people(phones, *names)[1], "bo-sms", 5)
    configure(
        schedules=SCHEDULES,
        routes=[
            route(name, {"schedules": [name]}, {"users": [f"{name}-lead"]}, team=team(name).name)
            for name in ("shop", "bank")
        ],
    )
    AddOverride(user="ada", starts_at=march(6, 18), ends_at=march(6, 23)).run("shop", SYSTEM)
    swap = SwapShifts(user="fay", at=march(10, 20), other_user="eve", other_at=march(12, 20))
    swap.run("bank", SYSTEM)

    rang = []
    for number, (at, owner, _expected) in enumerate(MONTH):
        timeline.offset += at - clock.now()
        User.objects.filter(username="gus").update(is_active=at < march(15, 0))
        broken = ["bo", "dev"] if march(19, 0) < at < march(25, 0) else []
        phones.refusing = dict.fromkeys(broken, (503, ""))
        alert = alerting(source, f"service-{number}", team=owner)
        actions.acknowledge(alert.incident_id, actor=SYSTEM)
        # Long enough for any later channel or level to ring, had it not been stopped.
        timeline.run_for(*PAGING, minutes=11)
        resolve(source, alert)
        actions.resolve(alert.incident_id, actor=SYSTEM)
        settle()
        rang.append((at, owner, *(name for name in list(phones.taken) for _ in phones.rings(name))))
        phones.taken.clear()

    assert rang == MONTH
