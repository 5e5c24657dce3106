from incidents.alerts.models.alerts import (
    Alert,
    AlertStatus,
    CorrelationKey,
    IncidentKeywords,
    IncidentTriage,
)
from incidents.alerts.models.inspections import Inspection
from incidents.alerts.models.muting import Inhibitor, InhibitRule, MaintenanceWindow, Silence
from incidents.alerts.models.rules import AlertRule
from incidents.alerts.models.settings import TriageSettings
from incidents.alerts.models.sources import Delivery, InboxPartition, Source

__all__ = [
    "Alert",
    "AlertRule",
    "AlertStatus",
    "CorrelationKey",
    "Delivery",
    "InboxPartition",
    "IncidentKeywords",
    "IncidentTriage",
    "InhibitRule",
    "Inhibitor",
    "Inspection",
    "MaintenanceWindow",
    "Silence",
    "Source",
    "TriageSettings",
]
