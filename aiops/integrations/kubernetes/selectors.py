"""Label selectors, and the terms of a node affinity."""

from collections.abc import Mapping

from aiops.core.types import JsonObject

_FORMS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
    "Gt": "{key}>{values}",
    "Lt": "{key}<{values}",
}


def selects(selector: JsonObject, labels: Mapping[str, str]) -> bool:
    return all(holds(term, labels) for term in _terms(selector))


def holds(term: JsonObject, labels: Mapping[str, str]) -> bool:
    operator, value = term["operator"], labels.get(term["key"])
    if operator in ("Gt", "Lt"):
        if not (value and value.removeprefix("-").isdecimal()):
            return False
        bound = int(term["values"][0])
        return int(value) > bound if operator == "Gt" else int(value) < bound
    present = value in term["values"] if operator in ("In", "NotIn") else value is not None
    return present == (operator in ("In", "Exists"))


def selector_text(selector: JsonObject) -> str:
    """As the API server and kubectl read it."""
    return ",".join(map(term_text, _terms(selector)))


def term_text(term: JsonObject) -> str:
    values = term.get("values", [])
    if term["operator"] == "In" and len(values) == 1:
        return f"{term['key']}={values[0]}"
    return _FORMS[term["operator"]].format(key=term["key"], values=",".join(values))


def _terms(selector: JsonObject) -> list[JsonObject]:
    exact = selector.get("matchLabels", {}).items()
    terms = [{"key": key, "operator": "In", "values": [value]} for key, value in exact]
    return terms + selector.get("matchExpressions", [])
