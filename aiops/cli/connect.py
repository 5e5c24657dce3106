import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TextIO

import click

from aiops.cli.address import SECRETS_HELP, address_from, address_options, kubeconfig_options
from aiops.cli.terminal import plain, wrapped
from aiops.commands.catalog import Connect, ConnectReport
from aiops.commands.platforms import connect_with
from aiops.connectors.logins import Login
from aiops.core.registry import client_file
from aiops.core.roles import COMMAND_LINE
from aiops.queries.connected import Seen

_MOST_ROWS = 50
_MOST_HOSTS = 4


@click.command(epilog=SECRETS_HELP)
@click.argument("url", default="")
@address_options
@click.option("--alertmanager", metavar="URL", default="", help="Read alerts and silences there.")
@click.option("--environment", default="", help="Of alerts that name none. [default: production]")
@kubeconfig_options
@click.option("--cluster", default="", help="What the `cluster` label of its alerts says.")
@click.option(
    "--create-account",
    is_flag=True,
    help="Make a read-only account in the cluster, and store its token in place of your login.",
)
def command(
    url: str,
    tenant: str,
    ca_file: TextIO | None,
    alertmanager: str,
    environment: str,
    kubeconfig: str | None,
    context: str,
    namespaces: tuple[str, ...],
    cluster: str,
    create_account: bool,
) -> None:
    """Find the services in a Prometheus, Thanos, Mimir or VictoriaMetrics, and read its alerts.

    URL may also be that of an Alertmanager. With --kubeconfig in place of a URL, it finds the
    workloads and nodes of a cluster. Nothing is changed on the server unless you have it make an
    account, and running it again doubles nothing.
    """
    if bool(url) == (kubeconfig is not None):
        raise click.UsageError("Give either a URL or --kubeconfig.")
    if kubeconfig is None:
        if context or namespaces or cluster or create_account:
            raise click.UsageError(
                "--context, --namespace, --cluster and --create-account go with --kubeconfig."
            )
        problems = _connect_server(url, tenant, ca_file, alertmanager, environment)
    elif tenant or ca_file or alertmanager:
        raise click.UsageError("--tenant, --ca-file and --alertmanager go with a URL.")
    else:
        login = client_file("kubeconfig")(kubeconfig, context, namespaces)
        config = {"cluster": cluster, "environment": environment}
        problems = _connect_cluster(login, config, create_account)
    if problems:
        raise SystemExit(1)


def _connect_cluster(login: Login, config: dict[str, str], make_account: bool) -> list[str]:
    def agrees(objections: list[str]) -> bool:
        if not sys.stdin.isatty():
            return False
        click.echo(wrapped(" ".join(objections)))
        return click.confirm(login.offer, default=True)

    report = connect_with(
        login, config, make_account=make_account, agrees=agrees, actor=COMMAND_LINE
    )
    click.echo(plain(f"{report.product} Connected to {report.url}, as {report.connection}."))
    click.echo("\n".join(["", *describe_found(report.found)]))
    if report.objections:
        advice = "They are stored. To replace them with a read-only account, add --create-account."
        click.echo("\n" + wrapped(" ".join([*report.objections, advice])), err=True)
    _tell(report.problems)
    return report.problems


def _tell(problems: list[str]) -> None:
    for problem in problems:
        click.echo(wrapped(f"{problem} It will be tried again."), err=True)


def _connect_server(
    url: str, tenant: str, ca_file: TextIO | None, alertmanager: str, environment: str
) -> list[str]:
    given = asdict(address_from(url, tenant, ca_file))
    given |= {"alertmanager": alertmanager, "environment": environment}
    report = Connect.parse(given).run(COMMAND_LINE)
    click.echo(f"Connected to {report.product} at {report.url}, as {report.connection}.")
    if report.found:
        click.echo("\n".join(["", *describe_found(report.found)]))
    click.echo("\n".join(["", *_alerts(report)]))
    _tell(report.problems)
    for suggested in report.suggested_alertmanagers[:1] if sys.stdin.isatty() else []:
        if click.confirm(f"\nConnect {suggested} now?", default=True):
            same = {key: given[key] for key in ("tenant", "ca_certificate")}
            accepted = Connect.parse(same | {"url": suggested}).run(COMMAND_LINE)
            click.echo("\n".join(map(wrapped, [*accepted.alerts, *accepted.problems])))
    return report.problems


def describe_found(found: Seen) -> Iterator[str]:
    counts = [_count(found.services, "service"), _count(found.hosts, "host")]
    yield f"Found {', '.join(counts)} and {_count(found.calls, 'call')}."
    rows = [
        (f"{it.name} ({it.place})" if it.place else it.name, it.technology or "-", it.hosts)
        for it in found.services[:_MOST_ROWS]
    ]
    widths = [max((len(row[column]) for row in rows), default=0) for column in (0, 1)]
    for name, technology, hosts in rows:
        more = f" and {len(hosts) - _MOST_HOSTS} more" if len(hosts) > _MOST_HOSTS else ""
        where = ", ".join(hosts[:_MOST_HOSTS]) + more
        yield plain(f"  {name:<{widths[0]}}  {technology:<{widths[1]}}  {where}").rstrip()
    yield from _rest(found.services)
    yield from [""] if found.calls else []
    for call in found.calls[:_MOST_ROWS]:
        yield plain(f"  {call.caller} → {call.callee}{' (a guess)' if call.guessed else ''}")
    yield from _rest(found.calls)


def _count(things: Sequence[object], noun: str) -> str:
    return f"{len(things):,} {noun}{'' if len(things) == 1 else 's'}"


def _rest(things: Sequence[object]) -> list[str]:
    return [f"  and {len(things) - _MOST_ROWS:,} more"] if len(things) > _MOST_ROWS else []


def _alerts(report: ConnectReport) -> Iterator[str]:
    yield from map(wrapped, report.alerts)
    if report.suggested_alertmanagers:
        yield "This server names its Alertmanager. If the address is right from here, run:"
        yield f"  aiops connect {shlex.quote(report.suggested_alertmanagers[0])}"
    if report.webhook:
        yield "\nTo get alerts a few seconds sooner, merge this into alertmanager.yml."
        yield "The token in it cannot be shown again.\n"
        yield report.webhook
    else:
        yield f"For a new token for its webhook, run `aiops source rotate {report.source}`."
