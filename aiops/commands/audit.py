from aiops.audit import chain
from aiops.commands.base import Command, Line
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from incidents import integrity


class KnownHead(Command):
    role = Role.ADMIN

    head: Line = ""

    def run(self, actor: Actor) -> JsonObject:
        """Check the whole log. The head that it returns is the one to give next time."""
        actor.require(self.role)
        head, problems = str(chain.head() or ""), integrity.verify(self.head)
        return {"whole": not problems, "problems": problems, "head": head}
