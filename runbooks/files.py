"""Runbooks as YAML files, for keeping in git."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.core import yamlfile
from aiops.core.errors import RefusedError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor
from aiops.core.yamlfile import FileError
from runbooks import review, versions
from runbooks.models import RunbookVersion
from runbooks.schema import Definition

SUFFIXES = (".yaml", ".yml")


def read_files(files: Iterable[tuple[str, bytes]]) -> tuple[list[Definition], list[str]]:
    """The runbooks that are valid, and `file:line: cause` for all that is not."""
    found: dict[str, tuple[Definition, str]] = {}
    problems = []
    for file_name, content in files:
        try:
            documents = yamlfile.load_all(content, file_name)
        except FileError as error:
            problems.append(str(error))
            continue
        for document in documents:
            try:
                definition = document.validate(Definition)
            except FileError as error:
                problems.append(str(error))
                continue
            first, place = found.setdefault(definition.name, (definition, file_name))
            if first != definition:
                about = {"file": place, "name": definition.name}
                twice = _("another runbook in %(file)s is called %(name)s") % about
                problems.append(str(document.error(["name"], twice)))
    return [definition for definition, _place in found.values()], problems


@transaction.atomic
def import_runbooks(
    definitions: Sequence[Definition], *, actor: Actor, activate: bool = False
) -> list[tuple[RunbookVersion, bool]]:
    """All or none. Each comes back as its version, and whether that has changed."""
    lock_name(versions.LOCK)
    before = set(RunbookVersion.objects.values_list("pk", "status"))
    imported = [_import(definition, actor, activate) for definition in definitions]
    return [(version, (version.pk, version.status) not in before) for version in imported]


def remarks_on(version: RunbookVersion) -> list[str]:
    """For whoever has imported it."""
    told = review.warnings_about(version)
    if version.is_open and version.edited_from and version.origin == RunbookVersion.Origin.FILE:
        told.insert(0, _("It takes the place of your draft %s.") % version.edited_from)
    return [f"{version}: {remark}" for remark in told]


def exported(names: Sequence[str] = (), *, with_library: bool = False) -> list[RunbookVersion]:
    """The active versions: those named or, by default, the site's own."""
    active = {version.runbook.name: version for version in versions.active_versions()}
    if missing := [name for name in names if name not in active]:
        raise RefusedError(f"No active runbook is called {', '.join(missing)}.")
    names = names or [name for name in active if with_library or not active[name].from_library]
    return [active[name] for name in names]


def _import(definition: Definition, actor: Actor, activate: bool) -> RunbookVersion:
    if activate:
        return versions.publish(definition, actor=actor)
    active = versions.active_version(definition.name)
    if active and active.body == definition.compact():
        return active
    origin = RunbookVersion.Origin.FILE
    drafts = RunbookVersion.objects.filter(origin=origin, status__in=RunbookVersion.OPEN)
    # A colleague's stays open: whoever imports a file has not seen that draft.
    earlier = drafts.filter(runbook__name=definition.name).order_by("-pk")
    own = next((draft.pk for draft in earlier if review.wrote(actor, draft)), None)
    return review.save_draft(definition, actor=actor, origin=origin, replaces=own)
