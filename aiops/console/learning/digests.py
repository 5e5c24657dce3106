from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.console.pages import Newest, page
from aiops.core import clock
from aiops.core.roles import Actor
from aiops.queries import learning as queries
from learning.digest import weekly
from learning.digest.figures import count_up
from learning.digest.wording import sections_of
from learning.models import Digest


@page
def digest(request: HttpRequest, actor: Actor, id: int | None = None) -> HttpResponse:
    """Without an id, the last seven days as they stand."""
    if id is None:
        ends_at = clock.now()
        shown = Digest(starts_at=ends_at - weekly.WEEK, ends_at=ends_at)
        figures = count_up(shown.starts_at, shown.ends_at, actor)
    else:
        shown = queries.digest_of(id, actor)
        figures = queries.figures_for(shown, actor)
    news = figures.model_dump(exclude={"night_hours"}).values()
    context = {
        "digest": shown,
        "sections": sections_of(figures),
        "quiet": not any(news),
        "deliveries": weekly.deliveries(shown) if id else [],
        "rows": Newest(Digest.objects.defer("figures"), 26, request.GET.get("before", "")),
    }
    return TemplateResponse(request, "console/learning/digest.html", context)
