from incidents.notify.models.channels import CHAT_KINDS, Channel, ChatIdentity
from incidents.notify.models.known_issues import KnownIssue
from incidents.notify.models.pages import (
    Announcement,
    Escalation,
    Message,
    Page,
    PagedPerson,
    PageQuerySet,
)
from incidents.notify.models.routes import Level, Route
from incidents.notify.models.settings import PagingSettings

__all__ = [
    "CHAT_KINDS",
    "Announcement",
    "Channel",
    "ChatIdentity",
    "Escalation",
    "KnownIssue",
    "Level",
    "Message",
    "Page",
    "PageQuerySet",
    "PagedPerson",
    "PagingSettings",
    "Route",
]
