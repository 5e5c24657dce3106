"""One pure adapter for each kind of sender. A module added here is found by itself."""

from aiops.core.registry import named_subclasses
from incidents.alerts.senders.base import Parsed, Post, Sender
from incidents.alerts.senders.fields import FieldMapping
from incidents.alerts.senders.labels import LabelMapping

__all__ = ["SENDERS", "FieldMapping", "LabelMapping", "Parsed", "Post", "Sender"]

SENDERS: dict[str, Sender] = {
    kind: sender() for kind, sender in named_subclasses(__name__, Sender).items()
}
