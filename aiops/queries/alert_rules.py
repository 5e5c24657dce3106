"""Whether the site's alerting rules will lead to a service, and to signs that explain them."""

from dataclasses import dataclass

from aiops.core.roles import Actor
from aiops.queries.services import visible_services
from incidents.alerts.models import AlertRule


@dataclass(frozen=True)
class RuleCoverage:
    # Those that need mending first.
    rules: list[AlertRule]
    # Of the catalogue's services: no rule that can fire reads their technology's metrics.
    technologies_without_rule: list[str]


def rule_coverage(actor: Actor) -> RuleCoverage:
    """A confined actor sees the rules that read only a service of their teams."""
    rules, services = AlertRule.objects.select_related("service"), visible_services(actor)
    watched = rules.exclude(subject=AlertRule.Subject.NEVER_FIRES).values("technology")
    unwatched = services.exclude(technology="").exclude(technology__in=watched)
    if actor.team_ids is not None:
        rules = rules.filter(service__team__in=actor.team_ids)
    order = AlertRule.Subject.values
    return RuleCoverage(
        sorted(rules, key=lambda rule: order.index(rule.subject)),
        sorted(set(unwatched.values_list("technology", flat=True))),
    )
