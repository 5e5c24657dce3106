import re
from typing import Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import AliasChoices, Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.senders.base import Parsed, Post, Sender, present
from incidents.alerts.senders.labels import digest
from incidents.alerts.senders.reading import Body, Many, PascalBody, Required, Text, Time

_SNS_ADDRESS = re.compile(r"https://sns\.[a-z]{2}(-[a-z]+)+-\d\.amazonaws\.com(\.cn)?/[!-~]{,2000}")
_USUAL_NAMES = {
    "ServiceName": "service",
    "ClusterName": "cluster",
    "InstanceId": "host",
    "NodeName": "node",
}
# Those of Container Insights and Application Signals, which keep their own names too.
_ALSO_NAMED = {"Service": "service", "Namespace": "namespace", "PodName": "pod"}


class Wrapper(PascalBody):
    """With raw message delivery there is none, and the body is the alarm itself."""

    type: Text = ""
    message: Text = ""
    subscribe_url: Text = Field("", alias="SubscribeURL")


class Dimension(Body):
    name: Text = Field(validation_alias=AliasChoices("name", "Name"))
    value: Text = Field(validation_alias=AliasChoices("value", "Value"))


class Metric(PascalBody):
    metric_name: Text = ""
    namespace: Text = ""
    dimensions: Many[Dimension] = []

    def labels(self) -> dict[str, str]:
        given = {each.name: each.value for each in self.dimensions}
        return (
            present(metric=self.metric_name, metric_namespace=self.namespace)
            | {usual: given[name] for name, usual in _ALSO_NAMED.items() if name in given}
            | {_USUAL_NAMES.get(name, name): value for name, value in given.items()}
        )


class Statistic(PascalBody):
    metric: Metric = Metric()


class Query(PascalBody):
    metric_stat: Statistic | None = None


class Trigger(Metric):
    # In place of the one metric, on an alarm of metric math or anomaly detection.
    metrics: Many[Query] = []

    def labels(self) -> dict[str, str]:
        """Those on which the metrics do not disagree."""
        values: dict[str, set[str]] = {}
        for statistic in filter(None, (query.metric_stat for query in self.metrics)):
            for name, value in statistic.metric.labels().items():
                values.setdefault(name, set()).add(value)
        return {
            name: min(all_) for name, all_ in values.items() if len(all_) == 1
        } | super().labels()


class Alarm(PascalBody):
    alarm_name: Required
    alarm_description: Text = ""
    account: Text = Field("", alias="AWSAccountId")
    region: Text = ""
    new_state_value: Literal["ALARM", "OK", "INSUFFICIENT_DATA"]
    new_state_reason: Text = ""
    state_change_time: Time = None
    trigger: Trigger | None = None

    def labels(self) -> dict[str, str]:
        own = present(account=self.account, region=self.region)
        return own | (self.trigger.labels() if self.trigger else {})


class CloudWatch(Sender):
    name = "cloudwatch"
    title = gettext_lazy("Amazon CloudWatch, through SNS")
    instructions = gettext_lazy(
        "Subscribe to the SNS topic, then open the confirmation link that appears among the latest "
        "deliveries. Give each alarm that topic for both its ALARM and its OK action."
    )
    configuration = """
        Protocol: HTTPS
        Endpoint: <SCHEME>://aiops:<TOKEN>@<HOST><PATH>
    """

    def parse(self, post: Post) -> Parsed:
        wrapper = Wrapper.from_json(post.body)
        if wrapper.type == "SubscriptionConfirmation":
            return _confirmation(wrapper.subscribe_url)
        if wrapper.type == "UnsubscribeConfirmation":
            return Parsed(
                note=recorded("The SNS subscription was ended: no more alarms will arrive.")
            )
        try:
            alarm = Alarm.from_json(wrapper.message if wrapper.type else post.body)
        except RefusedError as error:
            raise RefusedError(
                _("The message is not a CloudWatch alarm. %(error)s") % {"error": error}
            ) from None
        if alarm.new_state_value == "INSUFFICIENT_DATA":
            return Parsed(note=recorded("INSUFFICIENT_DATA is neither firing nor resolved."))
        envelope = post.envelope(
            digest(alarm.account, alarm.region, alarm.alarm_name),
            alarm.new_state_value == "ALARM",
            alarm.alarm_name,
            alarm.labels(),
            annotations={"summary": alarm.new_state_reason, "description": alarm.alarm_description},
            sent_at=alarm.state_change_time,
            ends_at=alarm.state_change_time,
        )
        return Parsed([envelope])


def _confirmation(address: str) -> Parsed:
    """The caller chose the address, so an operator is offered it only if it leads to SNS."""
    if _SNS_ADDRESS.fullmatch(address):
        return Parsed(
            note=recorded("SNS sends nothing until someone confirms with the link."), link=address
        )
    return Parsed(note=recorded("SNS asks for confirmation, but its link is not on an SNS host."))
