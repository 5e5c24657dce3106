from aiops.config.records import Records
from aiops.config.sections import LISTS, SETTINGS
from aiops.core.types import JsonObject
from runbooks.models import RunbookVersion
from runbooks.versions import active_versions


def export_configuration() -> JsonObject:
    """All that `apply` can set, but for secrets and the runbooks that come with the product."""
    lists = {
        section: [_said(item) for item in records.exported()] for section, records in LISTS.items()
    }
    own = active_versions().exclude(origin=RunbookVersion.Origin.LIBRARY)
    lists["runbooks"] = [
        version.body if version.problem else version.definition.compact() for version in own
    ]
    settings = {name: Records(model).read(model.load()) for name, model in SETTINGS.items()}
    return {section: items for section, items in lists.items() if items} | {"settings": settings}


def _said(item: JsonObject) -> JsonObject:
    """The name first, and without what is empty."""
    ordered = sorted(item.items(), key=lambda pair: pair[0] != "name")
    return {key: value for key, value in ordered if value not in (None, "", [], {})}
