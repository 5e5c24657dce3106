from typing import BinaryIO, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from aiops.core.errors import RefusedError
from aiops.core.roles import COMMAND_LINE
from incidents.legacy.files import LARGEST_FILE, read_rows
from incidents.legacy.importing import import_incidents
from incidents.legacy.times import DateOrder, TimeReader
from incidents.models import Incident


def _zone(ctx: click.Context, option: click.Parameter, name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter("expected a zone such as Europe/Berlin") from None


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="List what would be imported, and store nothing.")
@click.option("--timezone", default="UTC", callback=_zone, help="Zone of times that name none.")
@click.option("--date-order", type=click.Choice(get_args(DateOrder)), help="For 01/02/2026.")
@click.option("--encoding", default="utf-8", help="Such as cp1252, gb18030 or utf-16.")
def command(
    file: BinaryIO, dry_run: bool, timezone: ZoneInfo, date_order: DateOrder | None, encoding: str
) -> None:
    """Import past incidents from a CSV or JSON file. Nothing is run and nobody is paged."""
    rows = read_rows(file.read(LARGEST_FILE + 1), encoding)
    times = TimeReader(timezone, date_order)
    report = import_incidents(rows, actor=COMMAND_LINE, times=times, dry_run=dry_run)
    if report.errors:
        summary = f"Nothing was imported: {len(report.errors)} of {len(rows)} rows have errors."
        raise RefusedError("\n".join([summary, *report.errors]))
    if dry_run:
        for incident in report.new:
            click.echo(_as_read(incident))
    for notice, count in report.notices.items():
        click.echo(f"{notice} ({count} of {len(rows)} rows).")
    verb = "Would import" if dry_run else "Imported"
    click.echo(f"{verb} {len(report.new)} of {len(rows)} rows; {report.known} already there.")


def _as_read(incident: Incident) -> str:
    times = filter(None, [incident.created_at, incident.resolved_at])
    period = " to ".join(f"{time:%Y-%m-%d %H:%M} UTC" for time in times)
    facts = [
        incident.external_id,
        period,
        str(incident.status),
        incident.severity,
        incident.service,
    ]
    return "  ".join([*filter(None, facts), repr(incident.title)])
