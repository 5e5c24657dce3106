import json
import os

import click

from aiops.connectors import llm
from aiops.core import language
from aiops.core.errors import RefusedError, refusing_invalid
from aiops.core.types import JsonObject
from aiops.workflows.investigation.evaluation import replay_all
from learning.golden import runs, wording
from learning.golden.scoring import Score
from learning.models import CaseResult, Evaluation

FAILED, NO_CASES = 1, 3
KEY_VARIABLE = "AIOPS_EVAL_API_KEY"


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the result as one line of JSON.")
@click.option("--model", help="Try this model in place of the configured one.")
@click.option("--base-url", help=f"Of its server, if another. Its key is read from {KEY_VARIABLE}.")
@click.option("--no-model", is_flag=True, help="Try without any model.")
@click.option(
    "--incident", "only", type=click.IntRange(1, 2**63 - 1), multiple=True, help="Only this case."
)
@click.option("--limit", type=click.IntRange(1, 10**6), help="Only the newest cases.")
def command(
    as_json: bool,
    model: str | None,
    base_url: str | None,
    no_model: bool,
    only: tuple[int, ...],
    limit: int | None,
) -> None:
    """Replay confirmed incidents from their recorded evidence.

    Exits with 0 if every target is met and nothing got worse, 1 if not, and 3 if there is no case.
    A run with any option but --json is a trial: it notifies nobody, and is no later run's baseline.
    """
    if no_model and (model or base_url):
        raise click.UsageError("--no-model does not go with --model or --base-url.")
    if base_url and not model:
        raise click.UsageError("--base-url needs --model.")
    language.refresh()
    is_trial = model or no_model or only or limit
    tried: dict[llm.Tier, llm.Endpoint | None] = {"main": None, "cheap": None} if no_model else {}
    with llm.using({"main": _endpoint(model, base_url)} if model else tried):
        kind = Evaluation.Kind.TRIAL if is_trial else Evaluation.Kind.MANUAL
        run = runs.open_run(kind, only, limit or 0)
        count = run.cases.count()
        for number, result in enumerate(replay_all(run), start=1):
            click.echo(f"[{number}/{count}] {_progress(result)}", err=True)
    score = runs.close_run(run)
    click.echo(json.dumps(_outcome(run, score)) if as_json else _table(run, score))
    if not score.passed:
        raise click.exceptions.Exit(FAILED if count else NO_CASES)


def _endpoint(model: str, base_url: str | None) -> llm.Endpoint:
    """The configured key goes only to the configured server."""
    configured, key = llm.endpoint("main"), os.environ.get(KEY_VARIABLE, "")
    if not base_url and configured is None:
        raise RefusedError("No model is configured, so --model needs --base-url.")
    if configured and not base_url:
        base_url, key = str(configured.config.base_url), key or configured.secrets.api_key
        same = configured.config.model_dump(include={"context_tokens", "extra_body"})
    else:
        same = {}
    with refusing_invalid():
        config = llm.Config.model_validate(same | {"base_url": base_url, "model": model})
    return llm.Endpoint(config, llm.Secrets(api_key=key))


def _progress(result: CaseResult) -> str:
    told = [f"#{result.incident_id}", f"{result.get_cause_display()}."]
    if result.tier:
        told += [f"{result.get_fix_display()}.", f"Tier {result.tier}, {result.seconds:.1f}s."]
    if result.learnt_from_itself:
        told.append(f"The answer came from {result.reference}, which was learnt from this case.")
    if result.unrecorded:
        told.append(f"Never recorded: {', '.join(result.unrecorded)}.")
    return " ".join(told)


def _table(run: Evaluation, score: Score) -> str:
    if not run.cases.exists():
        return "There is no case yet. Confirm the cause of a resolved incident that has evidence."
    sections = [wording.target_section(score), wording.tier_section(score)]
    sections += [wording.change_section(score)] if run.baseline else []
    lines = [text for each in sections for text in (each.heading, *(f"  {x}" for x in each.lines))]
    totals = f"cases: {score.cases}; skipped: {score.skipped}; model: {run.model or 'none'}"
    return "\n".join([*lines, f"{wording.verdict_of(score)[1]} ({totals}; tokens: {score.tokens})"])


def _outcome(run: Evaluation, score: Score) -> JsonObject:
    results = [
        {"incident": result.incident_id} | {name: getattr(result, name) for name in result.SHOWN}
        for result in run.cases.all()
    ]
    about = {"id": run.pk, "kind": run.kind, "model": run.model, "baseline": run.baseline_id}
    return about | score.model_dump(mode="json") | {"results": results}
