from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from aiops.console.pages import Newest, page
from aiops.console.polling import polled
from aiops.core.errors import ConflictError
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.queries import learning as queries
from learning.golden import runs, wording
from learning.models import CaseResult, Evaluation


@page
def evaluations(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        try:
            return redirect(runs.request_run(actor=actor))
        except ConflictError as error:
            messages.error(request, str(error))
            return redirect("console:evaluations")
    rows = Newest(Evaluation.objects.all(), 25, request.GET.get("before", ""))
    listed = [_summary(run, actor) for run in rows]
    regular = (each for each in listed if each["run"].kind != Evaluation.Kind.TRIAL)
    context = {
        "rows": rows,
        "listed": listed,
        "latest": next((each for each in regular if each["score"] and each["score"].cases), None),
        "can_run": actor.can(Role.ADMIN),
    }
    return TemplateResponse(request, "console/learning/evaluations.html", context)


@polled
@page
def evaluation(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    run = queries.evaluation_of(id, actor)
    context = _summary(run, actor)
    cases = queries.cases_of(id, actor).select_related("incident").defer("incident__context")
    context["cases"] = sorted(cases, key=lambda case: case.cause == CaseResult.Cause.RIGHT)
    if score := context["score"]:
        context["sections"] = [wording.tier_section(score)] if score.cases else []
        context["sections"] += [wording.change_section(score)] if run.baseline_id else []
    else:
        context["total"] = run.cases.count()
        context["done"] = run.cases.exclude(cause=CaseResult.Cause.WAITING).count()
    return TemplateResponse(request, "console/learning/evaluation.html", context)


def _summary(run: Evaluation, actor: Actor) -> JsonObject:
    score = queries.score_for(run, actor)
    return {
        "run": run,
        "score": score,
        "verdict": score and wording.verdict_of(score),
        "targets": [wording.shown(target) for target in score.targets] if score else [],
    }
