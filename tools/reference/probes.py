from collections.abc import Iterator

from incidents.evidence.probes import PROBES
from tools.reference.markdown import arguments, prose, serves, table


def page() -> Iterator[str]:
    yield "# Probes"
    yield (
        "A probe reads and changes nothing. A [check](../runbooks.md#checks) compares one of its "
        "values, by default the first. A probe with a target takes its name as the argument "
        "`target`, and otherwise reads the one that fits the incident."
    )
    for name, probe in sorted(PROBES.items()):
        yield f"## {name}"
        yield f"{prose(probe.__doc__)} {serves(probe)}"
        yield from arguments(probe)
        yield table(["Value", "Meaning"], ((f"`{key}`", it) for key, it in probe.gives.items()))
