"""Takes in a file: YAML becomes drafts, and prose a document and, with a model, a draft."""

from dataclasses import dataclass, field
from pathlib import PurePath

from django.utils.translation import gettext as _

from aiops.core import yamlfile
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from learning import knowledge
from learning.drafting.from_document import import_prose
from learning.models import KnowledgeDocument
from runbooks import files
from runbooks.models import RunbookVersion

SUFFIXES = (*files.SUFFIXES, ".json", *knowledge.SUFFIXES)
MAX_BYTES = max(yamlfile.MAX_BYTES, knowledge.MAX_BYTES)
MAX_RUNBOOKS = 200


@dataclass(frozen=True)
class Imported:
    drafts: list[RunbookVersion] = field(default_factory=list)
    # Why something did not become a draft.
    notes: list[str] = field(default_factory=list)
    document: KnowledgeDocument | None = None

    @property
    def warnings(self) -> list[str]:
        return [remark for draft in self.drafts for remark in files.remarks_on(draft)]


def is_prose(name: str) -> bool:
    return PurePath(name).suffix.lower() in knowledge.SUFFIXES


def import_file(name: str, content: bytes, actor: Actor) -> Imported:
    actor.require(Role.RESPONDER)
    if PurePath(name).suffix.lower() not in SUFFIXES:
        raise RefusedError(
            _("The name of %(file)s must end in one of %(suffixes)s.")
            % {"file": name, "suffixes": ", ".join(SUFFIXES)}
        )
    if not is_prose(name):
        return _import_yaml(name, content, actor)
    prose = import_prose(name, content, actor=actor)
    if prose.version:
        return Imported([prose.version], [], prose.document)
    return Imported([], [_("No draft was made of it. %s") % prose.reason], prose.document)


def _import_yaml(name: str, content: bytes, actor: Actor) -> Imported:
    """All of the file or, if one runbook in it is wrong, nothing."""
    definitions, problems = files.read_files([(name, content)])
    if problems:
        raise RefusedError("\n".join(problems))
    if len(definitions) > MAX_RUNBOOKS:
        raise RefusedError(_("A file can hold at most %d runbooks.") % MAX_RUNBOOKS)
    versions = [version for version, _new in files.import_runbooks(definitions, actor=actor)]
    unchanged = _("Nothing differs from the active version, %s.")
    return Imported(
        drafts=[version for version in versions if version.is_open],
        notes=[unchanged % version for version in versions if not version.is_open],
    )
