import time
from dataclasses import asdict, replace
from typing import TextIO

import click

from aiops.cli import diagnose_output
from aiops.cli.address import SECRETS_HELP, address_from, address_options, kubeconfig_options
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.recognition import recognise
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact_json
from aiops.core.registry import client_file
from incidents.alerts.senders.labels import LabelMapping
from incidents.investigation.diagnose import diagnose, with_prometheus
from incidents.investigation.look.question import Question
from incidents.investigation.questions import examiners_of


class CouldNotLookError(click.ClickException):
    exit_code = 2


@click.command(epilog=SECRETS_HELP)
@click.argument("name", default="")
@click.option("--prometheus", metavar="URL", help="Or Thanos, Mimir or VictoriaMetrics.")
@address_options
@kubeconfig_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    name: str,
    prometheus: str | None,
    tenant: str,
    ca_file: TextIO | None,
    kubeconfig: str | None,
    context: str,
    namespaces: tuple[str, ...],
    as_json: bool,
) -> None:
    """Look once at all that is unwell, or at the service NAME, and say why.

    It needs no server and no database, and changes nothing. It exits with 1 if something is
    wrong, 0 if nothing is, and 2 if it could not look.
    """
    if not prometheus and kubeconfig is None:
        raise click.UsageError(
            "Say where to look: --prometheus http://localhost:9090, or --kubeconfig, or both."
        )
    if kubeconfig is None and (context or namespaces):
        raise click.UsageError("--context and --namespace go with --kubeconfig.")
    question = Question(time.time(), [], LabelMapping().resource)
    with guarded(read_only=True) as guard:
        try:
            if prometheus:
                server = recognise(address_from(prometheus, tenant, ca_file))
                question = with_prometheus(question, server)
            if kubeconfig is not None:
                cluster = client_file("kubeconfig")(kubeconfig, context, namespaces).connection
                question = replace(question, examiners=examiners_of([cluster]))
            report = diagnose(replace(question, now=time.time()), name)
        except (ConnectorError, RefusedError) as error:
            raise CouldNotLookError(guard.scrub(str(error))) from None
    data = redact_json(guard.scrub(asdict(report)))
    click.echo(diagnose_output.as_json(data) if as_json else diagnose_output.as_text(data, name))
    raise SystemExit(1 if report.causes else 0)
