import time
from collections.abc import Iterator
from dataclasses import asdict

import click

from aiops.cli import diagnose_output
from aiops.cli.terminal import plain, wrapped
from aiops.commands.asking import Ask
from aiops.core.errors import RefusedError
from aiops.core.roles import COMMAND_LINE
from incidents.investigation.models import InvestigationSettings, Question
from incidents.investigation.service_question import Answered

POLL_SECONDS = 0.3
# After this long with no sign of work, it asks whether a worker runs.
_PATIENCE_SECONDS = 30


@click.command()
@click.argument("question", nargs=-1, required=True)
@click.option("--incident", type=click.IntRange(1, 2**63 - 1), help="Ask about this incident.")
@click.option("--service", default="", help="By default, the one that the question names.")
@click.option("--environment", default="", help="Of the service. [default: production]")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    question: tuple[str, ...], incident: int | None, service: str, environment: str, as_json: bool
) -> None:
    """Ask the agent a question, such as "why is checkout slow?".

    With no model, the answer is a fresh look. It only reads: it opens no incident and pages nobody.
    """
    if incident and (service or environment):
        raise click.UsageError("--service and --environment do not go with --incident.")
    ask = Ask.parse({"text": " ".join(question)})
    if incident:
        answered = _awaited(ask.about_incident(incident, COMMAND_LINE))
    else:
        answered = ask.about_service(COMMAND_LINE, _progress, service, environment)
    if as_json:
        click.echo(diagnose_output.as_json(asdict(answered)))
        return
    for problem in answered.problems:
        _progress(problem)
    click.echo("\n\n".join(_paragraphs(answered)))


def _progress(text: str) -> None:
    click.secho(plain(text), dim=True, err=True)


def _awaited(question: Question) -> Answered:
    """A worker answers it, so that the answer stays with the incident."""
    _progress(f"Asked about incident #{question.incident_id}.")
    began, said = time.monotonic(), ""
    longest = 2 * InvestigationSettings.load().max_time.total_seconds() + _PATIENCE_SECONDS
    while not question.closed_at:
        waited, run = time.monotonic() - began, question.run
        if waited > longest:
            raise RefusedError("No answer has come yet. It will be on the incident's page.")
        probes = ", ".join(it["probe"] for it in run.reply.get("probes", []))
        doing = f"Running {probes}." if probes else "Asking the model."
        if not run.active:
            idle = "Still waiting. Does `aiops up` or a worker run?"
            doing = idle if waited > _PATIENCE_SECONDS else said
        if doing != said:
            _progress(said := doing)
        time.sleep(POLL_SECONDS)
        question = Question.objects.select_related("run").get(pk=question.pk)
    if not question.answer:
        raise RefusedError("The agent was stopped before it answered.")
    evidence = [str(it) for it in question.evidence.defer("data").order_by("pk")]
    return Answered(str(question.incident.resource), answer=question.answer, evidence=evidence)


def _paragraphs(answered: Answered) -> Iterator[str]:
    if answered.answer:
        yield "\n".join(map(wrapped, answered.answer.splitlines()))
    if answered.evidence:
        lines = (wrapped(it, "   ") for it in answered.evidence)
        yield "\n".join([click.style("Evidence:", bold=True), *lines])
    if answered.look:
        heading = click.style("The look:", bold=True) + "\n" if answered.answer else ""
        yield heading + diagnose_output.as_text(asdict(answered.look), answered.about)
