"""Version 2 of Jira's REST API, which Cloud and Data Center share."""

from datetime import datetime
from typing import Any

from pydantic import Field

from aiops.connectors.errors import RejectedError
from aiops.connectors.http import HttpClient, HttpConfig, tracker_kind
from aiops.connectors.models import Connection
from aiops.connectors.trackers import Draft, Ticket, marked, member


class JiraConfig(HttpConfig):
    project: str = Field(pattern=r"^[A-Z][A-Z0-9_]*$", description="Its key, such as OPS.")
    issue_type: str = "Task"


class Jira:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, JiraConfig)
        self._config = JiraConfig.model_validate(connection.config)

    def name(self) -> str:
        return member(self._http.get_json(f"/rest/api/2/project/{self._config.project}"), "name")

    def create(self, draft: Draft) -> Ticket:
        """Jira refuses a field that the project's form lacks, so the date is only in the text."""
        text = "\n".join(draft.lines).replace("{", "{\u200b")
        fields = {
            "project": {"key": self._config.project},
            "issuetype": {"name": self._config.issue_type},
            "summary": draft.title,
            "description": f"[{draft.link}]\n{{noformat}}\n{text}\n{{noformat}}\n{draft.marker}",
        }
        reply = self._http.request_ok("POST", "/rest/api/2/issue", json={"fields": fields})
        return self._ticket(reply.json())

    def find(self, marker: str, since: datetime) -> Ticket | None:
        jql = f'project = "{self._config.project}" AND description ~ "{marker}"'
        query = {"jql": jql, "fields": "description"}
        try:
            found = self._http.get_json("/rest/api/2/search/jql", query)
        except RejectedError:
            # Data Center has only the older search, which Cloud has removed.
            found = self._http.get_json("/rest/api/2/search", query)
        issue = marked(member(found, "issues"), "fields", marker)
        return self._ticket(issue) if issue else None

    def _ticket(self, issue: Any) -> Ticket:
        key = member(issue, "key")
        return Ticket(key, f"{self._config.url}/browse/{key}")


KIND = tracker_kind("jira", JiraConfig, Jira)
