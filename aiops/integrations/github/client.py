"""The issues of one repository, through GitHub's REST API."""

from datetime import UTC, datetime
from itertools import count
from typing import Any

from pydantic import Field

from aiops.connectors.http import HttpClient, HttpConfig, tracker_kind
from aiops.connectors.models import Connection
from aiops.connectors.trackers import Draft, Ticket, marked, member

_PAGE = 100


class GitHubConfig(HttpConfig):
    repository: str = Field(pattern=r"^[\w-]+/[\w.-]+$", description="Such as acme/shop.")


class GitHub:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, GitHubConfig)
        self._http.headers["Accept"] = "application/vnd.github+json"
        self._repository = GitHubConfig.model_validate(connection.config).repository
        self._path = f"/repos/{self._repository}"

    def name(self) -> str:
        return member(self._http.get_json(self._path), "full_name")

    def create(self, draft: Draft) -> Ticket:
        issue = {"title": draft.title, "body": draft.as_markdown()}
        return self._ticket(
            self._http.request_ok("POST", f"{self._path}/issues", json=issue).json()
        )

    def find(self, marker: str, since: datetime) -> Ticket | None:
        """It reads the list, because the search lags behind."""
        changed = f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        query = {"state": "all", "since": changed, "per_page": _PAGE}
        for page in count(1):
            issues = self._http.get_json(f"{self._path}/issues", query | {"page": page})
            if issue := marked(issues, "body", marker):
                return self._ticket(issue)
            if len(issues) < _PAGE:
                break
        return None

    def _ticket(self, issue: Any) -> Ticket:
        return Ticket(f"{self._repository}#{member(issue, 'number')}", member(issue, "html_url"))


KIND = tracker_kind("github", GitHubConfig, GitHub)
