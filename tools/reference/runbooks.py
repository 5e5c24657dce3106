from collections.abc import Iterator
from typing import Any

from runbooks.versions import library
from tools.reference.markdown import names, table


def page() -> Iterator[str]:
    yield "# Starter runbooks"
    yield (
        "These [runbooks](../runbooks.md) come with AIOps. `aiops runbook export NAME` prints one "
        "with its alerts and checks. None runs unattended until an admin allows it."
    )
    rows = (
        (
            f"`{it.name}`",
            it.title,
            ", ".join([*it.detect.findings, *["alert names"] * bool(it.detect.alerts)]),
            names(dict.fromkeys(_actions(it.model_dump()["action"])))
            or "It escalates with advice.",
        )
        for it in library()
    )
    yield table(["Runbook", "Fault", "Detected by", "Fix"], rows)


def _actions(steps: list[dict[str, Any]]) -> Iterator[str]:
    for step in steps:
        if step.get("action"):
            yield step["action"]
        for key in ("sequence", "parallel", "then", "otherwise"):
            yield from _actions(step.get(key) or [])
