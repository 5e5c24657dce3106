from collections.abc import Iterator

from aiops.core.registry import integrations
from incidents.investigation.look.signs import Sign, knowledge
from tools.reference.markdown import table


def page() -> Iterator[str]:
    yield "# Signs"
    yield (
        "These are the failure modes that [the look](../diagnosis.md#the-look) can find. A runbook "
        "names them under `detect.findings`. A *risk* or a *change* harms no request yet, and a "
        "*symptom* says that something is wrong but not why."
    )
    for name, known in knowledge().items():
        if known.signs:
            yield f"## {integrations()[name].title}"
            rows = {(sign.failure_mode, sign.harm, _reads(sign)) for sign in known.signs}
            yield table(["Failure mode", "Harm", "Seen in"], sorted(rows))


def _reads(sign: Sign) -> str:
    sources = {
        "metrics or state": sign.holds,
        "its log": sign.own_log,
        "callers' logs": sign.callers_log,
    }
    return ", ".join(source for source, given in sources.items() if given)
