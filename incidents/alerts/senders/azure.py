from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field, TypeAdapter

from aiops.core.errors import RefusedError
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.fields import follow
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import (
    AnyCase,
    CamelBody,
    OrEmpty,
    Required,
    Text,
    Texts,
    Time,
    read,
    validate,
)


class Essentials(CamelBody):
    alert_rule: Required
    severity: Text = ""
    monitor_condition: Annotated[Literal["fired", "resolved"], AnyCase]
    targets: Annotated[list[str], OrEmpty] = Field([], alias="alertTargetIDs")
    fired_date_time: Time = None
    resolved_date_time: Time = None
    description: Text = ""
    investigation_link: Text = ""


class Dimension(CamelBody):
    name: Text = ""
    value: Text = ""


class Data(CamelBody):
    essentials: Essentials
    alert_context: Any = None
    custom_properties: Texts = {}

    def dimensions(self) -> dict[str, str]:
        """A rule that is split by dimensions raises one alert for each combination."""
        listed = follow(self.alert_context, "condition.allOf.0.dimensions") or []
        return {each.name: each.value for each in validate(_DIMENSIONS, listed)}


class Heading(CamelBody):
    schema_id: Text = ""


class Notification(CamelBody):
    data: Data


_HEADING, _BODY = TypeAdapter(Heading), TypeAdapter(Notification)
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
        if read(_HEADING, post.body).schema_id != "azureMonitorCommonAlertSchema":
            raise RefusedError(
                _("schemaId: switch on the common alert schema in the action group.")
            )
        data = read(_BODY, post.body).data
        alert, dimensions = data.essentials, data.dimensions()
        # Azure spells one resource id in several cases.
        targets = sorted(target.lower() for target in alert.targets)
        target = targets[0] if targets else ""
        machine = target.rpartition("/")[2] if "/virtualmachines/" in target else ""
        labels = present(resource=target, host=machine, severity=alert.severity)
        labels |= dimensions | data.custom_properties
        envelope = post.envelope(
            digest(alert.alert_rule, *targets, post.label_mapping.fingerprint(dimensions)),
            alert.monitor_condition == "fired",
            alert.alert_rule,
            labels,
            severity=post.label_mapping.severity_of(labels),
            annotations={"description": alert.description},
            links={"Source": alert.investigation_link},
            starts_at=alert.fired_date_time,
            ends_at=alert.resolved_date_time,
        )
        return Parsed([envelope])
