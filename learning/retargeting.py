"""Moves a past incident's checks and fix from its own resource to today's."""

import re
from typing import Any

from incidents.catalog.resource import Resource


def retarget(value: Any, old: Resource, new: Resource) -> Any:
    """Wherever `value` names a part of `old` that differs today, put that part's placeholder.

    A target that was named is then left to be found anew, since it served the old resource.
    """
    moved = {
        text: f"${{{part}}}"
        for part, text in reversed(old.named_parts().items())
        if getattr(new, part) != text
    }
    if not moved:
        return value
    names = "|".join(map(re.escape, sorted(moved, key=len, reverse=True)))
    mention = re.compile(rf"\$\{{[^{{}}]*\}}|(?<![\w-])(?:{names})(?![\w-])")

    def rewrite(item: Any) -> Any:
        match item:
            case str():
                return mention.sub(lambda found: moved.get(found[0], found[0]), item)
            case list():
                return [rewrite(each) for each in item]
            case dict():
                return {
                    key: each if key in ("probe", "action", "field") else rewrite(each)
                    for key, each in item.items()
                    if key != "target"
                }
        return item

    return rewrite(value)
