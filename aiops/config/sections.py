"""The sections of a configuration file. One that is referred to comes before those that do."""

from aiops.config.allow_list import AllowedRunbooks
from aiops.config.catalog import Hosts, Services, Targets
from aiops.config.records import Records, Routes
from aiops.config.schedules import Overrides, Schedules
from aiops.connectors.models import Connection
from aiops.core.models import LocaleSettings, SiteSettings
from aiops.operations.models import RetentionSettings
from incidents.alerts.models import (
    InhibitRule,
    Inspection,
    MaintenanceWindow,
    Source,
    TriageSettings,
)
from incidents.catalog.models import DiscoverySettings, Host, Service, Target, Team
from incidents.investigation.models import InvestigationSettings, ModelLimits, RankerQuery
from incidents.models import LifecycleSettings
from incidents.notify.models import Channel, ChatIdentity, PagingSettings, Route
from incidents.oncall.models import Override, Schedule
from learning.models import DigestSettings, EvaluationSettings
from remediation.models import FreezeWindow, PolicySettings
from remediation.scripts.models import Command
from runbooks.models import AllowedRunbook

LISTS = {
    "connections": Records(Connection),
    "teams": Records(Team),
    "hosts": Hosts(Host),
    "services": Services(Service),
    "targets": Targets(Target),
    "commands": Records(Command),
    "sources": Records(Source),
    "inhibit_rules": Records(InhibitRule),
    "maintenance_windows": Records(MaintenanceWindow),
    "inspections": Records(Inspection),
    "ranker_queries": Records(RankerQuery),
    "channels": Records(Channel),
    "schedules": Schedules(Schedule),
    "overrides": Overrides(Override, key=("schedule", "user", "starts_at", "ends_at")),
    "routes": Routes(Route),
    "chat_identities": Records(ChatIdentity, key=("connection", "chat_user")),
    "allowed_runbooks": AllowedRunbooks(AllowedRunbook),
    "freeze_windows": Records(FreezeWindow),
}

SETTINGS: dict[str, type[SiteSettings]] = {
    "locale": LocaleSettings,
    "lifecycle": LifecycleSettings,
    "discovery": DiscoverySettings,
    "triage": TriageSettings,
    "paging": PagingSettings,
    "investigation": InvestigationSettings,
    "models": ModelLimits,
    "policy": PolicySettings,
    "retention": RetentionSettings,
    "digest": DigestSettings,
    "evaluation": EvaluationSettings,
}
