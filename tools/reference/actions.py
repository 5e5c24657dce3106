from collections.abc import Iterator

from remediation.actions import catalogue
from remediation.actions.base import Action
from tools.reference.markdown import arguments, prose, serves


def page() -> Iterator[str]:
    yield "# Actions"
    yield (
        "An action changes a registered target through its write connection, as a step of a "
        "[plan](../fix.md). The page of its [integration](integrations.md) says which rights it "
        "needs, and when it refuses."
    )
    for name, action in sorted(catalogue().items()):
        yield f"## {name}"
        yield f"{prose(action.__doc__)} {serves(action)} {_risk(action)} {_undo(action)}".strip()
        yield from arguments(action)


def _risk(action: type[Action]) -> str:
    fixed = action.risk is Action.risk
    return f"Its risk is {'' if fixed else 'usually '}{action.base_risk}."


def _undo(action: type[Action]) -> str:
    if action.on_failure == "hold":
        return "It stays in place if a gate fails."
    if action.undo is not Action.undo:
        return "The plan shows its undo."
    return "" if "undone" in (action.__doc__ or "") else "It cannot be undone."
