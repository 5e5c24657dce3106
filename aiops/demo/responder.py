"""Plays the person on call, through the HTTP API alone."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from aiops.core.errors import RefusedError
from aiops.demo.shop.service import SERVICES

PATIENCE_SECONDS = 120

Found = TypeVar("Found")
# As the API describes one.
Incident = dict[str, Any]


class UnexpectedError(RefusedError):
    """A scenario did not go as it should."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnexpectedError(otherwise)


def wait_for(
    look: Callable[[], Found | None], what: str, seconds: float = PATIENCE_SECONDS
) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        expect(time.monotonic() < deadline, f"Waited {seconds:.0f} s for {what}.")
        time.sleep(0.4)
    return found


class Responder:
    """Sees only the alerts that come after it has begun its shift."""

    def __init__(self, client: httpx2.Client, say: Callable[[str], object]) -> None:
        self._client = client
        self._say = say
        self._told: set[int] = set()
        self.approvals = 0
        self.incident: Incident = {}
        self.begin_shift()

    def get(self, path: str, **filters: object) -> Any:
        return self._request("GET", path, params={"page_size": 1000} | filters)

    def post(self, path: str, **body: object) -> Any:
        return self._request("POST", path, json=body)

    def begin_shift(self, alert_name: str = "") -> None:
        """With a name it minds only that rule, and not a blip that a slow restart sets off."""
        self._filters = {"name": alert_name} if alert_name else {}
        self._earlier = {alert["id"] for alert in self.get("alerts")["results"]}
        self.incident = {}

    def alerts(self) -> list[dict[str, Any]]:
        listed = self.get("alerts", **self._filters)["results"]
        return [each for each in listed if each["id"] not in self._earlier]

    def incident_ids(self) -> set[int]:
        """Of the incidents that hold its alerts."""
        return {alert["incident"] for alert in self.alerts()} - {None}

    def look(self) -> Incident:
        """The latest incident as it now stands, or nothing while there is none."""
        if ids := self.incident_ids():
            self.incident = self.get(f"incidents/{max(ids)}")
            while survivor := self.incident["merged_into"]:
                self.incident = self.get(f"incidents/{survivor}")
            self._tell_news()
        return self.incident

    def approve(self, incident: Incident) -> None:
        self.post(f"approvals/{incident['approval']['id']}/approve")

    def see_through(self, *, approving: bool, relapses: int = 0, seconds: float = 0) -> Incident:
        """Follow the incident until it is resolved or escalated. A model's plan is denied."""

        def ended() -> Incident | None:
            incident = self.look()
            approval = incident.get("approval")
            if approval and incident["tier"] == 3 and incident["model_calls"]:
                self.post(f"approvals/{approval['id']}/deny", reason="A person takes this one.")
            elif approval:
                expect(approving, f"Nobody should be asked, but request {approval['id']} waits.")
                self.approve(incident)
                self.approvals += 1
            status = incident.get("status")
            if status == "escalated" or (
                status == "resolved" and incident["pullbacks"] >= relapses
            ):
                return incident
            return None

        return wait_for(ended, "the incident to end", seconds or PATIENCE_SECONDS)

    def close_all(self) -> None:
        """Once the shop is mended: wait for its alerts to end, and leave it no open incident."""

        def of_the_shop(path: str, status: str) -> list[dict[str, Any]]:
            listed = self.get(path, status=status)["results"]
            return [each for each in listed if each["service"] in SERVICES]

        def are_closed() -> bool:
            for incident in of_the_shop("incidents", "escalated"):
                # It may be closing by itself just now, and then this is refused.
                with suppress(UnexpectedError):
                    self.post(f"incidents/{incident['id']}/resolve", conclusion="Mended by hand.")
            return not of_the_shop("incidents", "open")

        wait_for(lambda: not of_the_shop("alerts", "firing"), "Prometheus to resolve the alerts")
        wait_for(are_closed, "the incidents to close")

    def _tell_news(self) -> None:
        entries = self.get(f"incidents/{self.incident['id']}/timeline")["results"]
        for entry in sorted(entries, key=lambda entry: entry["id"]):
            if entry["id"] not in self._told:
                self._told.add(entry["id"])
                self._say(f"  {entry['at'][11:19]} {entry['summary']}")

    def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            reply = self._client.request(method, path, **options)
        except httpx2.TransportError as error:
            raise UnexpectedError(f"{method} {path} got no answer: {error}") from error
        expect(reply.is_success, f"{method} {path} got {reply.status_code}: {reply.text[:300]}")
        return reply.json()


def api_client(url: str, token: str) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=f"{url}/api/v1/", headers=headers, timeout=60, trust_env=False)
