"""The issues of one project, through GitLab's REST API."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import Field

from aiops.connectors.http import HttpClient, HttpConfig, tracker_kind
from aiops.connectors.models import Connection
from aiops.connectors.trackers import Draft, Ticket, marked, member


class GitLabConfig(HttpConfig):
    project: str = Field(pattern=r"^\w[\w./-]*$", description="Its path, such as acme/shop.")


class GitLab:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, GitLabConfig)
        self._project = GitLabConfig.model_validate(connection.config).project
        self._path = f"/api/v4/projects/{quote(self._project, safe='')}"

    def name(self) -> str:
        return member(self._http.get_json(self._path), "path_with_namespace")

    def create(self, draft: Draft) -> Ticket:
        issue = {
            # GitLab reads mentions in a title too.
            "title": draft.title.replace("@", "\uff20"),
            "description": draft.as_markdown(),
            "due_date": draft.due_on.isoformat(),
        }
        return self._ticket(
            self._http.request_ok("POST", f"{self._path}/issues", json=issue).json()
        )

    def find(self, marker: str, since: datetime) -> Ticket | None:
        query = {"search": marker, "in": "description", "scope": "all"}
        issue = marked(self._http.get_json(f"{self._path}/issues", query), "description", marker)
        return self._ticket(issue) if issue else None

    def _ticket(self, issue: Any) -> Ticket:
        return Ticket(f"{self._project}#{member(issue, 'iid')}", member(issue, "web_url"))


KIND = tracker_kind("gitlab", GitLabConfig, GitLab)
