"""Adding and removing the documents that the agent cites."""

from collections.abc import Iterable, Iterator

from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from pydantic import Field

from aiops.commands.base import Command, Line
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.knowledge import document_of
from learning import knowledge
from learning.models import KnowledgeDocument


class NewDocument(Command):
    name_: Line = Field(alias="name", description="A file name that ends in .md or .txt.")
    text: str = Field(pattern=r"^[^\x00]*$")

    def run(self, actor: Actor) -> KnowledgeDocument:
        return knowledge.add_document(self.name_, self.text.encode(), actor=actor)


def add_uploads(
    files: Iterable[tuple[str, bytes]], actor: Actor
) -> Iterator[KnowledgeDocument | RefusedError]:
    """Each file is added or refused by itself."""
    actor.require(Role.RESPONDER)
    added = set()
    for file_name, content in files:
        try:
            if (name := knowledge.name_of_upload(file_name, content)) in added:
                raise RefusedError(
                    _("Two of the files are called %(name)s. Rename the second, and add it.")
                    % {"name": name}
                )
            yield knowledge.add_document(name, content, actor=actor)
            added.add(name)
        except RefusedError as error:
            yield error


class RemoveDocument(Command):
    name, label = "remove_document", gettext_noop("Remove the document")
    about = gettext_noop(
        "It can no longer be found or cited, and links to it stop working. This cannot be undone."
    )

    def run(self, document_id: int, actor: Actor) -> None:
        remove_document(document_id, actor)


def remove_document(document_id: int, actor: Actor) -> KnowledgeDocument:
    actor.require(Role.RESPONDER)
    document = document_of(document_id, actor)
    knowledge.remove_document(document, actor=actor)
    return document
