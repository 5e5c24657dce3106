"""What Argo CD, Flux or an operator owns is changed at its source, by a patch that we show."""

import json
from typing import Any

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.workloads import RESTARTED_AT, controller_of, reconciler, title

# Their values may be passwords.
_UNSHOWN = ("value", "args", "command", "annotations", "httpHeaders")
_MERGED_BY_NAME = ("containers", "initContainers", "env", "volumes")
_DELETED = {"$patch": "delete"}


def refuse_if_reconciled(thing: JsonObject, spec: JsonObject | None = None) -> None:
    """`spec` is the change, as a strategic merge patch of the thing's spec."""
    if not (owner := reconciler(thing)):
        return
    words = {"workload": title(thing), "owner": owner}
    if not spec or controller_of(thing):
        why = _("%(workload)s is owned by %(owner)s, which would put it back. Change it there.")
        raise RefusedError(why % words)
    patch = {
        "apiVersion": thing["apiVersion"],
        "kind": thing["kind"],
        "metadata": {key: thing["metadata"][key] for key in ("name", "namespace")},
        "spec": spec,
    }
    why = _(
        "%(workload)s is owned by %(owner)s, which would put it back. "
        "Commit this patch to its source: `%(patch)s`"
    )
    raise RefusedError(why % (words | {"patch": json.dumps(patch, ensure_ascii=False)}))


def patch_between(now: Any, wanted: Any, hidden: str, key: str = "") -> Any:
    """The strategic merge patch from one value to another, with `hidden` for what may be secret."""
    if isinstance(wanted, dict) or (wanted is None and key == "annotations"):
        now, wanted = now or {}, wanted or {}
        patch = {
            name: patch_between(now.get(name), wanted.get(name), hidden, _as(key, name))
            for name in now | wanted
            if now.get(name) != wanted.get(name) and name != RESTARTED_AT
        }
        return {name: it for name, it in patch.items() if it != {} or name not in now}
    if key not in _MERGED_BY_NAME or wanted is None:
        return hidden if wanted and key in _UNSHOWN else wanted
    have, want = ({it["name"]: it for it in items} for items in (now or [], wanted))
    return [
        {"name": name}
        | (patch_between(have.get(name), want[name], hidden) if name in want else _DELETED)
        for name in have | want
        if have.get(name) != want.get(name)
    ]


def _as(parent: str, name: str) -> str:
    return parent if parent in _UNSHOWN else name
