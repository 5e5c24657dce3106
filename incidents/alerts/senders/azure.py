import re
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import AliasChoices, Field, TypeAdapter

from aiops.core.errors import RefusedError
from incidents.alerts.senders.base import SENDERS_TEST, Parsed, Post, Sender, present
from incidents.alerts.senders.fields import follow, text_at, texts_at
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import (
    AnyCase,
    CamelBody,
    Many,
    Text,
    Texts,
    Time,
    one_or_many,
    validate,
)

_SAMPLE_RULE = re.compile(r"test-(\w+Rule\b|availabilityTest-)")
_ALL_CLEAR = ("resolved", "rca", "complete", "completed", "canceled", "cancelled")
_USUAL_NAMES = {"Computer": "host", "Kubernetes namespace": "namespace"}


class Essentials(CamelBody):
    alert_id: Text = ""
    # A budget's alert has no rule.
    alert_rule: Text = ""
    monitoring_service: Text = ""
    severity: Text = ""
    monitor_condition: Annotated[Literal["fired", "resolved"], AnyCase]
    targets: Many[str] = Field([], alias="alertTargetIDs")
    fired_date_time: Time = None
    resolved_date_time: Time = None
    description: Text = ""
    investigation_link: Text = ""

    def is_test(self) -> bool:
        """The Test button of an action group sends samples, with made-up names."""
        made_up = any("/resourcegroups/test-rg/" in target.lower() for target in self.targets)
        return (
            self.alert_id.lower().endswith("/test_alert")
            or (made_up and self.alert_rule.startswith("test-") and self.severity == "Sev4")
            or bool(_SAMPLE_RULE.match(self.alert_rule))
        )


class Dimension(CamelBody):
    name: Text = Field("", validation_alias=AliasChoices("name", "Name"))
    value: Text = Field("", validation_alias=AliasChoices("value", "Value"))


class Data(CamelBody):
    essentials: Essentials
    alert_context: Any = None
    custom_properties: Texts = {}

    def context(self, path: str) -> str:
        return text_at(self.alert_context, path)

    def series(self) -> dict[str, str]:
        """A rule raises one alert for each combination of its dimensions, or Prometheus labels."""
        criteria = follow(self.alert_context, "condition.allOf") or [self.alert_context]
        dimensions = {
            each.name: each.value
            for criterion in one_or_many(criteria)
            for key in ("dimensions", "Dimensions")
            for each in validate(_DIMENSIONS, follow(criterion, key) or [])
        }
        return dimensions | texts_at(self.alert_context, "labels")

    def name(self) -> str:
        alert, budget = self.essentials, self.context("AlertData.BudgetName")
        return alert.alert_rule or budget or alert.description or alert.monitoring_service

    def event(self) -> list[str]:
        """What tells a health event or a budget's threshold from the others of its rule."""
        paths = "properties.trackingId", "AlertData.BudgetId", "AlertData.ThresholdType"
        return [value for path in paths if (value := self.context(path))]

    def is_about_health(self) -> bool:
        service = self.essentials.monitoring_service.replace(" ", "").lower()
        return service in ("servicehealth", "resourcehealth")

    def is_all_clear(self) -> bool:
        """Every health notice says Fired, even the last."""
        if not self.is_about_health():
            return False
        if health := self.context("properties.currentHealthStatus"):
            return health.lower() == "available" or self.context("status").lower() == "resolved"
        return any(self.context(at).lower() in _ALL_CLEAR for at in ("status", "properties.stage"))


class Heading(CamelBody):
    schema_id: Text = ""


class Notification(CamelBody):
    data: Data


_DIMENSIONS = TypeAdapter(list[Dimension])


class Azure(Sender):
    name = "azure"
    title = "Azure Monitor"
    needs_url_token = True
    instructions = gettext_lazy("Add a Webhook action to an action group.")
    configuration = """
        URI: <URL>?token=<TOKEN>
        Enable the common alert schema: Yes
    """

    def parse(self, post: Post) -> Parsed:
        if Heading.from_json(post.body).schema_id != "azureMonitorCommonAlertSchema":
            raise RefusedError(
                _("schemaId: switch on the common alert schema in the action group.")
            )
        data = Notification.from_json(post.body).data
        alert, series = data.essentials, data.series()
        if alert.is_test():
            return SENDERS_TEST
        # Azure spells one resource id in several cases.
        targets = sorted(target.lower() for target in alert.targets)
        target = targets[0] if targets else ""
        machine = target.rpartition("/")[2] if "/virtualmachines/" in target else ""
        labels = present(resource=target, host=machine)
        labels |= {usual: series[name] for name, usual in _USUAL_NAMES.items() if series.get(name)}
        labels |= series | present(severity=alert.severity) | data.custom_properties
        annotations = present(
            summary=data.context("properties.title"), description=alert.description
        )
        # Each notice of one health event has a time of its own, and none gives the start.
        health = data.is_about_health()
        envelope = post.envelope(
            digest(data.name(), *targets, post.label_mapping.fingerprint(series), *data.event()),
            alert.monitor_condition == "fired" and not data.is_all_clear(),
            data.name(),
            labels,
            annotations=annotations | texts_at(data.alert_context, "annotations"),
            links={"Source": alert.investigation_link},
            starts_at=None if health else alert.fired_date_time,
            sent_at=alert.fired_date_time if health else None,
            ends_at=alert.resolved_date_time,
        )
        return Parsed([envelope])
