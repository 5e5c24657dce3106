"""What the agent tells a model, and the replies that it takes."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from aiops.core.types import JsonObject, Schema
from incidents.evidence.checks import Operator
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Probe
from incidents.investigation.prompts import signature

MOST_PROBES_A_ROUND = 8

Text = Annotated[str, Field(max_length=1000)]
Number = Annotated[int, Field(ge=1, le=99)]
Share = Annotated[float, Field(ge=0, le=1)]

_INVESTIGATE = """\
You find the root cause of a production incident, in as few rounds as you can. In each round you \
get everything known so far, and reply once.

- First give 3 to 5 hypotheses in different fault domains. A component is the exact name of one \
service or machine. The description states the cause alone: mechanism, and host or replica. Start \
from the look's findings, which are evidence already, and do not repeat what is ruled out.
- A claim is a check on evidence that you have; a probe with `expect` is one on new evidence. A \
check says what the fault shows and health does not. A failed one counts against its hypothesis \
for good, so when unsure, probe without `expect` and claim afterwards.
- Code evaluates checks. To be confirmed, a hypothesis needs checks that hold on two different \
kinds of evidence, each `about` its component. A query is about it only if it selects it alone, as \
with {service="cart"} or {job="cart"}, and must have changed with the incident. A caller's log \
counts if the error line names the component or its address. On a finding, claim `holds == true` \
(its kind) or `logged > 0` (log).
- Latency, errors and log lines are symptoms, which a victim shows too. They confirm only a \
service that an alerting one depends on, and whose own callees are well. Otherwise one check must \
show a fault in the component's own state, resources or changes.
- Confirm in the same reply as the last checks, even the first reply; it counts only if they hold, \
and your confidence is 0.8 or more. Cite knowledge, if you used any.
- When nothing more can be learnt, give every open hypothesis its verdict and ask for no probes."""
_MAY_ASK = """
- You may ask the responder one question, in a reply with no probes, if no probe can tell you."""
_MAY_NOT_ASK = """
- Nobody can be asked, so leave `question` empty."""

_ANSWER = """\
You answer a responder's question about an incident or a service. Run probes first if what you are \
given does not settle it. Then answer in a few plain sentences, in the language of the question, \
and list the ids of the evidence that you rely on. Say so if you do not know. You cannot change \
anything."""

_PROBES = """\
Probes only read. Arguments are text unless typed. One marked * takes `target`, a name from \
`targets`, which you must give if several fit. Log probes and config_files take `contains` to keep \
only such lines. After "->" come the fields that a check can compare. `select` shortens output: \
words that a line must have ("timeout"), columns ("pid,state") or a JSON path ("$.items.0.name"). \
Times are UTC."""
# The preface explains these, or their defaults will do.
_UNSAID = {"target", "contains", "prometheus"}


class _Part(Schema):
    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {key: value for key, value in given.items() if value is not None}
        return given


class Expectation(_Part):
    means: Text = Field(description="What it shows if it holds, in a few words.")
    field: str
    op: Operator
    value: bool | int | float | str


class Look(_Part):
    probe: str
    args: JsonObject = {}
    select: Text = ""

    def selection(self) -> str:
        return self.select


class Test(Look):
    hypothesis: Number
    expect: Expectation | None = None

    def selection(self) -> str:
        """A check that seeks words in a log needs only the lines that have them."""
        seeks = self.expect and (self.expect.field, self.expect.op) == ("text", "contains")
        return self.select or (str(self.expect.value) if self.expect and seeks else "")


class Claim(Expectation):
    hypothesis: Number
    evidence: int


class Idea(_Part):
    number: Number
    description: Text
    component: str = Field(min_length=1, max_length=253)
    fault_domain: Literal[
        "application",
        "change",
        "dependency",
        "database",
        "resources",
        "network",
        "platform",
        "load",
    ]
    failure_mode: str = Field(max_length=100, description="Two or three words, as in disk_full.")
    evidence_needed: Text
    prior: Share


class Verdict(_Part):
    hypothesis: Number
    status: Literal["investigating", "confirmed", "refuted", "insufficient_evidence"]
    reason: Text
    confidence: Share = Field(description="That the hypothesis is true.")
    knowledge: list[Text] = Field([], max_length=5, description="Citations.")
    description: Text = Field("", description="The cause reworded, if you now know it better.")
    failure_mode: str = Field("", max_length=100)


class Turn(_Part):
    hypotheses: list[Idea] = Field([], max_length=3, description="New ones only.")
    probes: list[Test] = Field([], max_length=MOST_PROBES_A_ROUND)
    claims: list[Claim] = Field([], max_length=10)
    verdicts: list[Verdict] = Field([], max_length=10)
    question: Text = ""


class Opening(Turn):
    hypotheses: list[Idea] = Field(min_length=3, max_length=5)

    @model_validator(mode="after")
    def _varied(self) -> Self:
        if len({idea.fault_domain for idea in self.hypotheses}) < 3:
            raise ValueError("the hypotheses must cover at least three fault domains")
        if len({idea.number for idea in self.hypotheses}) < len(self.hypotheses):
            raise ValueError("each hypothesis needs a number of its own")
        return self


class Answer(_Part):
    probes: list[Look] = Field([], max_length=MOST_PROBES_A_ROUND)
    answer: str = Field("", max_length=4000, description="Empty while you need probes.")
    evidence: list[int] = Field([], max_length=20)


def investigating(offered: Collection[str], *, may_ask: bool) -> str:
    return f"{_INVESTIGATE}{_MAY_ASK if may_ask else _MAY_NOT_ASK}\n\n{_catalogue(offered)}"


def answering(offered: Collection[str]) -> str:
    return f"{_ANSWER}\n\n{_catalogue(offered)}"


def _catalogue(offered: Collection[str]) -> str:
    probes, lines = [probe for name, probe in PROBES.items() if name in offered], [_PROBES]
    for kind in sorted({probe.signal for probe in probes}):
        lines += [f"Kind {kind}:", *(_line(probe) for probe in probes if probe.signal == kind)]
    return "\n".join(lines)


def _line(probe: type[Probe]) -> str:
    mark = "*" if "target" in probe.model_fields else ""
    fields = [name for name in probe.gives if name not in probe.descriptive]
    return f"{mark}{signature(probe.name, probe, _UNSAID)} -> {', '.join(fields)}"
