import click

from aiops.operations.doctor import Grade, check_up

_COLOURS = {Grade.OK: "green", Grade.NOTE: "yellow", Grade.FAIL: "red"}


@click.command()
def command() -> None:
    """Try each configured connection, and say what to mend. Exits with 1 if something fails."""
    failed = False
    for remark in check_up():
        grade = click.style(f"{remark.grade:<4}", fg=_COLOURS[remark.grade])
        click.echo(f"{grade}  {remark.subject}: {remark.text}")
        failed = failed or remark.grade is Grade.FAIL
    if failed:
        raise SystemExit(1)
