"""A site's own action: the example of 0.1.0's manual, and the two functions that it leaves out."""

from urllib.request import ProxyHandler, Request, build_opener

from pydantic import Field

from incidents.catalog.models import Target
from remediation.actions.base import Action, Preview, Result, Risk, Snapshot


def _limit(connection, body=None):
    login = {"Authorization": f"Bearer {connection.secrets()['token']}"}
    request = Request(f"{connection.config['url']}/limit", body, login)
    with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
        return int(reply.read())


def read_limit(connection):
    return _limit(connection)


def write_limit(connection, per_second):
    _limit(connection, str(per_second).encode())


class SetRateLimit(Action):
    """Sets the gateway's rate limit."""

    name = "set_rate_limit"
    target_kinds = (Target.Kind.ENDPOINT,)
    base_risk = Risk.LOW

    per_second: int = Field(ge=10, le=10_000)

    def snapshot(self, target):
        return Snapshot({"limit": read_limit(target.connection)})

    def preview(self, target, snapshot):
        return Preview(f"Set the limit to {self.per_second}.", undo="Set it back.")

    def apply(self, attempt):
        write_limit(attempt.target.writer(), self.per_second)
        return Result("The limit is set.", {"limit": self.per_second})

    def undo(self, attempt, result):
        write_limit(attempt.target.writer(), attempt.before.bound["limit"])
        return Result("The limit is set back.")
